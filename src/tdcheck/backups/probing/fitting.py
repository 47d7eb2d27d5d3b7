"""Replays a course by one rule after another, each step from the weights that the code had."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from tdcheck.backups.probing.course import Course
from tdcheck.reference.rules import Vector

Pacing = Literal["constant", "falling", "falling-per-entry"]
_MOST_MEMORIES = 6
_MOST_DIAGNOSED = 48  # rules
_MOST_MISFITS = 4
_LEAST_START = 0.85  # of the given α, for a schedule that takes a step before its first use
_FEWEST_MATCHED = 12


class Undecidable(Exception):
    """The code made too many choices out of sight."""


class Sequel(NamedTuple):
    """One thing that may rightly follow a step."""

    change: Vector
    memory: Any = None
    notes: tuple[str, ...] = ()
    is_sure: bool = True  # False where right code has other ways too, as with a tie


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """One variant of a method, with all its numbers but α."""

    variants: tuple[str, ...] = ()
    pacings: ClassVar[tuple[Pacing, ...]] = ("constant", "falling", "falling-per-entry")
    outlives_episodes: ClassVar[bool] = False  # its memory does

    def sequels(
        self, course: Course, t: int, episode: range, w: Vector, alpha: float, memory: Any
    ) -> Iterable[Sequel]:
        raise NotImplementedError

    def is_credible(self, course: Course, notes: Mapping[str, int]) -> bool:
        """Whether the liberties that it took, each of them allowed, add up to the method."""
        return True


class Misfit(NamedTuple):
    t: int
    episode: range
    due: Vector | None


@dataclass
class Rehearsal:
    recipe: Recipe
    course: Course
    alpha: float
    pacing: Pacing = "constant"
    misfits: list[Misfit] = field(default_factory=list)
    notes: Counter[str] = field(default_factory=Counter)
    matched: int = 0  # steps that changed the weights as they should
    excused: int = 0  # steps that did not, where right code has other ways too
    last_alpha: float = 0.0

    @property
    def fits(self) -> bool:
        has_fallen = self.pacing == "constant" or self.last_alpha < 0.999 * self.alpha
        is_shown = self.matched >= max(2 * self.excused, _FEWEST_MATCHED)
        is_credible = not self.misfits and self.recipe.is_credible(self.course, self.notes)
        return is_credible and has_fallen and is_shown

    @property
    def endings(self) -> set[str]:
        """Where it went wrong: "update" within an episode, or else the kind of ending."""
        steps = self.course.steps
        return {steps[t].ending if t == episode[-1] else "update" for t, episode, _ in self.misfits}


def best(
    course: Course, recipes: Sequence[Recipe], alphas: Sequence[float], *, diagnoses: bool
) -> Rehearsal | None:
    """The first replay that fits, or else, to diagnose it, the one that comes nearest."""
    for pacing in Recipe.pacings[: 1 + 2 * course.is_tabular]:
        for recipe in (recipe for recipe in recipes if pacing in recipe.pacings):
            for alpha in alphas:
                if (replay := replayed(Rehearsal(recipe, course, alpha, pacing), 0)).fits:
                    return replay
    trials = (Rehearsal(recipe, course, alpha) for recipe in recipes for alpha in alphas)
    nearest = (
        replayed(each, _MOST_MISFITS) for each in islice(trials, _MOST_DIAGNOSED * diagnoses)
    )
    return max(nearest, key=lambda each: each.matched, default=None)


def replayed(replay: Rehearsal, patience: int) -> Rehearsal:
    """It goes on past this many misfits within episodes, from the start of the next."""
    recipe, course = replay.recipe, replay.course
    replay.last_alpha, memories = replay.alpha, [None]
    ceilings = np.full(course.weights.shape[1], replay.alpha)
    for episode in course.episodes:
        memories = memories if recipe.outlives_episodes else [None]
        for t in episode:

            def sequels(alpha: float, t: int = t, episode: range = episode) -> Iterator[Sequel]:
                for memory in memories:  # noqa: B023
                    yield from recipe.sequels(course, t, episode, course.weights[t], alpha, memory)

            offered = list(
                sequels(replay.last_alpha if replay.pacing == "falling" else replay.alpha)
            )
            if any(np.isnan(each.change).any() for each in offered):
                break  # it met a pair whose features are not known
            found = _matching(replay, t, offered, sequels, ceilings)
            replay.matched += bool(found) and bool(course.changes[t].any())
            replay.excused += not found
            if not (found := found or [each for each in offered if not each.is_sure]):
                replay.misfits.append(Misfit(t, episode, offered[0].change if offered else None))
                break
            shared = (n for n in found[0].notes if all(n in each.notes for each in found))
            replay.notes.update(shared)  # a liberty that made no difference was not taken
            memories = _distinct([each.memory for each in found])
        inner = sum(t != within[-1] for t, within, _ in replay.misfits)
        if replay.misfits and (inner >= patience or recipe.outlives_episodes):
            break
    return replay


def _distinct(memories: list[Any]) -> list[Any]:
    return list({id(each): each for each in memories}.values())[:_MOST_MEMORIES]


def _matching(
    replay: Rehearsal,
    t: int,
    offered: list[Sequel],
    sequels: Callable[[float], Iterator[Sequel]],
    ceilings: Vector,
) -> list[Sequel]:
    actual, slack = replay.course.changes[t], replay.course.tolerances[t]

    def close(candidates: Iterable[Sequel]) -> list[Sequel]:
        return [each for each in candidates if np.abs(each.change - actual).max() <= slack]

    if replay.pacing == "falling-per-entry":
        fitting = (each for each in offered if _lowers(replay, t, each.change, ceilings))
        return list(islice(fitting, 1))
    if (found := close(offered)) or replay.pacing == "constant":
        return found
    for place in range(len(offered)):
        alpha = _solved(lambda a, n=place: list(sequels(a))[n].change, actual, replay.last_alpha)  # type: ignore[misc]
        least = 0.0 if replay.matched else _LEAST_START * replay.alpha
        if least < alpha < replay.last_alpha and (found := close(sequels(alpha))):
            replay.last_alpha = alpha
            return found
    return []


def _solved(change: Callable[[float], Vector], actual: Vector, alpha: float) -> float:
    """By Gauss-Newton, since several updates in a row are not linear in α."""
    for _ in range(5):
        now = change(alpha)
        slope = (change(alpha + 1e-6) - now) / 1e-6
        alpha += (step := float(slope @ (actual - now) / (slope @ slope or 1.0)))
        if abs(step) < 1e-9 or not 0 < alpha <= 1:
            break
    return alpha


def _lowers(replay: Rehearsal, t: int, due: Vector, ceilings: Vector) -> bool:
    """Each entry has a step size of its own, which starts at α and falls only at a visit to it."""
    course, unit = replay.course, due / replay.alpha
    actual, slack, cell = course.changes[t], course.tolerances[t], course.x(t).argmax()
    sizes = ceilings.copy()
    if abs(unit[cell]) > slack:  # a small error gives it roughly, and may not seem to raise it
        size, doubt = actual[cell] / unit[cell], slack / abs(unit[cell])
        sizes[cell] = min(size, ceilings[cell]) if size < ceilings[cell] + doubt else size
    is_new = not course.changes[:t, cell].any()
    is_lower = _LEAST_START * replay.alpha * is_new < sizes[cell] <= 1.001 * ceilings[cell]
    if not is_lower or (np.abs(sizes * unit - actual) > slack + 1e-3 * np.abs(actual)).any():
        return False
    ceilings[:], replay.last_alpha = sizes, min(replay.last_alpha, sizes[cell])
    return True


def told(replay: Rehearsal) -> list[str]:
    """The first step that does not fit."""
    if not replay.misfits:
        return ["Each update is one that the rule allows, but too few of those due were made."]
    (t, episode, due), course = replay.misfits[0], replay.course
    step, actual = course.steps[t], course.changes[t]
    ending = {"terminal": " (terminal)", "truncation": " (time limit)"}.get(step.ending, "")
    lines = [
        f"At step {t - episode.start + 1} of an episode: state {step.state}, action {step.action}"
        f" → reward {step.reward:.4g}, state {step.next_state}{ending}"
    ]
    if due is None:
        moved = [
            f"{course.label(cell)} by {actual[cell]:.4g}"
            for cell in np.flatnonzero(actual).tolist()
        ]
        seen = f"It changed {', '.join(moved[:4]) or 'nothing'}{', …' * (len(moved) > 4)}"
        return [*lines, f"{seen}, which no order of the updates that were due gives."]
    cell = int(np.abs(np.nan_to_num(actual - due, nan=np.inf)).argmax())
    seen = f"It changed {course.label(cell)} by {actual[cell]:.4g}"
    return [*lines, f"{seen}, but should have by {due[cell] + 0.0:.4g}."]
