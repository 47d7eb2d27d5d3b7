"""The actions of an own run, beside the rows that they were chosen from. No ε is known here."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import pairwise

from tdcheck.checks.statistics import CONVINCING, SUSPICIOUS, Tally
from tdcheck.interpret.account import Account
from tdcheck.interpret.chain import StepChain
from tdcheck.interpret.moves import Move, Row

_CLEAR_STEPS = 300


@lru_cache(maxsize=1)
def _decisions(chain: StepChain) -> list[tuple[Move, Row]]:
    """Only actions that a state is seen to allow, in rows that the last update left alone."""
    allowed: defaultdict[int, set[int]] = defaultdict(set)
    for move in chain.moves:
        allowed[move.entry.row].add(move.entry.column)
    decisions = []
    for before, move in pairwise(chain.moves):
        tables = move.rows.values() if chain.is_paired else [move.row]
        row = {c: sum(t.get(c, 0.0) for t in tables) for c in allowed[move.entry.row]}
        if before.entry.row != move.entry.row and not math.isnan(sum(row.values())):
            decisions.append((move, row))
    return decisions


def greedy_tally(chain: StepChain, best: Callable[[Iterable[float]], float]) -> Tally:
    """Among the steps at which one action was clearly the best."""
    clear = [
        row[move.entry.column] == best(row.values())
        for move, row in _decisions(chain)
        if len(row) > 1 and list(row.values()).count(best(row.values())) == 1
    ]
    return Tally(sum(clear), len(clear))


def check(account: Account, chain: StepChain) -> None:
    picks = {move.pick for move in chain.moves}
    best, worst = greedy_tally(chain, max), greedy_tally(chain, min)
    if picks - {""} == {"max"} and worst.above(0.65) > CONVINCING:
        return account.puzzle(
            "exploration", f"it played its worst action at {worst} of its choices"
        )
    if "min" in picks or worst.rate > max(0.65, best.rate):
        return None
    # Now and then a row changes between a choice and its update.
    if best.trials - best.hits > max(2, 0.01 * best.trials):
        account.findings.settle("exploration")
        _check_every_action(account, chain)
    elif (
        best.hits == best.trials
        and sum(len(set(m.row.values())) > 1 for m in chain.moves) > _CLEAR_STEPS
    ):
        message = "never played anything but its best action in its own run"
        account.findings.warn("other-exploration", message)
    return None


def _check_every_action(account: Account, chain: StepChain) -> None:
    """However it explores, an action is as worth trying as any that is no better."""
    explored = [(m, row) for m, row in _decisions(chain) if row[m.entry.column] < max(row.values())]
    columns = {column for _, row in explored for column in row}
    for column in columns - {move.entry.column for move, _ in explored}:
        chances = sum(
            row[move.entry.column] <= row[column] < max(row.values())
            for move, row in explored
            if column in row
        )
        evidence = Tally(0, chances).below(0.5 / len(columns))
        if evidence > CONVINCING:
            entry = next(m.entry for m in chain.moves if m.entry.column == column)
            shown = f"In its own run it explored {len(explored)} times, and never with the action"
            write = explored[-1][0].write
            account.observe("action-never-explored", write, [f"{shown} of entry [{entry.label}]."])
        elif evidence > SUSPICIOUS:
            account.suspect("longer")
