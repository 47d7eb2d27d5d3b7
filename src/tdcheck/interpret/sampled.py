"""A learner that bootstraps from sampled steps: its formula, its chain and its next value."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from tdcheck.interpret import behaviour, endings, formula, next_values, rewards, successors, windows
from tdcheck.interpret.account import Account
from tdcheck.interpret.chain import StepChain, follow, one_by_one, without_set_up
from tdcheck.interpret.laps import read_laps
from tdcheck.interpret.moves import Move, is_close, share
from tdcheck.interpret.naming import FAULTS, missing_discount
from tdcheck.interpret.steps import find_steps
from tdcheck.model.own_run import ROUNDING, Coin, Errand, OwnRun, Track

_FEWEST = 10


def is_sampled(moves: Sequence[Move], track: Track) -> bool:
    """With a step size of 1 and one entry read, a learner looks like any recurrence."""
    is_revisiting = len({move.write.cell for move in moves}) < len(moves) / 2
    is_discounted = share(move.has_right_form and 0 < move.gamma < 1 for move in moves) > 0.5
    is_paid = share(any(0 < t.weight < 1 for t in m.rest) and m.looks_ahead for m in moves) > 0.5
    return is_plainly_learning(moves) or (
        is_revisiting and (is_discounted or (is_paid and bool(read_laps(follow(moves), track))))
    )


def is_plainly_learning(moves: Sequence[Move]) -> bool:
    """Whether it is worth a report even if nothing explains it."""
    ahead = [
        move for move in moves if move.looks_ahead and (move.rest or (move.olds and move.alpha))
    ]
    is_mixing = (
        share(
            0 < abs(move.keep - 1) < 1
            or move.takes_best
            or len(move.olds) > 1
            or formula.has_wrong_old_value(move)
            for move in ahead
        )
        > 0.5
    )
    is_revisiting = len({move.write.cell for move in moves}) < len(moves)
    return is_mixing and (is_revisiting or any(move.olds for move in ahead))


def interpret(account: Account, all_moves: Sequence[Move], run: OwnRun, errand: Errand) -> None:
    moves, stores = without_set_up(all_moves)
    ahead = [move for move in moves if move.looks_ahead and move.is_telling]
    ahead = ahead or [move for move in moves if formula.has_wrong_old_value(move)]
    account.algorithm = account.claim
    if _stores_first_rewards(account, all_moves, moves):
        return None
    ahead = ahead or [move for move in moves if move.weight_ahead > 1e-6 and move.is_complete]
    if len(ahead) < _FEWEST:
        return account.miss("update", f"it made only {len(ahead)} telling updates", "longer")
    if len({move.write.cell for move in moves}) < 3:
        return account.miss("update", "it updated no more than two entries", "longer")
    if not all(math.isfinite(move.write.new) for move in moves):
        return account.puzzle("update", "its table came to hold NaN or infinity", "diverges")
    chain = follow(moves)
    laps = read_laps(chain, account.track)
    steps = find_steps(chain, run.streams, laps.within if laps else ())
    if chain.lag > 1 and windows.are_single_steps(account, chain, run.streams):
        chain = one_by_one(chain)
    flagged = (
        [i for i, answer in enumerate(steps.answers) if answer in steps.endings] if steps else []
    )
    chain = replace(chain, ends=frozenset(flagged or (laps.last if laps else ())))
    formula.check(account, chain, ahead)
    if account.is_closed:
        return None
    if not _keeps_what_it_writes(account, all_moves, stores):
        return None
    if _has_a_table_for_each_episode(chain):
        account.findings.warn("forgets", "starts every episode with a new table")
        return account.puzzle("update", "no table was kept from one episode to the next")
    # The states of another table may be known by other keys.
    if not chain.is_paired and any(e.table != m.entry.table for m in ahead for e in m.reached):
        return account.miss("update", "it bootstraps from another table than the one it writes")
    successors.check(account, chain, steps, laps)
    if account.is_closed or account.doubts:
        return None
    if chain.lag == 1 and (summed := [move for move in ahead if move.sums_rewards]):
        return account.puzzle("update", f"{account.sum_of(summed[-1].write)}, which fits no rule")
    next_values.identify(account, chain, run.coins)
    if chain.lag > 1 and not account.is_puzzling:
        of_next_value = account.findings.faults
        windows.check(account, chain, run.streams)
        for fault in of_next_value * account.is_puzzling:  # only its rewards bear the lag out
            account.findings.withdraw(fault.id)
    if account.is_closed:
        return None
    if chain.lag <= 1:
        _check_discount(account, ahead, run.coins)
        endings.check(account, chain, steps, laps, run, errand)
        rewards.check(account, chain, steps, laps, run.streams)
    # Updates that are replayed say nothing of what was played.
    if chain.per_action and chain.lag == 1 and chain.strength > 0.8:
        picks = {move.pick for move in ahead} - {""}
        # Where episodes end unseen, an action may be played and yet never be written.
        may_skip = "terminal" in account.doubts and False in chain.links
        if picks == {"max"} and not (errand.dye or account.is_closed or may_skip):
            next_values.check_unplayable(account, chain, ahead)
        behaviour.check(account, chain, run.coins, is_dyed=bool(errand.dye))
    return None


def _stores_first_rewards(account: Account, moves: Sequence[Move], updates: Sequence[Move]) -> bool:
    """Whether a new entry gets its step's reward, in place of an update and not before one."""
    firsts = [i for i, m in enumerate(moves[:-2]) if math.isnan(m.write.old) and not m.ahead]
    firsts = [i for i in firsts if len(moves[i].write.terms) == 1]
    later = {move.write.cell: move for move in reversed(updates) if move.olds and move.is_telling}
    pairs = [(moves[i], later[moves[i].write.cell]) for i in firsts if moves[i].write.cell in later]
    is_reward = share(is_close(first.write.new, then.reward) for first, then in pairs) > 0.9
    at_once = share(
        moves[i].write.cell in (m.write.cell for m in moves[i + 1 : i + 3]) for i in firsts
    )
    turns = Counter((move.write.lap, move.write.turn) for move in moves)
    is_alone = share(turns[m.write.lap, m.write.turn] == 1 for m, _ in pairs) > 0.9
    loops = {account.track.laps[m.write.lap].loop for pair in pairs for m in pair}
    paid = [first for first, _ in pairs if first.write.new]
    is_so = len(paid) >= _FEWEST and is_reward and is_alone and len(loops) == 1 and at_once < 0.5
    if is_so:
        shown = f"In its own run, at its first update {account.sum_of(paid[-1].write)}."
        account.observe(FAULTS["first-update-reward-only"], paid[-1].write, [shown])
    return is_so


def _keeps_what_it_writes(account: Account, moves: Sequence[Move], stores: Sequence[Move]) -> bool:
    track = account.track
    computed = [(m, sum(t.weight * t.value for t in m.write.terms)) for m in moves if m.looks_ahead]
    lost = [
        move
        for move, value in computed
        if abs(move.write.new - value) > ROUNDING + 1e-5 * abs(value)
    ]
    if track.shares_rows:
        account.observe(
            "shared-rows", moves[-1].write, ["In its own run, every row was one object."]
        )
    elif len(lost) > 3 and all(move.write.new % 1 == 0 for move in moves):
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
        if all(write.old == track.entries[write.cell].initial for write in changed):
            account.findings.warn("forgets")
        seen = f"entry {account.label(changed[0].cell)} also changed between its updates"
        account.puzzle(
            "update", seen, "changes its table outside its updates, as through a row's view"
        )
        return False
    return True


def _has_a_table_for_each_episode(chain: StepChain) -> bool:
    """A copy that carries the values on starts from many numbers, and a new table from few."""
    tables = {move.entry.table for move in chain.moves}
    ended = Counter(chain.moves[index].entry.table for index in chain.ends)
    is_single = len(tables) > _FEWEST and share(ended[table] == 1 for table in tables) > 0.8
    firsts = {move.write.cell: move.olds[0].value for move in reversed(chain.moves) if move.olds}
    return is_single and len(set(firsts.values())) < 3


def _check_discount(account: Account, ahead: Sequence[Move], coins: Sequence[Coin]) -> None:
    gamma = ahead[0].gamma
    account.findings.inferred["gamma"] = round(gamma, 6)
    if not all(is_close(move.gamma, 1) for move in ahead):
        return
    used = {f for move in ahead[:50] for term in move.write.terms for f in term.factors}
    idle = missing_discount(account, used)
    if idle and any(idle[0] in coin.place.source for coin in coins):
        account.puzzle("update", f"it tosses a coin with `{idle[0]}`, in place of discounting")
    elif idle:
        move = max(ahead, key=lambda move: bool(move.next_value))
        evidence = account.contrast(move, move.alpha, move.reward, idle[1], move.next_value)
        unused = f"`{idle[0]}` is {idle[1]:g}, and never multiplies the next value."
        account.observe(FAULTS["gamma-missing"], move.write, [*evidence, unused])
