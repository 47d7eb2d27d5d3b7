"""Search an algorithm's variants, parameters and faults for the rule that the code follows."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice, product, takewhile
from typing import Any

import numpy as np

from tdcheck.checks.catalogue import Fault
from tdcheck.checks.lab import Lab
from tdcheck.replay.agenda import Stray, agenda
from tdcheck.replay.engine import SAMPLE, SEARCH_LIMIT, Replay, first_errors, replay
from tdcheck.replay.rule import Parameter, Rule, Schedule
from tdcheck.replay.schedules import floored_average, unbiased
from tdcheck.replay.spot_checks import could_fit
from tdcheck.replay.trace import Situation, Trace

FALLING: tuple[Schedule, ...] = ("falling", "falling-per-entry")
CEILINGS: dict[Parameter, float] = {"alpha": 1.0, "epsilon": 1.0}
ENOUGH = 5  # updates that moved a value; with fewer, nothing has been observed
SHORT_SEARCH = 600
MOST_EXHAUSTED = 3
MOST_CONSTANTS = 24
LONGEST_WINDOW = 20


@dataclass(frozen=True)
class Fit:
    """A rule that reproduces the code's numbers, and the right rule that it departs from."""

    rule: Rule
    right: Rule
    faults: tuple[Fault, ...] = ()
    ignored: Parameter | None = None
    trusted: frozenset[Situation] = frozenset()  # updates that it does not account for

    @property
    def freedom(self) -> int:
        is_scheduled = any(
            schedule not in ("constant", "average")
            for schedule in (self.rule.step_size, self.rule.exploration)
        )
        wrong = sum(2 + fault.is_open for fault in self.faults) + 3 * bool(self.ignored)
        return wrong + is_scheduled * (3 if wrong else 1) + 9 * bool(self.trusted)


def fits(rule: Rule, traces: Iterable[Trace], ignore: frozenset[Situation] = frozenset()) -> bool:
    return all(replay(rule, trace, ignore=ignore).holds for trace in traces)


def first_fit(lab: Lab, candidates: Iterable[Fit]) -> Fit | None:
    """Where no table is watched, the hidden choices that defeat a few rules defeat the rest too."""
    first = lab.first
    limit = math.inf if first.table.watched else len(first.exhausted) + MOST_EXHAUSTED
    hopeful = takewhile(lambda _: len(first.exhausted) < limit, candidates)
    return next((fit for fit in hopeful if explains(lab, fit)), None)


def explains(lab: Lab, fit: Fit) -> bool:
    """Free step sizes and updates taken on trust explain anything, if little else is compared."""
    rule, compared = fit.rule, 0
    if not could_fit(rule, lab.first):
        return False
    # A watched table leaves little to search, so a long search is for the likeliest rules alone.
    is_plain = not (
        rule.frozen or (fit.freedom and rule.is_memoryless) or rule.step_size in FALLING
    )
    limit = SHORT_SEARCH if lab.first.table.watched and not is_plain else SEARCH_LIMIT
    for trace in lab.traces:
        result = replay(rule, trace, ignore=fit.trusted, limit=limit)
        if result.exhausted and rule == fit.right and not fit.trusted and compared >= ENOUGH:
            continue  # that is no evidence against a rule which other traces bear out
        if not result.holds or (fit.faults and not _accounts_for_result(result, trace)):
            return False
        compared += result.compared()["update"]
    return compared >= ENOUGH or not (fit.trusted or rule.step_size in (*FALLING, "unordered"))


def _accounts_for_result(result: Replay, trace: Trace) -> bool:
    """Replay compares a returned table only where the rule updates it. A fault may skip much."""
    record = trace.table
    if record.watched or len(result.table) > 1:
        return True
    cells = {*map(trace.cell, range(len(trace.steps)))}
    errors = (result.table[0][s][a] - record.final[0][s][a] for s, a in cells)
    return not any(abs(error) > record.tolerance for error in errors)


def well_timed(lab: Lab, rules: Iterable[Rule], *, any_window: bool) -> list[Rule]:
    """Those whose updates fall about when the code's writes do, which few faults change.

    Unless `any_window`, an n that the code does not take must account for most of its writes.
    """
    rules = list(rules)
    strays = {
        key: sum(
            isinstance(item, Stray) for item in islice(agenda(rule, lab.first, frozenset()), SAMPLE)
        )
        for key, rule in {rule.timing: rule for rule in reversed(rules)}.items()
    }
    fewest, most = (
        min(strays.values(), default=0),
        math.inf if any_window else len(lab.first.steps) / 4,
    )
    return [r for r in rules if strays[r.timing] <= min(1.3 * fewest, most if r.n else math.inf)]


def simplified(lab: Lab, fit: Fit) -> Fit:
    """A hard-coded step size that was free to fall, and never did, is a constant."""
    if {fit.rule.step_size, fit.right.step_size} - {*FALLING} or fit.right.alpha is None:
        return fit
    alphas = replay(fit.rule, lab.first, ignore=fit.trusted).alphas
    if alphas.falls or not alphas.measured:
        return fit
    constant: dict[str, Any] = {"alpha": float(f"{alphas.values[0]:.7g}"), "step_size": "constant"}
    plain = replace(fit, rule=replace(fit.rule, **constant), right=replace(fit.right, **constant))
    return plain if explains(lab, plain) else fit


def constants(lab: Lab) -> list[float]:
    probe = lab.first.probe
    guessed = [getattr(probe, role) for role in sorted(lab.profile.guessed & {"alpha", "gamma"})]
    return [c for c in dict.fromkeys([*guessed, *lab.profile.constants]) if math.isfinite(c)]


def _first_step_size(trace: Trace) -> float | None:
    """After an episode of one step, every algorithm moves one entry toward the reward."""
    record = trace.table
    if not (record.watched and record.looks and trace.steps[0].terminated):
        return None
    look, writes = record.looks[0]
    if look != 1 or len(writes) != 1:
        return None
    (((layer, state, column), new),) = writes.items()
    old = record.initial[layer][state][column]
    alpha = (new - old) / (trace.steps[0].reward - old or math.nan)
    return float(f"{alpha:.7g}") if 0 < alpha <= 1 else None


def own_values(lab: Lab, parameter: Parameter) -> list[float]:
    """What a parameter may be, if the code does not take it from us."""
    found = constants(lab)
    if parameter == "n":
        windows = [c for c in found if 2 <= c <= LONGEST_WINDOW and c == int(c)]
        return list(dict.fromkeys([*windows, 2.0, 3.0, 4.0, 5.0]))
    fractions = [c for c in found if 0 < c < 1]
    if parameter == "gamma":
        declared = lab.profile.declared_gamma
        likely = [declared] if declared is not None and 0 < declared < 1 else [1.0]
        return list(dict.fromkeys(likely + sorted(fractions, reverse=True)))[:MOST_CONSTANTS]
    if parameter == "alpha" and (measured := _first_step_size(lab.first)):
        near = [c for c in fractions if math.isclose(c, measured, rel_tol=1e-4)]
        return near[:1] or list(dict.fromkeys([measured, *fractions[:MOST_CONSTANTS], 1.0]))
    return fractions[:MOST_CONSTANTS] + [1.0] * (parameter == "alpha")


def _options(lab: Lab, rule: Rule, parameter: Parameter) -> list[float | None]:
    schedule = {"alpha": rule.step_size, "epsilon": rule.exploration}.get(parameter, "constant")
    if schedule == "average" or getattr(rule, parameter) is not None:
        return [getattr(rule, parameter)]
    if parameter in lab.profile.sets:
        return [None]
    own = [CEILINGS[parameter]] if schedule in FALLING else own_values(lab, parameter)
    return [None, *own] if lab.given(parameter) else list(own)


def with_parameters(lab: Lab, rules: Iterable[Rule]) -> Iterator[Rule]:
    for rule in rules:
        for values in product(*(_options(lab, rule, parameter) for parameter in rule.uses)):
            changes: dict[str, Any] = dict(zip(rule.uses, values, strict=True))
            yield replace(rule, **changes)


def scheduled(lab: Lab, rules: Sequence[Rule], *, both: bool = False) -> Iterator[Rule]:
    """Only a watched table shows a schedule."""
    if not lab.first.table.watched:
        return
    for rule in rules:
        free_alpha = rule.step_size == "constant" and (lab.given("alpha") or rule.own_schedule)
        alphas = FALLING if free_alpha else ()
        epsilons = FALLING if "epsilon" in rule.uses and rule.linear_in_epsilon else ()
        if both:
            yield from (replace(rule, step_size=a, exploration=e) for a in alphas for e in epsilons)
        else:
            yield from (replace(rule, exploration=epsilon) for epsilon in epsilons)
            yield from (replace(rule, step_size=alpha) for alpha in alphas)


def warm_started(lab: Lab, rules: Iterable[Rule]) -> Iterator[Rule]:
    """A step size that is given may be where a schedule ends, and not where it starts."""
    for rule in rules if lab.given("alpha") else ():
        if rule.step_size == "constant":
            for start in (unbiased, floored_average):
                yield replace(rule, warm_start=start, variants=(*rule.variants, "warm-start"))


def with_faults(starts: Iterable[Fit], faults: Sequence[Fault]) -> Iterator[Fit]:
    for fit in starts:
        for fault in faults:
            for form in fault.forms:
                if rule := fit.rule.changed(form):
                    yield Fit(rule, fit.right, (*fit.faults, fault), fit.ignored, fit.trusted)


def with_fault_pairs(starts: Iterable[Fit], faults: Sequence[Fault]) -> Iterator[Fit]:
    """Two faults go together if they change different parts of the rule."""
    forms = [(fault, form) for fault in faults for form in fault.forms]
    pairs = [(a, b) for a, b in combinations(forms, 2) if a[1].keys().isdisjoint(b[1])]
    pairs.sort(key=lambda pair: sum(fault.is_open for fault, _ in pair))
    for fit in starts:
        for (first, one), (second, other) in pairs:
            if rule := fit.rule.changed({**one, **other}):
                yield Fit(rule, fit.right, (first, second), fit.ignored, fit.trusted)


def ignoring_a_parameter(lab: Lab, rules: Iterable[Rule]) -> Iterator[Fit]:
    for rule in rules:
        for parameter in (p for p in rule.uses if p in lab.profile.sets):
            values = own_values(lab, parameter) + ([1.0] if parameter == "n" else [])
            changes: list[dict[str, Any]] = [{parameter: value} for value in values]
            if parameter == "alpha" and rule.step_size == "constant":
                changes.append({"step_size": "average"})
            for change in changes:
                yield Fit(replace(rule, **change), rule, ignored=parameter)


def fitted(lab: Lab, rule: Rule) -> Rule | None:
    """Least squares, by Gauss-Newton, for hard-coded parameters that the code does not spell.

    A small γ that appears nowhere in the code is more likely a wrong target in disguise.
    """
    free = [p for p in rule.uses if p != "n" and getattr(rule, p) is not None]
    if not free or lab.profile.declared_gamma or rule.exploration != "constant":
        return None

    def at(point: Iterable[float]) -> Rule:
        changes: dict[str, Any] = dict(zip(free, map(float, point), strict=True))
        return replace(rule, **changes)

    def errors(point: Iterable[float]) -> np.ndarray[Any, Any]:
        return np.nan_to_num(first_errors(at(point), lab.first))

    point = np.array([getattr(rule, parameter) for parameter in free])
    for _ in range(8):
        here = errors(point)
        slopes = [(errors(point + 1e-6 * unit) - here) / 1e-6 for unit in np.eye(len(free))]
        step = np.linalg.lstsq(np.transpose(slopes), -here, rcond=None)[0]
        point = np.clip(point + step, 1e-4, 1.0)
        if np.abs(step).max() < 1e-9:
            break
    return at(point) if point.min() > 1e-4 and at(point).value("gamma", lab.first) >= 0.5 else None


def agreement(rule: Rule, trace: Trace) -> float:
    """The share of a trace's updates that a rule gets right."""
    errors = first_errors(rule, trace)
    compared = [abs(error) <= trace.table.tolerance for error in errors if not math.isnan(error)]
    return sum(compared) / max(len(compared), 1)
