"""A learner that bootstraps from sampled steps: its formula, its chain and its next value."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from tdcheck.algorithms.common_faults import ENDING_FAULTS, MOVE_FAULTS, TARGET_FAULTS
from tdcheck.algorithms.one_step import Q_LEARNING
from tdcheck.interpret import behaviour, endings, next_values, successors, windows
from tdcheck.interpret.account import Account
from tdcheck.interpret.chain import follow, without_set_up
from tdcheck.interpret.laps import read_laps
from tdcheck.interpret.moves import Move, is_close, share
from tdcheck.interpret.naming import formula_fault, missing_discount
from tdcheck.interpret.steps import find_steps
from tdcheck.model.own_run import Errand, OwnRun

FAULTS = {fault.id: fault for fault in Q_LEARNING.faults}
_FEWEST = 10
# Between two players the next value is rightly subtracted, and a run cannot show that there is one.
_FORMULA_FAULTS = [f for f in (*MOVE_FAULTS, *TARGET_FAULTS) if f.id != "bootstrap-subtracted"]


def is_sampled(moves: Sequence[Move]) -> bool:
    """With a step size of 1 and one entry read, a learner looks like any recurrence."""
    is_revisiting = len({move.write.cell for move in moves}) < len(moves) / 2
    is_discounted = share(move.has_right_form and 0 < move.gamma < 1 for move in moves) > 0.5
    return is_plainly_learning(moves) or (is_revisiting and is_discounted)


def bootstraps_from_an_index(account: Account, moves: Sequence[Move]) -> bool:
    """The position of a row's best value is a plain number, so these look at no next value."""
    updates = [move for move in moves if move.olds]
    scaled = [
        move
        for move, after in pairwise(updates)
        if move.write.indexed >= 0
        if account.track.entries[move.write.indexed].row == after.entry.row != move.entry.row
    ]
    moved = sum(move.entry.row != after.entry.row for move, after in pairwise(updates))
    is_so = len(scaled) > max(30, 0.6 * moved) and not any(move.looks_ahead for move in updates)
    if is_so:
        shown = f"In its own run, {account.sum_of(scaled[-1].write)},"
        index = "just after it had multiplied the position of the next state's best value."
        account.algorithm = Q_LEARNING.name
        account.observe(FAULTS["argmax-for-max"], scaled[-1].write, [shown, index])
    return is_so


def is_plainly_learning(moves: Sequence[Move]) -> bool:
    """Whether it is worth a report even if nothing explains it."""
    ahead = [move for move in moves if move.looks_ahead and (move.olds or move.rest)]
    is_mixing = (
        share(
            0 < abs(move.keep - 1) < 1
            or bool(move.pick)
            or len(move.olds) > 1
            or _has_wrong_old_value(move)
            for move in ahead
        )
        > 0.5
    )
    is_revisiting = len({move.write.cell for move in moves}) < len(moves)
    return is_mixing and (is_revisiting or any(move.olds for move in ahead))


def interpret(account: Account, all_moves: Sequence[Move], run: OwnRun, errand: Errand) -> None:
    moves, stores = without_set_up(all_moves)
    ahead = [move for move in moves if move.looks_ahead and move.is_telling]
    ahead = ahead or [move for move in moves if _has_wrong_old_value(move)]
    account.algorithm = account.claim
    ahead = ahead or [move for move in moves if move.weight_ahead > 1e-6 and move.is_complete]
    if len(ahead) < _FEWEST or len({move.write.cell for move in moves}) < 3:
        return account.miss("update", f"it made only {len(ahead)} telling updates", "longer")
    if not all(math.isfinite(move.write.new) for move in moves):
        return account.puzzle("update", "its table came to hold NaN or infinity")
    chain = follow(moves)
    steps, laps = find_steps(chain, run.streams), read_laps(chain, account.track)
    flagged = (
        [i for i, answer in enumerate(steps.answers) if answer in steps.endings] if steps else []
    )
    chain = replace(chain, ends=frozenset(flagged or (laps.last if laps else ())))
    is_learner = chain.strength > 0.5 or share(bool(move.pick) for move in ahead) > 0.9
    if not _has_right_formula(account, moves, ahead, is_learner):
        return None
    if not _keeps_what_it_writes(account, all_moves, stores):
        return None
    successors.check(account, chain, steps, laps)
    if account.is_closed or account.doubts:
        return None
    if chain.lag == 1 and (summed := [move for move in ahead if move.sums_rewards]):
        return account.puzzle("update", f"{account.sum_of(summed[-1].write)}, which fits no rule")
    next_values.identify(account, chain, errand)
    if account.is_closed:
        return None
    if chain.lag > 1:
        windows.check(account, chain, run.streams)
    else:
        _check_discount(account, ahead)
        endings.check(account, chain, steps, laps, run, errand)
    if chain.per_action and chain.lag == 1 and chain.strength > 0.5 and not errand.dye:
        behaviour.check(account, chain, run.coins)
    return None


def _has_right_formula(
    account: Account, moves: Sequence[Move], ahead: Sequence[Move], is_learner: bool
) -> bool:
    wrong = [move for move in ahead if not move.has_right_form]
    if wrong:
        is_plain = all(
            len({entry.row for entry in move.reached}) <= 1
            and len({t.weight > 0 for t in move.ahead}) == 1
            for move in wrong
        )
        is_paid = any(move.rest for move in wrong)  # or its reward may be in the next value
        named = (
            formula_fault(ahead, _FORMULA_FAULTS) if is_learner and is_plain and is_paid else None
        )
        if named:
            fault, alpha, gamma = named
            move = max(wrong, key=lambda m: (bool(m.write.old), bool(m.next_value)))
            reward = sum(term.value for term in move.rest)
            evidence = account.contrast(move, alpha, reward, gamma, move.next_value)
            account.observe(fault, move.write, evidence)
        elif is_learner and all(_has_wrong_old_value(move) for move in wrong) and len(wrong) > 30:
            shown = f"In its own run, {account.sum_of(wrong[-1].write)}."
            account.observe("wrong-old-value", wrong[-1].write, [shown])
        else:
            account.puzzle("update", f"{account.sum_of(wrong[-1].write)}, which fits no rule")
        return False
    last = [m for m in moves if not m.looks_ahead and m.is_complete and m.olds]
    last = [move for move in last if any(abs(term.weight) > 1e-6 for term in move.rest)]
    if wrong := [m for m in last if not m.has_right_form]:
        named = formula_fault(wrong, ENDING_FAULTS, "terminal") if len(wrong) == len(last) else None
        if named and is_learner:
            move = wrong[-1]
            reward = sum(term.value for term in move.rest)
            account.observe(named[0], move.write, account.contrast(move, named[1], reward, 0, 0))
        else:
            account.puzzle("terminal", f"{account.sum_of(wrong[-1].write)}, which fits no rule")
        return False
    gammas: defaultdict[int, list[Move]] = defaultdict(list)
    for move in ahead:
        gammas[move.entry.table].append(move)
    odd = [
        m for same in gammas.values() for m in same if not is_close(m.gamma, same[0].gamma, 1e-4)
    ]
    if odd and all(len(move.ahead) == 1 for move in odd) and follow(moves).lag == 1:
        account.puzzle("update", f"its discount varies, as where {account.sum_of(odd[0].write)}")
        return False
    account.findings.inferred |= {"alpha": round(ahead[0].alpha, 6)}
    if not is_close(ahead[0].alpha, ahead[-1].alpha):
        account.findings.note("alpha-schedule")
    return True


def _has_wrong_old_value(move: Move) -> bool:
    """Whether it has the right form, with another entry of its table in an old value's place."""
    terms = [term for term in move.write.terms if term.cells]
    alphas = [term.weight for term in move.rest if 0 < term.weight < 1]
    if len(alphas) != 1 or any(entry.table != move.entry.table for entry in move.reached):
        return False
    olds = [t for t in terms if any(is_close(t.weight, w) for w in (1, 1 - alphas[0], -alphas[0]))]
    nexts = [term for term in terms if term not in olds]
    is_weighed = is_close(sum(term.weight for term in olds), 1 - alphas[0])
    return is_weighed and len(nexts) == 1 and 0 < nexts[0].weight <= alphas[0]


def _keeps_what_it_writes(account: Account, moves: Sequence[Move], stores: Sequence[Move]) -> bool:
    track = account.track
    computed = [(m, sum(t.weight * t.value for t in m.write.terms)) for m in moves if m.looks_ahead]
    lost = [
        move for move, value in computed if abs(move.write.new - value) > 0.02 + 1e-5 * abs(value)
    ]
    if track.shares_rows:
        account.observe(
            "shared-rows", moves[-1].write, ["In its own run, every row was one object."]
        )
    elif len(lost) > 3 and track.is_integer:
        account.observe(
            "integer-table", lost[0].write, [f"In its own run, {account.sum_of(lost[0].write)}."]
        )
    elif len(lost) > 3:
        account.puzzle("update", f"{account.sum_of(lost[0].write)}, which is not that sum")
    if account.is_closed:
        return False
    latest: dict[int, float] = {}
    plain, changed = set(stores), []
    for move in moves:
        write = move.write
        if write.cell in latest and not is_close(
            latest[write.cell], write.new if move in plain else write.old, 1e-5
        ):
            changed.append(write)
        if move not in plain or write.cell in latest:
            latest[write.cell] = write.new
    if len(changed) > min(0.1 * len(moves), max(3, 0.5 * (len(moves) - len(latest)))):
        account.puzzle(
            "update", f"entry {account.label(changed[0].cell)} also changed between its updates"
        )
        return False
    return True


def _check_discount(account: Account, ahead: Sequence[Move]) -> None:
    gamma = ahead[0].gamma
    account.findings.inferred["gamma"] = round(gamma, 6)
    if not all(is_close(move.gamma, 1) for move in ahead):
        return
    used = {f for move in ahead[:50] for term in move.write.terms for f in term.factors}
    if idle := missing_discount(account, used):
        move = max(ahead, key=lambda move: bool(move.next_value))
        evidence = account.contrast(move, move.alpha, move.reward, idle[1], move.next_value)
        unused = f"`{idle[0]}` is {idle[1]:g}, and never multiplies the next value."
        account.observe(FAULTS["gamma-missing"], move.write, [*evidence, unused])
