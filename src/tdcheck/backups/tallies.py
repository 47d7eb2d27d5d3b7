"""A bandit that counts its wins under an `if` has a sum of rewards, split between two counts."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import permutations

from msgspec.structs import replace

from tdcheck.backups.errors import column
from tdcheck.model.backups import Backup, Ledger

_MOST_COUNTS = 8


def joined(ledgers: Sequence[Ledger]) -> Iterator[Ledger]:
    """Each count of wins, with a reward of 0 for the pulls that it left out."""
    counts = [
        e for e in ledgers if e.backups and all(b.is_total and b.reward == 1 for b in e.backups)
    ]
    for pulls, wins in permutations(counts[:_MOST_COUNTS], 2):
        for is_before in (False, True):
            if backups := _rewarded(pulls.backups, wins.backups, is_before=is_before):
                yield replace(wins, backups=backups)
                break


def _rewarded(pulls: Sequence[Backup], wins: Sequence[Backup], *, is_before: bool) -> list[Backup]:
    """Empty unless each win is next to a pull of its own, of the same arm."""
    serials = [pull.serial for pull in pulls]
    wins = [win for win in wins if win.serial < serials[-1]]
    won = {bisect_left(serials, win.serial) - (not is_before): win for win in wins}
    if not wins or len(won) < len(wins) or min(won) < 0:
        return []
    row, found = dict(wins[0].row), list[Backup]()
    for t, pull in enumerate(pulls[:-1]):
        arm = column(pull)
        if arm < 0 or len(pull.row) != len(row) or (t in won and column(won[t]) != arm):
            return []
        cell = {list(row)[arm]: 1.0}
        made = {"features": cell, "direction": cell, "row": dict(row), "reward": float(t in won)}
        found.append(replace(pull, place=0, **made))
        row[min(cell)] += t in won
    return found
