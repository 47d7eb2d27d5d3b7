"""Follows the episodes through the writes: each leads to the state that is written next."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from tdcheck.interpret.moves import Move, share
from tdcheck.model.own_run import TableEntry

State = tuple[int, int]
_LONGEST_LAG = 32


@dataclass(frozen=True, eq=False)
class StepChain:
    moves: Sequence[Move]
    per_action: bool  # a state has a row; otherwise, or if the layout is flat, one entry
    lag: int  # from a move to the one that writes the state that it reached
    ends: frozenset[int] = frozenset()  # moves that are known to end episodes, even if they link

    def state(self, entry: TableEntry) -> State:
        return entry.row, -1 if self.per_action else entry.column

    def states_reached(self, move: Move) -> frozenset[State]:
        return move.rows_reached if self.per_action else move.cells_reached

    def following(self, index: int) -> Move | None:
        return self.moves[index + self.lag] if 0 <= index + self.lag < len(self.moves) else None

    @cached_property
    def links(self) -> list[bool | None]:
        """Whether each move leads on. None where it looked at no next state, or is the last."""
        return [
            self.state(following.entry) in self.states_reached(move)
            if move.reached and (following := self.following(index))
            else None
            for index, move in enumerate(self.moves)
        ]

    @cached_property
    def strength(self) -> float:
        """The share of moves that lead on, among those that reach a state with a value."""
        links = ((i, link) for i, link in enumerate(self.links) if i not in self.ends)
        return share(
            link
            for i, link in links
            if link or (link is False and not self.is_dead_end(self.moves[i]))
        )

    @cached_property
    def pairs(self) -> list[tuple[Move, Move]]:
        """Each move that leads on, with the one that follows."""
        linked = (i for i, link in enumerate(self.links) if link and self.moves[i].looks_ahead)
        return [(self.moves[i], self.moves[i + self.lag]) for i in linked if i not in self.ends]

    @cached_property
    def live(self) -> Counter[State]:
        return Counter(self.state(move.entry) for move in self.moves)

    @cached_property
    def is_paired(self) -> bool:
        """Whether two tables take turns along it."""
        crossings = share(move.entry.table != after.entry.table for move, after in self.pairs)
        is_two = len({move.entry.table for move in self.moves}) == 2
        return self.per_action and is_two and crossings > 0.1 and self.strength > 0.5

    def is_dead_end(self, move: Move) -> bool:
        """Whether it reached a state that nothing is ever learned about."""
        return bool(move.reached) and self.live.keys().isdisjoint(self.states_reached(move))


def follow(moves: Sequence[Move]) -> StepChain:
    """Tables that learn side by side each have a chain of their own; a pair may share one."""
    per_action = _has_rows(moves)
    orders = [sorted(moves, key=lambda move: move.entry.table)]
    if len({move.entry.table for move in moves}) > 1:
        orders.append(list(moves))
    best = StepChain(orders[0], per_action, 1)
    for lag in (1, -1, *range(2, _LONGEST_LAG + 1)):
        for order in orders:
            if best.strength < 0.97 and _sampled(order, per_action, lag) > best.strength:
                other = StepChain(order, per_action, lag)
                best = other if other.strength > max(best.strength + 0.03, 0.5) else best
    return best


def one_by_one(chain: StepChain) -> StepChain:
    """Players who take turns at one table each have a thread of moves. Lays those end to end."""
    threads: list[list[Move]] = []
    waiting: defaultdict[State, list[list[Move]]] = defaultdict(
        list
    )  # by the state that each has reached
    for move in chain.moves:
        if there := waiting[chain.state(move.entry)]:
            thread = there.pop(0)
        else:
            threads.append(thread := [])
        thread.append(move)
        if move.looks_ahead:
            waiting[chain.state(move.reached[0])].append(thread)
    return StepChain([move for thread in threads for move in thread], chain.per_action, 1)


def by_lag(moves: Sequence[Move]) -> dict[int, list[Move]]:
    """One function may fill many tables, each with its own n."""
    tables: defaultdict[int, list[Move]] = defaultdict(list)
    for move in moves:
        tables[move.entry.table].append(move)
    if len(tables) < 3 or any(e.table != m.entry.table for m in moves for e in m.reached):
        return {0: list(moves)}
    groups: defaultdict[int, list[Move]] = defaultdict(list)
    for own in tables.values():
        if (chain := follow(own)).strength > 0.5:
            groups[chain.lag] += own
    return groups if len(groups) > 1 else {0: list(moves)}


def _sampled(moves: Sequence[Move], per_action: bool, lag: int) -> float:
    return StepChain(moves[:300], per_action, lag).strength + 0.05


def _has_rows(moves: Sequence[Move]) -> bool:
    if len({entry.row for move in moves for entry in (move.entry, *move.reached)}) < 2:
        return False
    if wide := [move for move in moves if len(move.reached) > 1]:
        return share(len({entry.row for entry in move.reached}) == 1 for move in wide) > 0.95
    # One entry is read, so only the choice of an action shows the rows.
    recent = [(*a.write.looked, *b.write.looked) for a, b in pairwise(moves)]
    chosen = share(move.entry.row in rows for move, rows in zip(moves[1:], recent, strict=True))
    chosen += share(m.reached[0].row in m.write.looked for m in moves if m.reached) > 0.9
    elsewhere = share(len(set(rows)) > 4 for rows in recent)
    by_row, by_entry = (StepChain(moves[:500], rows, 1).strength for rows in (True, False))
    return (chosen > 0.01 and elsewhere < 0.5) or by_row > max(0.5, by_entry + 0.1)


def without_set_up(moves: Sequence[Move]) -> tuple[list[Move], list[Move]]:
    """Parts the updates from plain stores that only give entries their first values."""
    computing = {move.write.place for move in moves if move.olds or move.ahead}
    updates: list[Move] = []
    stores: list[Move] = []
    for move, after in zip(moves, [*moves[1:], None], strict=True):
        is_reached = bool(updates) and move.entry.row in (e.row for e in updates[-1].reached)
        is_alone = after is None or after.entry.row != move.entry.row
        is_last_step = is_reached and is_alone and not math.isnan(move.write.old)
        is_last_step &= math.isfinite(move.write.new)
        is_update = move.write.place in computing or (is_last_step and not _follows(stores, move))
        (updates if is_update else stores).append(move)
    return updates, stores


def _follows(stores: Sequence[Move], move: Move) -> bool:
    """Whether it is the end of a row that is being filled in."""
    return bool(stores) and stores[-1].entry.row == move.entry.row


def uncapped(chain: StepChain, breaks: Sequence[int], ends: Sequence[int]) -> list[int]:
    """The breaks that do not come at the greatest length of an episode."""
    bounds = sorted({-1, *breaks, *ends})
    lengths = {end: end - start for start, end in pairwise(bounds)}
    cap = Counter(lengths[i] for i in breaks).most_common(1)[0][0] if breaks else 0
    is_limit = (
        share(length > cap and length % cap != 0 for length in lengths.values()) < 0.2
        if cap > 1
        else False
    )
    # An episode may happen to start where the last was cut off, and so hide that break.
    return [i for i in breaks if not (is_limit and (lengths[i] % cap == 0 or lengths[i] > cap))]
