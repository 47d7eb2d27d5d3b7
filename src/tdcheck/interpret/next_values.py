"""Which next value a learner bootstraps from, and so which algorithm it is."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from tdcheck.algorithms import n_step, one_step
from tdcheck.checks.learner import LearningAlgorithm
from tdcheck.checks.statistics import CONVINCING, Tally
from tdcheck.interpret import expectations
from tdcheck.interpret.account import Account
from tdcheck.interpret.chain import StepChain
from tdcheck.interpret.choices import greedy_tally
from tdcheck.interpret.moves import Move, share
from tdcheck.interpret.naming import name_next_value
from tdcheck.model.own_run import Coin

_LONGER = {
    one_step.TD0: n_step.N_STEP_TD,
    one_step.SARSA: n_step.N_STEP_SARSA,
    one_step.Q_LEARNING: n_step.N_STEP_Q,
}
_FAULTS = {f.id: f for a in (one_step.Q_LEARNING, one_step.DOUBLE_Q) for f in a.faults}
_TELLING = 8  # steps on which the candidates differ
_SETTLED = 3  # visits to a state for each of its actions


def identify(account: Account, chain: StepChain, coins: Sequence[Coin]) -> None:
    ahead = [move for move in chain.moves if move.looks_ahead]
    if chain.is_paired and not _may_be_two_players(account, chain):
        found = _double(account, chain)
    elif any(len(move.ahead) > 1 for move in ahead):
        found = one_step.EXPECTED_SARSA
        expectations.check(account, chain, ahead, coins)
    elif share(len(move.reached) == 1 or bool(move.pick) for move in ahead) < 1:
        return account.puzzle("update", f"{account.sum_of(ahead[-1].write)}, which fits no rule")
    elif any(move.pick for move in ahead) and _may_always_pick(chain, ahead):
        found = _picked(account, chain, ahead)
    else:
        found = _single(account, chain, ahead)
    if chain.lag > 1 and found not in _LONGER:
        return account.miss("update", "it looks several steps ahead in a way that has no rule here")
    account.algorithm = (_LONGER[found] if chain.lag > 1 else found).name
    return None


def _may_be_two_players(account: Account, chain: StepChain) -> bool:
    """They too have two tables along one chain, but they take turns and each reads its own."""
    reads_own = all(e.table == move.entry.table for move in chain.moves for e in move.reached)
    take_turns = share(m.entry.table != after.entry.table for m, after in chain.pairs) > 0.9
    return reads_own and take_turns and account.claim != one_step.DOUBLE_Q.name


def _may_always_pick(chain: StepChain, ahead: Sequence[Move]) -> bool:
    """A running maximum leaves no trace over one legal action, or over entries not yet made."""
    columns: defaultdict[int, set[int]] = defaultdict(set)
    for entry in (each for move in chain.moves for each in (move.entry, *move.reached)):
        columns[entry.row].add(entry.column)
    plain = [
        move
        for move in ahead
        if not (move.ahead[0].pick or any(map(math.isnan, move.next_row.values())))
        if len(columns[move.reached[0].row]) > 1
    ]
    # Nor over whole zeros, before they are known to be a table.
    are_best = all(move.next_value >= max(move.next_row.values()) for move in plain)
    return not plain or (are_best and sum(map(_is_clear, ahead)) > 20 * _TELLING)


def _picked(account: Account, chain: StepChain, ahead: Sequence[Move]) -> LearningAlgorithm:
    picks = {m.pick for m in ahead if _is_clear(m)}
    # A row may gain its entries as its actions are first played.
    first = {move.write.cell: move for move in reversed(chain.moves)}
    left_out = [
        m
        for m, after in chain.pairs
        if after.entry.column not in _columns(m) and first[after.write.cell] is not after
    ]
    best, worst = greedy_tally(chain, max), greedy_tally(chain, min)
    if not picks and any(move.pick == "min" for move in ahead):
        _doubt(account, is_borne_out=False)
    elif len(picks) > 1:
        if not _take_turns(chain):
            account.miss("update", "it takes now the largest next value and now the smallest")
    elif picks == {"min"} and best.above(0.6) > CONVINCING:
        name_next_value(account, chain, [one_step.MIN_FOR_MAX], ahead[-1])
    elif picks == {"min"} and worst.rate < 0.5:
        account.miss("update", "it takes the smallest next value, which is right only for costs")
    elif len(left_out) > max(3, 0.02 * len(chain.pairs)):
        shown = f"{account.sum_of(left_out[-1].write)}, which leaves out the action played next"
        # Exploring may try actions that some states do not allow. No state allows this one.
        if {move.entry.column for move in chain.moves} - {c for m in ahead for c in _columns(m)}:
            fault = _FAULTS["max-omits-action"]
            account.observe(fault, left_out[-1].write, [f"In its own run, {shown}."])
        else:
            account.puzzle("update", shown, "plays actions that it leaves out of its maximum")
    elif _spans_states(ahead):
        shown = f"{account.sum_of(ahead[-1].write)}, over the rows of several states"
        # An action in two parts is chosen from several rows too, and is then their best.
        if share(move.next_value == after.write.old for move, after in chain.pairs[-300:]) < 0.4:
            account.observe("max-over-states", ahead[-1].write, [f"In its own run, {shown}."])
        else:
            account.puzzle("update", shown)
    return one_step.Q_LEARNING


def _take_turns(chain: StepChain) -> bool:
    """Two players share the table: each acts by the end of a row that the other expects."""
    clear = [(m, after) for m, after in chain.pairs if _is_clear(m)]
    turns = [m.pick != after.pick for m, after in clear if _is_clear(after)]
    obeyed = share(m.next_value == after.write.old for m, after in clear)
    return len(turns) >= _TELLING and all(turns) and obeyed > 0.5


def _is_clear(move: Move) -> bool:
    """Whether it picked among values that differ."""
    return bool(move.pick) and len(set(move.ahead[0].values)) > 1


def _spans_states(ahead: Sequence[Move]) -> bool:
    """Whether it chooses its actions within one row, and yet takes the best of several."""
    is_wide = share(len({entry.row for entry in move.reached}) > 1 for move in ahead) > 0.9
    is_whole = all(len(move.reached) >= 2 * len(move.row) for move in ahead)
    return is_wide and is_whole and share(m.write.looked == (m.entry.row,) for m in ahead) > 0.05


def _columns(move: Move) -> set[int]:
    return {entry.column for entry in move.reached}


def check_unplayable(account: Account, chain: StepChain, ahead: Sequence[Move]) -> None:
    """Greedy or random, it would soon play an untried action that is the best, if it could."""
    plays: defaultdict[tuple[int, int], Counter[int]] = defaultdict(Counter)
    tried, passed_over = 0, []
    linked = {move for move, _ in chain.pairs}
    for move, after in pairwise(chain.moves):
        plays[move.entry.table, move.entry.row][move.entry.column] += 1
        played = plays[after.entry.table, after.entry.row]
        if move in linked and move.pick and played.total() >= _SETTLED * len(move.reached):
            top = max(move.next_row[column] for column in played)
            is_entry = move.ahead[0].value in move.ahead[0].values
            if is_entry and move.next_value > top + 1e-3 * (1 + abs(top)):
                tried += after.entry.column not in played
                passed_over += [move] * (after.entry.column in played)
    width = max(len(move.reached) for move in ahead)
    evidence = Tally(tried, tried + len(passed_over)).below(0.7 / width)
    if evidence > CONVINCING:
        shown = f"In its own run, {account.sum_of(passed_over[-1].write)}."
        never = f"Such a best action, never played, was passed over {len(passed_over)} times."
        account.observe("max-over-unplayed", passed_over[-1].write, [shown, never])
    elif len(passed_over) > 3 * width * (1 + tried):
        account.suspect("longer")


def _single(account: Account, chain: StepChain, ahead: Sequence[Move]) -> LearningAlgorithm:
    pairs = chain.pairs
    if not chain.per_action:
        if chain.strength < 0.5:
            account.puzzle("update", "the entries that it reads are not those that it writes next")
        return one_step.SARSA if account.claim == one_step.SARSA.name else one_step.TD0
    played = {(m.entry.row, m.entry.column) for m in chain.moves}
    misses = [(m, after) for m, after in pairs if after.entry.column not in _columns(m)]
    # A loop that goes on from where the last one was cut off chooses anew.
    if share(m.write.lap == after.write.lap for m, after in pairs) > 0.5:
        misses = [(m, after) for m, after in misses if m.write.lap == after.write.lap]
    # In a grid of state values, the way to a terminal cell would look like a miss.
    if (
        share((m.reached[0].row, m.reached[0].column) not in played for m, _ in misses) > 0.9
        and len(misses) < len(pairs) / 2
    ):
        misses = []

    def is_best(move: Move) -> bool:
        """Of its row, or of the actions that the state is seen to allow."""
        row, column = move.reached[0].row, move.reached[0].column
        rivals = [
            v for c, v in move.next_row.items() if (row, c) in played or (row, column) not in played
        ]
        return move.ahead[0].pick == "max" or not any(
            value > move.next_value + 1e-12 for value in rivals
        )

    lesser = [move for move in ahead if not is_best(move)]
    is_on_policy = _is_by_chance(chain, misses)
    if is_on_policy and len(pairs) >= _TELLING and chain.strength > 0.5:
        if len({after.entry.column for _, after in pairs}) < 2:
            account.miss("update", "it played only one action", "dyed")
        account.findings.settle("on-policy")
        return one_step.TD0 if account.claim == one_step.TD0.name else one_step.SARSA
    telling = [move for move in ahead if len(set(move.next_row.values())) > 1]
    if len(telling) < 5 * _TELLING:
        _doubt(account, is_borne_out=len(telling) >= _TELLING and not lesser)
    elif all(move.entry.column == move.reached[0].column for move in ahead):
        name_next_value(account, chain, [one_step.NEXT_ACTION_STALE], ahead[-1])
    elif len(lesser) > 2 and all(map(_reads_the_best_action_before, ahead)):
        shown = f"In its own run, {account.sum_of(lesser[-1].write)},"
        best = "whose action is the best of the state that it was leaving."
        account.observe(_FAULTS["argmax-at-same-state"], lesser[-1].write, [shown, best])
    elif len(lesser) > 2:
        better = [m for m, after in misses if m.next_row[after.entry.column] > m.next_value]
        worse = [m for m, after in misses if m.next_row[after.entry.column] < m.next_value]
        cut_off = sum(
            link is False and not chain.is_dead_end(m)
            for m, link in zip(chain.moves, chain.links, strict=True)
        )
        if not better or not worse:
            name_next_value(
                account,
                chain,
                [one_step.MIN_FOR_MAX] * (greedy_tally(chain, max).rate > 0.6),
                lesser[-1],
            )
        elif (
            chain.strength > 0.5  # planned updates are followed by no action
            and min(len(better), len(worse)) > 2
            and len(misses) > max(0.05 * len(pairs), cut_off)
        ):
            shown = f"In its own run, {account.sum_of(better[-1].write)}."
            other = (
                f"It then played another action, as it did at {len(misses)} of {len(pairs)} steps."
            )
            account.observe(one_step.NEXT_ACTION_REDRAWN, better[-1].write, [shown, other])
        else:
            account.miss("update", "it does not always play the action that it reads", "longer")
        return one_step.SARSA
    return one_step.Q_LEARNING


def _doubt(account: Account, *, is_borne_out: bool) -> None:
    """A few telling steps will do, if they are all that the program takes."""
    if not (is_borne_out and account.track.is_whole):
        account.miss("update", "its values stayed too alike to tell the rules apart", "dyed")


def _is_by_chance(chain: StepChain, misses: Sequence[tuple[Move, Move]]) -> bool:
    """A new episode may happen to start in the state where the last one was cut off."""
    breaks = [index for index, link in enumerate(chain.links[:-1]) if not link]
    starts = Counter(chain.moves[index + 1].entry.row for index in breaks)
    strays = [after for _, after in misses if after.entry.row not in starts]
    cut_off = [chain.moves[i] for i in breaks if chain.moves[i].reached]
    likely = sum(starts[move.reached[0].row] for move in cut_off) / max(len(breaks), 1)
    # With few starts, such an episode never shows as a break.
    hidden = 0.3 * len(cut_off) * (len(starts) < 4)
    return len(strays) < 2 and len(misses) <= 2 + 3 * likely + hidden + 0.01 * len(chain.pairs)


def _reads_the_best_action_before(move: Move) -> bool:
    return move.row.get(move.reached[0].column) == max(move.row.values())


def _double(account: Account, chain: StepChain) -> LearningAlgorithm:
    def is_right(move: Move) -> bool:
        own = move.next_rows.get(move.entry.table, {})
        column = move.reached[0].column
        best = max((v for c, v in own.items() if (move.reached[0].row, c) in played), default=0.0)
        is_best = not own.get(column, best) < best - 1e-12
        return len(move.reached) == 1 and move.reached[0].table != move.entry.table and is_best

    played = {(move.entry.row, move.entry.column) for move in chain.moves}
    ahead = [move for move, _ in chain.pairs]
    telling = [m for m in ahead if all(len(set(row.values())) > 1 for row in m.next_rows.values())]
    if all(len(move.rows) < 2 for move in ahead):
        seen = "no state had a row in both its tables, as if they shared them"
        account.puzzle(
            "update", seen, "has two tables that share their rows, as a shallow copy's do"
        )
    elif len(telling) < 5 * _TELLING:
        _doubt(account, is_borne_out=len(telling) >= _TELLING and all(map(is_right, ahead)))
    elif len(wrong := [move for move in ahead if not is_right(move)]) > 2:
        name_next_value(account, chain, one_step.DOUBLE_Q.faults[:4], wrong[-1])
    return one_step.DOUBLE_Q
