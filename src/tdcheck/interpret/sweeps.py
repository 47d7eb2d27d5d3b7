"""A planner's last sweeps: each write must be a Bellman backup over the model that it used."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from tdcheck.algorithms import ALGORITHMS, planning
from tdcheck.interpret import departures, improvement, leftovers
from tdcheck.interpret.account import Account
from tdcheck.interpret.backup_faults import FAULTS, name_fault
from tdcheck.interpret.bellman import alternatives, is_subtracted, mass, reads_others, value
from tdcheck.interpret.moves import is_close, share
from tdcheck.interpret.naming import idle_discount, missing_discount
from tdcheck.model.own_run import Errand, OwnRun, Term, Track, Write

_SETTLED = 0.02  # of the largest value: the most that one more sweep may change
_MANY_OUTCOMES, _TAILS = 25, 0.05
_MOST_TERMINALS = 2
_UNLIKE = {planning.VALUE_ITERATION.name, planning.POLICY_EVALUATION.name}
_FEWEST_SWEEPS = 5  # for their number to be a choice, rather than a test that went unseen


def is_planner(track: Track) -> bool:
    """Its sweeps feed on their own results, or would if they covered every state."""
    if not track.sweeps or share(map(reads_others, track.writes)) < 0.1:
        return False
    if share(_adds_to(*pair) for pair in pairwise(track.writes)) > 0.9:  # a log of running totals
        return False
    written = {write.cell for write in track.writes}
    backups = (backup for write in track.writes for backup in alternatives(write.terms))
    if track.is_layered and not _may_plan_by_stages(track):
        return False
    read = [cell for backup in backups for term in backup for cell in term.cells]
    if track.is_abridged:  # what it read need only be like what it wrote
        depths = {len(track.entries[cell].key) for cell in written}
        return not read or any(len(track.entries[cell].key) in depths for cell in read)
    return share(cell in written for cell in read) > 0.3


def _adds_to(before: Write, write: Write) -> bool:
    return [(t.cells, t.weight) for t in write.terms if t.is_estimate] == [((before.cell,), 1)]


def _may_plan_by_stages(track: Track) -> bool:
    """Any recurrence fills a table layer by layer. A planner weighs the layer before."""
    backups = [backup for write in track.writes for backup in alternatives(write.terms)]
    is_weighed = any(term.cells and 0 < term.weight < 1 for backup in backups for term in backup)
    is_choosing = len(backups) > len(track.writes)
    return is_weighed and (is_choosing or idle_discount(track.held, ()) is not None)


def interpret(account: Account, run: OwnRun, errand: Errand) -> None:
    track = account.track
    last = _latest(track.writes)
    is_optimal = any(term.pick for write in last for term in write.terms)
    account.algorithm = (
        planning.VALUE_ITERATION if is_optimal else planning.POLICY_EVALUATION
    ).name
    if (gamma := _discount(account, last)) is None:
        return
    changes, scale = _changes(last)
    # One more sweep can be worked out only from sums that give what was stored.
    if odd := [w for w in last if abs(value(w.terms, {}) - w.new) > _SETTLED * scale]:
        return account.puzzle("update", f"{account.sum_of(odd[-1])}, which is not that sum")
    slack = max(map(abs, changes)) * track.is_whole + 1e-3 * scale
    picks = {pick for write in last for pick in _picks(write.terms)}
    if len(picks) > 1:
        account.miss("update", "it takes now the largest backup and now the smallest")
    elif track.is_whole and max(map(abs, changes)) > _SETTLED * scale and not track.is_horizon:
        _report_unsettled(account, last)
    elif track.doubtful_sweep:
        _name_early_stop(account, _latest(track.doubtful_sweep), "an evaluation")
    if picks == {"min"}:
        account.findings.warn("minimises")
    if place := track.unmet_at:
        seen = (
            f"In its own run, the test at line {place.line} failed after a sweep changed nothing."
        )
        account.findings.warn("never-settles", evidence=[seen])
    if track.floored and not account.findings.faults:
        _report_floor(account, last)
    if not (account.doubts or account.is_closed):
        improvement.check_discount(account, gamma, 2 * slack)
    if not (is_optimal or account.doubts or account.is_closed):
        improvement.check(account, last, slack, run, errand)
    is_lone = track.sweep_count == 1 and not improvement.is_computed_whole(last)
    if track.threshold and is_lone and not account.is_closed:
        account.miss("update", "it made only one sweep")
    if not (account.doubts or account.is_closed or track.is_abridged or track.is_horizon):
        leftovers.check(account, last, 2 * slack + _SETTLED * scale)
    if {account.claim, account.algorithm} == _UNLIKE and not (account.doubts or account.is_closed):
        message = f"is named like {account.claim} but {ALGORITHMS[account.algorithm].trait}"
        account.findings.warn("name-mismatch", message.replace("-", " "))
    # Whether a state is terminal is part of the model, which only the program knows.
    account.findings.settle("terminal", "inapplicable")


def _latest(writes: Iterable[Write]) -> list[Write]:
    return list({write.cell: write for write in writes}.values())


def _changes(sweep: Sequence[Write]) -> tuple[list[float], float]:
    """What one more sweep would do to each entry, and the size of the values."""
    table = {write.cell: write.new for write in sweep}
    changes = [value(write.terms, table) - write.new for write in sweep]
    return changes, max(map(abs, table.values())) or 1.0


def _discount(account: Account, last: Sequence[Write]) -> float | None:
    """None unless all its writes have the form of backups."""
    track = account.track
    backups = [b for w in last for b in alternatives(w.terms) if mass(b)]
    gamma = max(map(mass, backups), default=0.0)
    factors = {f for backup in backups for term in backup if term.cells for f in term.factors}
    widest = max(last, key=lambda write: max(map(mass, alternatives(write.terms))))
    is_certain = all(sum(bool(t.weight and t.cells) for t in b) == 1 for b in backups)
    account.vouches = is_certain and not track.is_abridged
    # The tails of a distribution with many outcomes are often cut off.
    cut_off = _TAILS if max(map(len, backups), default=0) > _MANY_OUTCOMES else 0.0
    is_discount = 0 < gamma <= 1 + 1e-3 and any(
        is_close(gamma, each, 2e-2) or 0 < each - gamma < cut_off
        for each in {1.0, *factors, *track.held.values()}
    )
    # Where most states can end an episode, few backups have the whole discount.
    is_named = is_close(gamma, (idle_discount(track.held, ()) or ("", 0.0))[1], 1e-6)
    is_common = is_named or share(is_close(mass(b), gamma, 2e-2) for b in backups) >= 0.3
    departures.check(account, last, gamma)
    if write := next(filter(_is_odd, last), None):
        account.puzzle("update", f"{account.sum_of(write)}, which is no Bellman backup")
    elif name_fault(account, last, {write.cell: write.new for write in last}):
        return None
    elif _only_accumulates(last):
        account.puzzle("update", f"{account.sum_of(widest)}, which only adds to the old value")
    elif not (is_discount and is_common):
        unlike = "the next values' weights do not sum to one discount"
        account.puzzle("update", f"{account.sum_of(widest)}, and {unlike}")
    else:
        account.findings.inferred["gamma"] = round(gamma, 6)
        if (
            is_close(gamma, 1, 1e-3)
            and not is_named
            and (idle := missing_discount(account, factors))
        ):
            unused = f"`{idle[0]}` is {idle[1]:g}, and the next values' weights sum to 1."
            shown = f"In its own run, {account.sum_of(widest)}."
            if not track.is_horizon:
                account.observe(FAULTS["gamma-missing"], widest, [shown, unused])
            elif idle[0] in track.unused:  # a horizon needs no discount
                account.puzzle("update", f"it does not discount, and never uses `{idle[0]}`")
    return None if account.is_closed else gamma


def _only_accumulates(last: Sequence[Write]) -> bool:
    """The terms of a series do, and its discount is in them."""
    return all(
        any(term.cells == (write.cell,) and term.weight == 1 for term in write.terms)
        for write in last
    )


def _is_odd(write: Write) -> bool:
    terms = (term for backup in alternatives(write.terms) for term in backup)
    return any(term.obscure or is_subtracted(term) for term in terms)


def _picks(terms: Iterable[Term]) -> Iterator[str]:
    """Those that were made among unequal values."""
    for term in terms:
        if len({*term.values, *(value(option, {}) for option in term.options)}) > 1:
            yield term.pick


def _report_floor(account: Account, last: Sequence[Write]) -> None:
    """An entry that nothing reads may hold anything, and 0 is right for a terminal state."""
    floored = {write.cell: write for write in last if write.time in account.track.floored}
    terms = ((w, t) for w in last for b in alternatives(w.terms) for t in b if t.weight)
    read = [c for w, term in terms for c in term.cells if c in floored and c != w.cell]
    seen = "its maximum starts at 0, and so hides negative backups"
    if len(floored) > _MOST_TERMINALS and (read or len(floored) > len(last) / 4):
        write = floored[read[0] if read else min(floored)]
        entry = f"All those of {account.label(write.cell)} were negative, and it became 0."
        account.observe(FAULTS["negative-values"], write, [f"In its own run, {seen}.", entry])
    else:
        account.puzzle("update", seen)


def _report_unsettled(account: Account, last: Sequence[Write]) -> None:
    """A number of sweeps or a loose threshold is its author's choice. A test has to mean it."""
    if _name_early_stop(account, last, "it"):
        return
    residual, threshold = max(map(abs, _changes(last)[0])), account.track.threshold
    seen = f"it stopped while a sweep still changed a value by {residual:.3g}"
    if residual <= threshold or (not threshold and account.track.sweep_count >= _FEWEST_SWEEPS):
        account.findings.warn("unconverged", evidence=[f"In its own run, {seen}."])
        account.vouches = False
    else:
        account.findings.warn("unconverged", seen.removeprefix("it "))
        account.puzzle("update", seen)


def _name_early_stop(account: Account, sweep: Sequence[Write], what: str) -> bool:
    """By no usual measure was the change as small as its test found it."""
    (changes, scale), track = _changes(sweep), account.track
    residual, norm = max(map(abs, changes)), math.hypot(*changes)
    measures = (
        norm / len(sweep),
        norm**2 / len(sweep),
        max(changes) - min(changes),
        residual / scale,
    )
    if not (
        track.tested_at and 2 * track.threshold < min(measures) and residual > _SETTLED * scale
    ):
        return False
    seen = f"In its own run, {what} stopped while a sweep still changed a value by {residual:.3g}."
    test = f"Its test found the change to be below {track.threshold:g}."
    account.observe_at(FAULTS["stops-early"], track.tested_at, [seen, test])
    return True
