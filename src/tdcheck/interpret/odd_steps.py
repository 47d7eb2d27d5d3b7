"""Tells in which kind of step a learner departs from the rule that fits all its others."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from tdcheck.interpret.account import Account
from tdcheck.interpret.moves import Move


def where(account: Account, moves: Sequence[Move], odd: Collection[Move]) -> str:
    """Empty unless a good part of its updates do follow the rule."""
    odd = set(odd)
    if len(odd) > 0.8 * len(moves):
        return ""
    kinds = ((len(kind), words) for words, kind in _kinds(account, moves, odd) if odd <= kind)
    size, words = min(kinds, default=(len(moves), ""))
    is_telling = size <= min(1.5 * len(odd), 0.9 * len(moves))
    return f"at {len(odd)} of {len(moves)} updates" + f", all {words}" * is_telling


def _kinds(
    account: Account, moves: Sequence[Move], odd: set[Move]
) -> Iterator[tuple[str, set[Move]]]:
    first, one = next((index, move) for index, move in enumerate(moves) if move in odd)
    line = account.track.places[one.write.place].line
    yield f"from update {first + 1} on", {*moves[first:]}
    yield f"at line {line}", {m for m in moves if m.write.place == one.write.place}
    yield (
        f"of {account.label(one.write.cell)}'s state",
        {m for m in moves if m.entry.row == one.entry.row},
    )
    yield "of one action", {m for m in moves if m.entry.column == one.entry.column}
    yield (
        f"where the reward is {one.reward:.4g}",
        {m for m in moves if abs(m.reward - one.reward) < 1e-6},
    )
    yield "at an episode's first step", {m for m in moves if m.write.turn == 1}
    yield "where it explores", {m for m in moves if m.write.old < max(m.row.values())}
    stays = {m for m in moves if m.reached and m.reached[0].row == m.entry.row}
    yield "where a step leaves the state as it was", stays
