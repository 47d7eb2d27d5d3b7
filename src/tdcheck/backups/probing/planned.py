"""The methods that also learn from remembered steps. Which ones they drew is searched for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from tdcheck.backups.probing.course import Course
from tdcheck.backups.probing.fitting import Pacing, Recipe, Sequel, Undecidable
from tdcheck.backups.probing.forward import WHOLE
from tdcheck.reference import rules
from tdcheck.reference.rules import Vector

MOST_PLANNED = 6  # at one time
_MOST_NODES = 4000


class _Memo(NamedTuple):
    """A remembered step, by the cells of the table."""

    cell: int
    reward: float
    ahead: slice  # empty after a terminal step

    def error(self, q: Sequence[float], gamma: float) -> float:
        return rules.td_error(self.reward, gamma, max(q[self.ahead], default=0.0), q[self.cell])


def _row(course: Course, state: int) -> slice:
    first = int(course.features[state][0].argmax())
    return slice(first, first + course.trace.probe.n_actions)


def _memo(course: Course, t: int) -> _Memo:
    step = course.steps[t]
    ahead = slice(0) if step.terminated else _row(course, step.next_state)
    return _Memo(_row(course, step.state).start + step.action, step.reward, ahead)


class _Past(NamedTuple):
    steps: dict[int, tuple[tuple[int, _Memo], ...]]  # by cell, with their times
    arrivals: dict[int, int]  # the time at which it first acted in each state

    def after(self, course: Course, t: int) -> _Past:
        memo = _memo(course, t)
        steps = self.steps | {memo.cell: (*self.steps.get(memo.cell, ()), (t, memo))}
        return _Past(steps, {course.steps[t].state: t} | self.arrivals)


@dataclass(frozen=True, kw_only=True)
class Drawing(Recipe):
    """Dyna-Q, Dyna-Q+ and replay."""

    gamma: float
    planning_steps: int
    real: Literal["first", "last", "never"] = "first"  # the update from the step just taken
    keeps_all: bool = False
    plans_untried: bool = False
    waits: bool = False  # for the end of the episode
    kappa: float = 0.0
    lead: int = 0  # of its clock
    pacings: ClassVar[tuple[Pacing, ...]] = ("constant",)
    outlives_episodes: ClassVar[bool] = True

    def sequels(
        self, course: Course, t: int, episode: range, w: Vector, alpha: float, memory: Any
    ) -> Iterator[Sequel]:
        past = (memory or _Past({}, {})).after(course, t)
        real, count = _memo(course, t), self.planning_steps * (t == episode[-1] or not self.waits)
        search = _Ordering(course, t, self.gamma, alpha, list(self._memos(course, t, past)))
        q = w.tolist()
        if self.real == "first":
            q[real.cell] += alpha * real.error(q, self.gamma)
        drawn = search.order(q, count, real if self.real == "last" else None, is_short=t < count)
        if drawn is not None:
            others = (f"cell {memo.cell}" for memo in drawn if memo.cell != real.cell)
            yield Sequel(course.changes[t], past, tuple(others))

    def _memos(self, course: Course, t: int, past: _Past) -> Iterator[_Memo]:
        def paid(memo: _Memo, then: int) -> _Memo:
            elapsed = max(0, t - then + self.lead)
            return memo._replace(reward=rules.reward_with_bonus(memo.reward, self.kappa, elapsed))

        for tried in past.steps.values():
            # It may plan before it has noted the step just taken.
            kept = tried if self.keeps_all else tried[-2:] if tried[-1][0] == t else tried[-1:]
            yield from (paid(memo, then) for then, memo in reversed(kept))
        for state, arrival in past.arrivals.items() if self.plans_untried else ():
            row = _row(course, state)
            known = {cell for cell, tried in past.steps.items() if tried[0][0] < t}
            for cell in {*range(row.start, row.stop)} - known:
                starts = {-1, 0, arrival - 1, arrival} if self.kappa else {0}
                yield from (paid(_Memo(cell, 0.0, row), then) for then in starts)

    def is_credible(self, course: Course, notes: Mapping[str, int]) -> bool:
        """Its draws must reach every state and every action that it has often tried."""
        width, early = course.trace.probe.n_actions, range(len(course.steps) // 3)
        tried = {_memo(course, t).cell for t in early}
        drawn = {cell for cell in tried if notes[f"cell {cell}"]}
        states, actions = ({divmod(cell, width)[part] for cell in drawn} for part in (0, 1))
        is_wide = all(cell // width in states and cell % width in actions for cell in tried)
        return is_wide or self.waits or not self.planning_steps


class _Ordering:
    def __init__(
        self, course: Course, t: int, gamma: float, alpha: float, memos: Sequence[_Memo]
    ) -> None:
        self._gamma, self._alpha, self._memos = gamma, alpha, memos
        self._goal, self._slack = course.weights[t + 1].tolist(), float(course.tolerances[t])
        self._changed = np.flatnonzero(course.changes[t]).tolist()
        self._useful = [memo for memo in memos if memo.cell in self._changed]
        self._nodes = 0

    def order(
        self, q: list[float], left: int, last: _Memo | None, *, is_short: bool
    ) -> list[_Memo] | None:
        """`left` planned updates, and then `last`. One that changes nothing cannot be seen."""
        if (nodes := self._nodes + 1) > _MOST_NODES:
            raise Undecidable
        self._nodes, end = nodes, self._moved(q, last) if last else q
        cells = {*self._changed, *(c for c, v in enumerate(end) if v != self._goal[c])}
        astray = {cell for cell in cells if not abs(end[cell] - self._goal[cell]) <= self._slack}
        if left and not is_short:
            errors = (memo.error(q, self._gamma) for memo in self._memos)
            is_short = any(abs(self._alpha * error) <= self._slack for error in errors)
        if not astray and (is_short or not left):
            return []
        if not left or len(astray) > left + bool(last):
            return None
        for memo in self._useful:
            if memo.cell in astray or last or len(astray) < left:
                rest = self.order(self._moved(q, memo), left - 1, last, is_short=is_short)
                if rest is not None:
                    return [memo, *rest]
        return None

    def _moved(self, q: list[float], memo: _Memo) -> list[float]:
        moved = q.copy()
        moved[memo.cell] += self._alpha * memo.error(q, self._gamma)
        return moved


Requeuing = Literal["higher", "newer", "older", "both"]  # which stays, of a pair queued twice


@dataclass(frozen=True, kw_only=True)
class Sweeping(Recipe):
    """Prioritized sweeping, on a deterministic world."""

    gamma: float
    planning_steps: int
    threshold: float
    requeuing: Requeuing
    real: Literal["never", "before", "after"] = "never"  # a direct update, and when it is queued
    counts_first: bool = False  # it makes no more updates than were queued as it began
    forgets: bool = False  # its queue, between episodes
    pacings: ClassVar[tuple[Pacing, ...]] = ("constant",)
    outlives_episodes: ClassVar[bool] = True

    def sequels(
        self, course: Course, t: int, episode: range, w: Vector, alpha: float, memory: Any
    ) -> Iterator[Sequel]:
        q, real = w.tolist(), _memo(course, t)
        model, queue = memory or ({}, [])
        model = model | {real.cell: real}
        queue = [] if self.forgets and t == episode.start else list(queue)

        def offer(memo: _Memo) -> None:
            urgency = abs(memo.error(q, self.gamma))
            rivals = [each for each in queue if each[1] == memo.cell and self.requeuing != "both"]
            stays = rivals and (
                self.requeuing == "older" or (self.requeuing == "higher" and rivals[0][0] > urgency)
            )
            if urgency > self.threshold and not stays:
                queue[:] = [*(each for each in queue if each not in rivals), (urgency, memo.cell)]

        if self.real != "after":
            offer(real)
        if self.real != "never":
            q[real.cell] += alpha * real.error(q, self.gamma)
        if self.real == "after":
            offer(real)
        for _ in range(min(self.planning_steps, len(queue) if self.counts_first else WHOLE)):
            if queue:
                _, cell = queue.pop(queue.index(max(queue)))
                q[cell] += alpha * model[cell].error(q, self.gamma)
                for memo in model.values():
                    if (memo.ahead.start or 0) <= cell < memo.ahead.stop:
                        offer(memo)
        yield Sequel(np.array(q) - w, (model, queue))
