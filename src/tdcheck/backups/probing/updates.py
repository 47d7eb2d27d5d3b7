"""The check of the update: whether some variant of a method makes just the code's changes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tdcheck.algorithms.methods import Method
from tdcheck.backups.probing import fitting
from tdcheck.backups.probing.bench import Bench, Holder
from tdcheck.backups.probing.course import Course
from tdcheck.backups.probing.features import Unmeasurable, shares_out
from tdcheck.backups.probing.fitting import Rehearsal, Undecidable
from tdcheck.backups.probing.planned import MOST_PLANNED
from tdcheck.backups.probing.recipes import Numbers, planning_role, recipes
from tdcheck.checks.catalogue import WARNINGS
from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Stopped
from tdcheck.model.evidence import Kind
from tdcheck.model.warrant import ALGORITHM, CALL, INPUTS, TABLE, WORLD

SYMBOLS = {"alpha": "α", "gamma": "γ", "lam": "λ", "sigma": "σ", "kappa": "κ", "n": "n"}
SYMBOLS |= {"epsilon": "ε", "planning_steps": "the number of planning steps"}


class Match(NamedTuple):
    method: Method
    source: Holder
    replays: list[Rehearsal]  # up to the first that does not fit
    ignored: str = ""  # a role for which the code has a value of its own
    is_open: bool = False  # a replay cannot tell whether it is wrong

    @property
    def fits(self) -> bool:
        return len(self.replays) == len(self.source.courses) > 0 and self.replays[-1].fits

    @property
    def nearness(self) -> tuple[bool, int]:
        return self.source.is_sure, sum(replay.matched for replay in self.replays)


def match(
    bench: Bench, method: Method, *, is_deterministic: bool = False, diagnoses: bool = False
) -> Match | None:
    """One that fits, or else the nearest. None if its weights were not seen."""
    is_deterministic |= method.plans and not bench.lab.world.stochastic
    is_deterministic |= method.memory == "queue"
    found = []
    for source in bench.sources(method, is_deterministic=is_deterministic):
        try:
            found.append(_matched(bench, method, source, diagnoses=diagnoses))
        except Undecidable:
            return Match(method, source, [], is_open=True)
        if found[-1].fits:
            return found[-1]
    nearest = max(found, key=lambda each: each.nearness, default=None)
    return nearest if nearest and nearest.source.is_sure else None


def _matched(
    bench: Bench, method: Method, source: Holder, ignored: str = "", *, diagnoses: bool = False
) -> Match:
    replays = []
    for course in source.courses:
        numbers = bench.numbers(course.trace.probe)
        numbers = numbers.without(ignored) if ignored else numbers
        if method.plans and method.memory != "queue" and _plans_too_much(course, numbers):
            raise Undecidable
        options = recipes(method, course, numbers), _alphas(course, numbers)
        replay = fitting.best(course, *options, diagnoses=diagnoses)
        replays += [replay] if replay else []
        if not (replay and replay.fits):
            break
    is_open = source.objection is not None and not source.objection.is_wrong
    return Match(method, source, replays, ignored, is_open)


def _plans_too_much(course: Course, numbers: Numbers) -> bool:
    is_given = planning_role(numbers) in numbers.given
    return not is_given and (course.changes != 0).sum(1).max() > MOST_PLANNED


def _alphas(course: Course, numbers: Numbers) -> list[float]:
    if course.alpha or "alpha" in numbers.given:
        return [course.alpha or numbers.probe.alpha]
    x, first = course.x(0), course.steps[0]
    error = first.reward - float(x @ course.weights[0])
    shown = float(x @ course.changes[0]) / error if first.terminated and error else 0.0
    own = numbers.fractions("alpha", 1.0)
    # A trace that fades before it is used only seems to shrink α.
    decay = numbers.probe.gamma * (numbers.probe.lam or 1.0)
    is_faded = any(math.isclose(shown, decay * each, rel_tol=1e-6) for each in own)
    return [shown] * (0 < shown <= 1 and not is_faded) + own


def with_own_number(bench: Bench, near: Match) -> Match | None:
    """The match that fits if one of the settings given to the code is not held against it."""
    given = bench.numbers(near.source.courses[0].trace.probe).given if near.source.courses else ()
    for role in (role for role in SYMBOLS if role in given):
        with suppress(Undecidable):
            if (other := _matched(bench, near.method, near.source, role)).fits:
                return other
    return None


def describe(bench: Bench, found: Match, findings: Findings) -> None:
    """For a match that fits."""
    for replay in found.replays:
        course = replay.course
        findings.note(*replay.recipe.variants)
        findings.note(*["alpha-schedule"] * (replay.pacing != "constant"))
        findings.note(*["linear-features"] * (not course.is_tabular))
        for warning in sorted(replay.notes.keys() & WARNINGS.keys()):
            findings.warn(warning)
        if any(course.steps[t].truncated for e in course.episodes for t in e[:-1]):
            findings.warn("truncated-ignored")
        if course.alpha and "alpha" in bench.lab.profile.sets:
            _check_share(course, findings)
    if found.ignored in bench.lab.profile.sets:
        given, used = getattr(found.replays[0].course.trace.probe, found.ignored), _used(found)
        seen = f"Given {given:g} for {SYMBOLS[found.ignored]}, it used {used:g}."
        _ignores(found.ignored, seen, findings)
    for check in ("update", "terminal", "parameters"):
        findings.settle(check)
    is_cut = any(step.truncated for replay in found.replays for step in replay.course.steps)
    findings.settle("truncation", "pass" if is_cut else "inapplicable")
    with suppress(Stopped, Undecidable):
        _check_mask(bench, found, findings)


def _used(found: Match) -> float:
    replay = found.replays[0]
    recipe = getattr(replay.recipe, "online", replay.recipe)
    names = (found.ignored, "planning_steps", "pi") if found.ignored != "alpha" else ()
    return next((getattr(recipe, name) for name in names if hasattr(recipe, name)), replay.alpha)


def _ignores(role: str, seen: str, findings: Findings, kind: Kind = "named") -> None:
    message = f"does not use {SYMBOLS[role]} as it is given"
    premises = CALL, TABLE, INPUTS, ALGORITHM, role
    findings.observe("parameter-ignored", [seen], message=message, kind=kind, rests_on=premises)


def _check_share(course: Course, findings: Findings) -> None:
    if not shares_out(course, given := course.trace.probe.alpha):
        # There are other sound ways to share it out, so this is no known fault.
        seen = f"Given {given:g} for α, it used {course.alpha:.4g}."
        _ignores("alpha", seen, findings, "mismatch")


def _check_mask(bench: Bench, found: Match, findings: Findings) -> None:
    """With no mask, a terminal state is worth 0 only if it shares no weight with another state."""
    first, lab, name = found.replays[0], bench.lab, found.source.name
    course, probe = first.course, first.course.trace.probe
    if lab.profile.terminal or lab.world.ends_apart or probe.model:
        return
    probe = lab.varied(probe, terminal=probe.live[:1])
    try:
        courses = (
            [bench.linear_course(probe, name, course.per_action)]
            if name
            else bench.table_courses([probe])
        )
        again = (Rehearsal(first.recipe, each, first.alpha, first.pacing) for each in courses)
        is_unmasked = any(fitting.replayed(replay, 0).misfits for replay in again)
    except Unmeasurable as objection:
        is_unmasked = objection.is_wrong
    users = sum((np.abs(rows) > 1e-6).any(0) for rows in course.features.values())
    if is_unmasked and np.max(users) > 1:
        seen = "It is right only where a terminal state shares no feature with the others."
        findings.observe("wrong-terminal", [seen], also=(WORLD,))
    elif is_unmasked:
        findings.warn("no-terminal-mask")


def object_to(near: Match, findings: Findings) -> None:
    """For a match that does not fit."""
    method = near.method
    if near.source.objection or not near.replays:
        values = "action" if method.targets[0] != "state" else "state"
        why = (
            near.source.objection
            or f"It does not keep a value for each {values}, as {method.title} does."
        )
        return findings.observe("wrong-update", [str(why)])
    replay = near.replays[-1]
    evidence = [*_settings(replay), *fitting.told(replay)]
    if not any(each.course.changes.any() for each in near.replays):
        return findings.observe("no-learning")
    if not (kinds := _local(replay)):
        return findings.observe("wrong-update", evidence)
    findings.settle("update")
    for kind in kinds:
        findings.observe(f"wrong-{kind}", evidence)
    return None


def _local(replay: Rehearsal) -> Sequence[str]:
    """The kinds of ending at which alone it goes wrong, if it does so at several."""
    is_local = replay.endings <= {"terminal", "truncation"} and not replay.recipe.outlives_episodes
    is_shown = len(replay.misfits) > 1 and replay.matched > 4 * len(replay.misfits)
    return sorted(replay.endings) if is_local and is_shown else []


def _settings(replay: Rehearsal) -> Iterator[str]:
    recipe = getattr(replay.recipe, "online", replay.recipe)
    numbers = {role: getattr(recipe, role, 0) for role in SYMBOLS} | {"alpha": replay.alpha}
    shown = (f"{SYMBOLS[role]} = {value:.4g}" for role, value in numbers.items() if 0 < value < 1e3)
    yield f"With {', '.join(shown)}:"
