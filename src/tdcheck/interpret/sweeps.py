"""A planner's last sweeps: each write must be a Bellman backup over the model that it used."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from tdcheck.algorithms import planning
from tdcheck.interpret.account import Account
from tdcheck.interpret.moves import is_close, share
from tdcheck.interpret.naming import missing_discount
from tdcheck.model.own_run import Term, Track, Write

Backups = list[list[Term]]  # one for each action
_FAULTS = {fault.id: fault for fault in planning.VALUE_ITERATION.faults[::-1]}
_SETTLED = 0.02  # of the largest value: the most that one more sweep may change


def is_planner(track: Track) -> bool:
    """Its sweeps feed on their own results."""
    if not track.sweeps or share(map(_reads_others, track.writes)) < 0.1:
        return False
    written = {write.cell for write in track.writes}
    backups = (backup for write in track.writes for backup in _alternatives(write.terms))
    return share(cell in written for b in backups for term in b for cell in term.cells) > 0.3


def _reads_others(write: Write) -> bool:
    return any(term.options or set(term.cells) - {write.cell} for term in write.terms)


def _alternatives(terms: Sequence[Term]) -> Backups:
    """`R + γ·max(…)` is the largest of several backups too."""
    chosen = [term for term in terms if term.options]
    if len(chosen) != 1:
        return [list(terms)]
    others = [term for term in terms if term is not chosen[0]]
    weight, factors = chosen[0].weight, chosen[0].factors
    return [
        [*others, *(_scaled(term, weight, factors) for term in backup)]
        for option in chosen[0].options
        for backup in _alternatives(option)
    ]


def _scaled(t: Term, weight: float, factors: tuple[float, ...]) -> Term:
    factors = t.factors + factors
    return Term(
        t.weight * weight, t.value, 0, factors, t.cells, t.values, t.pick, t.options, t.obscure
    )


def _mass(backup: Iterable[Term]) -> float:
    return sum(term.weight for term in backup if term.is_estimate)


def _value(terms: Iterable[Term], table: Mapping[int, float]) -> float:
    total = 0.0
    for term in terms:
        values = [table.get(c, v) for c, v in zip(term.cells, term.values, strict=True)]
        values += [_value(option, table) for option in term.options]
        total += term.weight * (min if term.pick == "min" else max)(values, default=term.value)
    return total


def _picks(terms: Iterable[Term]) -> Iterator[str]:
    """Those that were made among unequal values."""
    for term in terms:
        if len({*term.values, *(_value(option, {}) for option in term.options)}) > 1:
            yield term.pick


def interpret(account: Account, *, has_ended: bool) -> None:
    """`has_ended` is for a program that got to its end because its sweeps were kept few."""
    track, findings = account.track, account.findings
    last = list({write.cell: write for write in track.writes}.values())
    backups = [b for w in last for b in _alternatives(w.terms) if _mass(b)]
    gamma = max(map(_mass, backups), default=0.0)
    factors = {f for backup in backups for term in backup if term.cells for f in term.factors}
    known = {1.0, *factors, *track.held.values()}
    odd = (
        w
        for w in last
        if any(
            t.obscure or (t.is_estimate and t.weight < 0) for b in _alternatives(w.terms) for t in b
        )
    )
    widest = max(last, key=lambda write: max(map(_mass, _alternatives(write.terms))))
    is_optimal = any(term.pick for write in last for term in write.terms)
    account.algorithm = (
        planning.VALUE_ITERATION if is_optimal else planning.POLICY_EVALUATION
    ).name
    account.vouches = all(sum(bool(t.weight and t.cells) for t in b) == 1 for b in backups)
    if write := next(odd, None):
        return account.puzzle("update", f"{account.sum_of(write)}, which is no Bellman backup")
    is_discount = 0 < gamma <= 1 + 1e-3 and any(is_close(gamma, each, 2e-2) for each in known)
    if not is_discount or share(is_close(_mass(b), gamma, 2e-2) for b in backups) < 0.3:
        shown = account.sum_of(widest)
        return account.puzzle(
            "update", f"{shown}, and the next values' weights do not sum to one discount"
        )
    findings.inferred["gamma"] = round(gamma, 6)
    if is_close(gamma, 1, 1e-3) and (idle := missing_discount(account, factors)):
        unused = f"`{idle[0]}` is {idle[1]:g}, and the next values' weights sum to 1."
        return account.observe(
            _FAULTS["gamma-missing"], widest, [f"In its own run, {account.sum_of(widest)}.", unused]
        )
    table = {write.cell: write.new for write in last}
    scale = max(map(abs, table.values())) or 1.0
    changes = [_value(write.terms, table) - write.new for write in last]
    residual = max(map(abs, changes))
    choices = [choice for choice in track.choices if _is_among_backups(choice)]
    unlike = [
        c
        for c in choices
        if max(map(_mass, c.options)) > gamma + 0.02 * (1 - gamma) + 1e-6 and _pays_by_action(c)
    ]
    if len({pick for write in last for pick in _picks(write.terms)}) > 1:
        account.miss("update", "it takes now the largest backup and now the smallest")
    elif track.is_whole and residual > _SETTLED * scale:
        _report_unsettled(account, last, changes, scale)
    elif track.is_floored:
        account.puzzle("update", "its maximum starts at 0, and so hides negative backups")
    elif track.threshold and len(last) == len(track.writes) and not _is_computed_whole(last):
        account.miss("update", "it made only one sweep")
    elif unlike:
        account.puzzle("update", "it compares actions with another discount than its backups have")
    elif not is_optimal:
        _check_improvement(account, last, residual * track.is_whole + 1e-3 * scale, has_ended)
    # Whether a state is terminal is part of the model, which only the program knows.
    findings.settle("terminal", "inapplicable")
    return None


def _is_computed_whole(sweep: Sequence[Write]) -> bool:
    return sweep[0].time == sweep[-1].time


def _is_among_backups(choice: Term) -> bool:
    terms = [term for option in choice.options for term in option]
    is_plain = not any(t.options or t.obscure or (t.cells and t.weight < 0) for t in terms)
    return is_plain and any(term.cells for term in terms)


def _pays_by_action(choice: Term) -> bool:
    """Otherwise any discount ranks the actions alike."""
    return len({round(_reward(option), 9) for option in choice.options}) > 1


def _reward(terms: Iterable[Term]) -> float:
    return sum(term.weight * term.value for term in terms if not term.is_estimate)


def _is_among(value: float, ordered: Sequence[float], slack: float) -> bool:
    return bisect_left(ordered, value - 2 * slack) < bisect_right(ordered, value + 2 * slack)


def _report_unsettled(
    account: Account, last: Sequence[Write], changes: Sequence[float], scale: float
) -> None:
    """A fixed number of sweeps may be a horizon. A test for convergence has to mean it."""
    residual, write = max(zip(map(abs, changes), last, strict=True), key=lambda pair: pair[0])
    seen = f"it stopped while a sweep still changed a value by {residual:.3g}"
    norm, threshold = math.hypot(*changes), account.track.threshold
    measures = norm / len(last), norm**2 / len(last), max(changes) - min(changes), residual / scale
    if 0 < 2 * threshold < min(measures):
        test = f"Its test found the change to be below {threshold:g}."
        account.observe(_FAULTS["stops-early"], write, [f"In its own run, {seen}.", test])
    else:
        account.puzzle("update", seen)


def _check_improvement(
    account: Account, last: Sequence[Write], slack: float, has_ended: bool
) -> None:
    track, claim = account.track, account.claim
    final = {write.cell: write.new for write in last}
    choices = [*track.choices, *track.earlier_choices]
    readings = [(track.choices, final), (choices, final)]
    if not track.is_whole:  # its policy need only be the best that it knew of when it chose
        terms = (t for c in track.earlier_choices[::-1] for t in _flattened(c))
        then = {cell: v for t in terms for cell, v in zip(t.cells, t.values, strict=True)}
        readings.append((track.earlier_choices, final | then))
    # A function that only evaluates is part of policy iteration if actions were compared before.
    telling = track.earlier_choices if claim == planning.POLICY_EVALUATION.name else choices
    if any(_is_greedy(account, last, *reading, slack) for reading in readings):
        account.algorithm = planning.POLICY_ITERATION.name
    elif not (track.is_whole or has_ended):
        cause = "it was still evaluating a policy when it was cut short"
        account.miss("update", cause, *track.places[: not _is_computed_whole(last)])
    elif claim == planning.POLICY_ITERATION.name or any(map(_is_among_backups, telling)):
        account.miss("update", "its last values were not seen to be those of its best actions")


def _flattened(choice: Term) -> list[Term]:
    return [choice, *(term for option in choice.options for term in option)]


def _is_greedy(
    account: Account,
    last: Sequence[Write],
    choices: Sequence[Term],
    table: Mapping[int, float],
    slack: float,
) -> bool:
    """Whether each backup is the best of some comparison, of backups or of what they reach."""
    entries, writes = account.track.entries, [write for write in last if _reads_others(write)]
    is_per_action = len({entry.row for entry in entries}) > 1
    rows = [c for c in choices if is_per_action and len({entries[i].row for i in c.cells}) == 1]
    best_of_row = {cell: _value([row], table) for row in rows for cell in row.cells}
    reached = {cell for w in writes for t in w.terms if t.weight for cell in t.cells}
    if all(abs(table.get(c, 0.0) - best_of_row.get(c, math.inf)) <= slack for c in reached):
        return True
    among_backups = [choice for choice in choices if _is_among_backups(choice)]
    if _are_best(last, among_backups, table, slack):
        return True
    if not _pays_by_state(account.track.first_sweep, writes):
        return False
    account.vouches = False
    unpaid = [c for c in choices if all(t.is_estimate or not t.value for t in _flattened(c))]
    return _are_best(
        [replace(write, terms=_ahead(write.terms)) for write in last if _mass(write.terms)],
        [replace(c, options=tuple(map(_ahead, c.options))) for c in unpaid],
        table,
        slack,
    )


def _ahead(terms: Sequence[Term]) -> tuple[Term, ...]:
    """The mean next value."""
    mass = _mass(terms) or 1.0
    return tuple(_scaled(term, 1 / mass, ()) for term in terms if term.is_estimate)


def _pays_by_state(first: Sequence[Write], last: Sequence[Write]) -> bool:
    """Its policy has changed, and no state's reward has."""
    before = {write.cell: write.terms for write in first}
    pairs = [(before[write.cell], write.terms) for write in last if write.cell in before]
    weights = [[[(t.cells, t.weight) for t in terms if t.cells] for terms in p] for p in pairs]
    return share(old != new for old, new in weights) > 0.3 and all(
        is_close(_reward(old), _reward(new), 1e-3) for old, new in pairs
    )


def _are_best(
    last: Sequence[Write], choices: Sequence[Term], table: Mapping[int, float], slack: float
) -> bool:
    bests = sorted(_value([choice], table) for choice in choices)
    values = [_value(write.terms, table) for write in last]
    known = sorted([*values, 0.0])
    is_chosen = (
        _is_among(v, bests, slack) for v, w in zip(values, last, strict=True) if _reads_others(w)
    )
    # A terminal state's actions are compared too, though its value is fixed.
    is_reached = share(_is_among(best, known, slack) for best in bests) >= 0.9
    return is_reached and all(is_chosen)
