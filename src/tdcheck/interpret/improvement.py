"""Whether the actions that a planner chose are the best by its own backups."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from tdcheck.algorithms import planning
from tdcheck.algorithms.planning_faults import POLICY_UNDISCOUNTED, STOPS_IMPROVING
from tdcheck.interpret.account import Account
from tdcheck.interpret.bellman import is_among_backups, mass, reads_others, reward, scaled, value
from tdcheck.interpret.choices import Best
from tdcheck.interpret.exits import awaits_a_match
from tdcheck.interpret.moves import is_close, share
from tdcheck.model.own_run import Errand, OwnRun, Term, Track, Write

_CLEAR_GAIN = 0.02  # of the largest value
_ROUNDING = 1e-9


def is_computed_whole(sweep: Sequence[Write]) -> bool:
    return sweep[0].time == sweep[-1].time


def check_discount(account: Account, gamma: float, slack: float) -> None:
    """Actions must be compared with the γ of its backups, wherever that could matter."""
    track = account.track
    unlike = [
        choice
        for choice in map(_without_incumbent, filter(is_among_backups, track.choices))
        if max(map(mass, choice.options), default=0) > gamma + 0.02 * (1 - gamma) + 1e-6
        and len({round(reward(option), 9) for option in choice.options}) > 1
    ]
    if all(_ranks_one_row(track, choice) for choice in unlike):  # action values, with a bonus
        return
    masses = [mass(option) for choice in unlike for option in choice.options]
    if max(masses) > 1 + 1e-3 or share(is_close(each, 1, 1e-3) for each in masses) < 0.5:
        seen = "compares actions with another discount than its backups have"
        account.puzzle("update", f"it {seen}", seen)
        return
    loss, choice = max(((_loss(each, gamma), each) for each in unlike), key=lambda pair: pair[0])
    seen = f"it compares actions without its γ of {gamma:g}"
    if loss > slack:
        place = track.choosers.get(choice.path, track.places[0])
        evidence = [f"In its own run, {seen}, and so picks one that is worth {loss:.3g} less."]
        account.observe_at(POLICY_UNDISCOUNTED, place, evidence)
    else:
        account.findings.warn("own-env-only", f"{seen}, which changes no choice in its own run")
        mended = [_discounted(c, gamma) if c in unlike else c for c in track.choices]
        account.track = replace(track, choices=mended)


def _ranks_one_row(track: Track, choice: Term) -> bool:
    read = [track.entries[cell] for option in choice.options for t in option for cell in t.cells]
    is_one_each = len(set(read)) == len(read) == len(choice.options)
    return is_one_each and len(read[0].key) > 1 and len({entry.row for entry in read}) == 1


def _without_incumbent(choice: Term) -> Term:
    """A backup may be held against the state's present value."""
    return replace(choice, options=tuple(o for o in choice.options if len(o) > 1 or mass(o) != 1))


def _discounted(choice: Term, gamma: float) -> Term:
    options = [[scaled(t, gamma) if t.is_estimate else t for t in each] for each in choice.options]
    return replace(choice, options=tuple(map(tuple, options)))


def _loss(choice: Term, gamma: float) -> float:
    """Of its pick, at the least, by the right discount."""
    own, right = ([value(o, {}) for o in c.options] for c in (choice, _discounted(choice, gamma)))
    best = min if choice.pick == "min" else max
    tied = [worth for seen, worth in zip(own, right, strict=True) if is_close(seen, best(own))]
    return abs(best(right) - best(tied))


def _is_among(number: float, ordered: Sequence[float], slack: float) -> bool:
    return bisect_left(ordered, number - 2 * slack) < bisect_right(ordered, number + 2 * slack)


def check(
    account: Account, last: Sequence[Write], slack: float, run: OwnRun, errand: Errand
) -> None:
    track, claim = account.track, account.claim
    # It may have got to its end because its sweeps were kept few.
    has_ended = bool(errand.brief or errand.abridged) and not run.out_of_time_at
    final = {write.cell: write.new for write in last}
    choices = [*track.choices, *track.earlier_choices]
    # Or it evaluates again and again, as for each of several discounts, and never improves.
    is_improving = claim == planning.POLICY_ITERATION.name or any(map(is_among_backups, choices))
    has_ended |= bool(track.tested_at) and not is_improving
    readings = [(track.choices, final), (choices, final)]
    if not track.is_whole:  # its policy need only be the best that it knew of when it chose
        terms = (t for c in track.earlier_choices[::-1] for t in _flattened(c))
        then = {cell: v for t in terms for cell, v in zip(t.cells, t.values, strict=True)}
        readings.append((track.earlier_choices, final | then))
    # A function that only evaluates is part of policy iteration if actions were compared before.
    telling = track.earlier_choices if claim == planning.POLICY_EVALUATION.name else choices
    if any(_is_greedy(account, last, *reading, slack) for reading in readings):
        account.algorithm = planning.POLICY_ITERATION.name
    elif any(
        _is_greedy(account, last, _by_cost(track, made), table, slack) for made, table in readings
    ):
        account.algorithm, account.vouches = planning.POLICY_ITERATION.name, False
        account.findings.warn("minimises")
    elif not (track.is_whole or has_ended):
        cause = "it was still evaluating a policy when it was cut short"
        account.miss("update", cause, *track.places[: not is_computed_whole(last)])
    elif claim == planning.POLICY_ITERATION.name or any(map(is_among_backups, telling)):
        _report_unimproved(account, last, slack, is_asked=run.was_answered or errand.is_contrived)


def _by_cost(track: Track, choices: Sequence[Term]) -> list[Term]:
    """Comparing two numbers does not tell which is kept. A first policy may be the worst."""
    has_improved = any(map(is_among_backups, track.earlier_choices))
    return [replace(c, pick="min") for c in choices if has_improved and c.path in track.pairwise]


def _report_unimproved(
    account: Account, last: Sequence[Write], slack: float, *, is_asked: bool
) -> None:
    track = account.track
    gain = _gain(track, last)
    seen = f"it stopped though a better action would change a value by {gain:.3g}"
    is_first = not any(map(is_among_backups, track.earlier_choices))
    place, loop = track.improving or (None, None)
    is_left_at_once = loop and loop.turns == 1 and not loop.is_exhausted
    if gain <= 2 * slack + _CLEAR_GAIN * max(abs(write.new) for write in last):
        account.miss("update", "its last values were not seen to be those of its best actions")
    elif place and is_first and is_left_at_once and not is_asked and awaits_a_match(place):
        account.algorithm = planning.POLICY_ITERATION.name
        account.observe_at(STOPS_IMPROVING, place, [f"In its own run, {seen}."])
    else:
        account.findings.warn("unconverged", f"is not done improving its policy: {seen}")
        # Outside any loop, a look at the best actions is no claim to have found the best policy.
        if loop or account.claim or not (is_first and track.is_whole):
            account.puzzle("update", seen)


def _gain(track: Track, last: Sequence[Write]) -> float:
    """Where it compared two at a time, that must hold whether it seeks the most or the least."""
    table = {write.cell: write.new for write in last}
    choices = [choice for choice in track.choices if is_among_backups(choice)]
    rows = [[value(option, table) for option in choice.options] for choice in choices]
    values = [value(write.terms, table) for write in last if reads_others(write)]
    picks = {choice.pick for choice in choices}
    picks |= {"min" for choice in choices if choice.path in track.pairwise}
    return min((_gain_by(min if p == "min" else max, rows, values) for p in picks), default=0.0)


def _gain_by(best: Best, rows: Sequence[Sequence[float]], values: Sequence[float]) -> float:
    """The most that a comparison found over a state's backup, one of its options or their mean.

    That backup must be the best of none, for two states may share it, unless all do.
    """
    bests = sorted(map(best, rows))
    is_flat = len(set(values)) == 1
    beaten = sorted(each for each in values if is_flat or not _is_among(each, bests, _ROUNDING))
    gains = (
        abs(best(row) - own)
        for row in rows
        for own in (*row, sum(row) / len(row))
        if _is_among(own, beaten, _ROUNDING)
    )
    return max(gains, default=0.0)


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
    entries, writes = account.track.entries, [write for write in last if reads_others(write)]
    is_per_action = len({entry.row for entry in entries}) > 1
    rows = [c for c in choices if is_per_action and len({entries[i].row for i in c.cells}) == 1]
    best_of_row = {cell: value([row], table) for row in rows for cell in row.cells}
    reached = {cell for w in writes for t in w.terms if t.weight for cell in t.cells}
    if all(abs(table.get(c, 0.0) - best_of_row.get(c, math.inf)) <= slack for c in reached):
        return True
    among_backups = [choice for choice in choices if is_among_backups(choice)]
    gamma = max(mass(write.terms) for write in last)
    if any(
        _are_best(last, c, table, slack) for c in (among_backups, _rescaled(among_backups, gamma))
    ):
        return True
    if not _pays_by_state(account.track.first_sweep, writes):
        return False
    account.vouches = False
    unpaid = [c for c in choices if all(t.is_estimate or not t.value for t in _flattened(c))]
    return _are_best(
        [replace(write, terms=_ahead(write.terms)) for write in last if mass(write.terms)],
        [replace(c, options=tuple(map(_ahead, c.options))) for c in unpaid],
        table,
        slack,
    )


def _rescaled(choices: Sequence[Term], gamma: float) -> list[Term]:
    """One factor on all the backups that it compares changes no choice."""
    by = gamma / (max((mass(option) for c in choices for option in c.options), default=0) or 1)
    return [
        replace(c, options=tuple(tuple(scaled(t, by) for t in option) for option in c.options))
        for c in (() if is_close(by, 1) else choices)
    ]


def _ahead(terms: Sequence[Term]) -> tuple[Term, ...]:
    """The mean next value."""
    total = mass(terms) or 1.0
    return tuple(scaled(term, 1 / total) for term in terms if term.is_estimate)


def _pays_by_state(first: Sequence[Write], last: Sequence[Write]) -> bool:
    """Its policy has changed, and no state's reward has."""
    before = {write.cell: write.terms for write in first}
    pairs = [(before[write.cell], write.terms) for write in last if write.cell in before]
    weights = [[[(t.cells, t.weight) for t in terms if t.cells] for terms in p] for p in pairs]
    return share(old != new for old, new in weights) > 0.3 and all(
        is_close(reward(old), reward(new), 1e-3) for old, new in pairs
    )


def _are_best(
    last: Sequence[Write], choices: Sequence[Term], table: Mapping[int, float], slack: float
) -> bool:
    bests = sorted(value([choice], table) for choice in choices)
    values = [value(write.terms, table) for write in last]
    known = sorted([*values, 0.0])
    is_chosen = (
        _is_among(v, bests, slack) for v, w in zip(values, last, strict=True) if reads_others(w)
    )
    # A terminal state's actions are compared too, though its value is fixed.
    # But values that are all 0 are the best of most comparisons under any policy.
    least = 0.9 if any(values) else 1
    is_reached = share(_is_among(best, known, slack) for best in bests) >= least
    return is_reached and all(is_chosen)
