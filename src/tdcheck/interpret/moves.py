"""Each write as a move: keep·old + the next values' weights·their values + a reward's share."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

from tdcheck.model.own_run import TableEntry, Term, Track, Write

Row = dict[int, float]  # by column
_WEIGHT = attrgetter("weight")


def is_close(one: float, other: float, tolerance: float = 1e-6) -> bool:
    return math.isclose(one, other, rel_tol=tolerance, abs_tol=1e-3 * tolerance)


def share(hits: Iterable[bool]) -> float:
    """0 of nothing."""
    listed = list(hits)
    return sum(listed) / max(len(listed), 1)


@dataclass(eq=False)
class Move:
    write: Write
    entry: TableEntry
    olds: tuple[Term, ...]
    ahead: tuple[Term, ...]  # the other estimates
    rest: tuple[Term, ...]
    reached: tuple[TableEntry, ...]  # the entries in `ahead`
    # As they were just before the write, by table: the row written, and the row reached.
    rows: dict[int, Row]
    next_rows: dict[int, Row]
    is_complete: bool  # False where a literal stood in for an entry that did not exist yet

    def __post_init__(self) -> None:
        """Every check reads these, of every move."""
        self.keep: float = sum(map(_WEIGHT, self.olds))
        self.alpha = 1 - self.keep
        self.weight_ahead: float = sum(map(_WEIGHT, self.ahead))
        self.looks_ahead = any(map(_WEIGHT, self.ahead))
        self.gamma = self.weight_ahead / self.alpha if self.alpha else math.nan
        # Whether its reward and discount can be solved for. A step size may decay to nothing.
        self.is_telling = self.is_complete and abs(self.alpha) > 1e-6

    @cached_property
    def next_value(self) -> float:
        """0 where it looks at none."""
        if len(self.ahead) == 1 and self.weight_ahead:  # exactly, as it is compared with its row
            return self.ahead[0].value
        total = sum(term.weight * term.value for term in self.ahead)
        return total / self.weight_ahead if self.weight_ahead else 0.0

    @cached_property
    def reward(self) -> float:
        total = sum(term.weight * term.value for term in self.rest)
        return total / self.alpha if self.alpha else math.nan

    @cached_property
    def rows_reached(self) -> frozenset[tuple[int, int]]:
        return frozenset({(entry.row, -1) for entry in self.reached})

    @cached_property
    def cells_reached(self) -> frozenset[tuple[int, int]]:
        return frozenset({(entry.row, entry.column) for entry in self.reached})

    @property
    def pick(self) -> str:
        return self.ahead[0].pick if len(self.ahead) == 1 and len(self.reached) > 1 else ""

    @property
    def takes_best(self) -> bool:
        """By a pick, or by looking up the entry that it has just found to be its row's largest."""
        if len(self.reached) != 1 or self.reached[0].row not in self.write.looked:
            return bool(self.pick)
        return len(self.next_row) > 1 and self.next_value >= max(self.next_row.values())

    @property
    def row(self) -> Row:
        return self.rows[self.entry.table]

    @property
    def next_row(self) -> Row:
        return self.next_rows[self.reached[0].table]

    @cached_property
    def sums_rewards(self) -> bool:
        """Whether it weighs its rewards, and then the next value, by α, αγ, αγ² and so on."""
        weights = sorted((term.weight for term in self.rest), reverse=True)
        weights += [self.weight_ahead] * self.looks_ahead
        if len(self.rest) < 2 or not 0 < weights[1] < weights[0]:
            return False
        return all(
            is_close(w, self.alpha * (weights[1] / weights[0]) ** k) for k, w in enumerate(weights)
        )

    @cached_property
    def has_right_form(self) -> bool:
        """One step size weighs the reward, the next value and the old one."""
        weights = [abs(term.weight) for term in self.rest]
        fitting = [is_close(w, self.alpha, 1e-4) or w == 1 for w in weights]
        return (
            0 < self.alpha <= 1 + 1e-9
            and -1e-9 <= self.gamma <= 1 + 1e-6
            and (any(fitting) or not self.rest)
            and (
                self.sums_rewards
                or all(
                    fits or not term.value for fits, term in zip(fitting, self.rest, strict=True)
                )
            )
            and all(term.weight >= 0 and not term.options for term in self.ahead)
            and not any(term.obscure for term in self.rest)
        )


def read_moves(track: Track) -> list[Move]:
    writes, entries = track.writes, track.entries
    old_paths = _paths_to_old_value(writes)
    old_count = {w.place: 0 for w in writes}
    for write in writes:
        count = sum(term.path in old_paths for term in write.terms if term.cells)
        old_count[write.place] = max(old_count[write.place], count)
    rows: defaultdict[int, dict[int, Row]] = defaultdict(dict)
    for entry in entries:
        rows[entry.row].setdefault(entry.table, {})[entry.column] = entry.initial
    partners = _partners(track)

    def snapshot(row: int, table: int) -> dict[int, Row]:
        return {each: rows[row][each].copy() for each in partners[table] if each in rows[row]}

    moves = []
    for write in writes:
        entry = entries[write.cell]
        olds = tuple(t for t in write.terms if t.path in old_paths and _may_be_old(t, write))
        taken = {*map(id, olds)}
        others = [term for term in write.terms if id(term) not in taken]
        ahead = tuple(term for term in others if term.is_estimate)
        for term in (*olds, *ahead):
            for cell, value in zip(term.cells, term.values, strict=True):
                if math.isnan(rows[(seen := entries[cell]).row][seen.table][seen.column]):
                    rows[seen.row][seen.table][seen.column] = value
        # One line may store what several formulas gave, and only a new entry has a stand-in.
        was_there = abs(write.old) > 0 and (len(write.terms) == 1 or bool(olds))
        reached = tuple(entries[cell] for cell in dict.fromkeys(_cells(ahead)))
        moves.append(
            Move(
                write,
                entry,
                olds,
                ahead,
                tuple(term for term in others if not term.is_estimate),
                reached,
                snapshot(entry.row, entry.table),
                snapshot(reached[0].row, reached[0].table) if reached else {},
                is_complete=len(olds) >= old_count[write.place] or was_there,
            )
        )
        rows[entry.row][entry.table][entry.column] = write.new
    return moves


def _partners(track: Track) -> dict[int, list[int]]:
    """Each table, with those that it reads or is read by. Many runs may each have their own."""
    entries = track.entries
    tables = {entry.table for entry in entries}
    partners = {table: {*tables} if len(tables) == 2 else {table} for table in tables}
    for write in track.writes:
        own = entries[write.cell].table
        for other in {entries[cell].table for cell in _cells(write.terms)}:
            partners[own].add(other)
            partners[other].add(own)
    return {table: sorted(others) for table, others in partners.items()}


def _cells(terms: Iterable[Term]) -> Iterator[int]:
    return (cell for term in terms for cell in term.cells)


def _may_be_old(term: Term, write: Write) -> bool:
    return bool(term.cells) or math.isnan(write.old) or term.value == write.old


def _paths_to_old_value(writes: Sequence[Write]) -> set[int]:
    """A step may lead back to its own entry, so the old value is the term that always is it."""
    own: set[int] = set()
    other: set[int] = set()
    for write in writes:
        for term in write.terms:
            if term.is_estimate:
                (own if term.cells == (write.cell,) and not term.pick else other).add(term.path)
    return own - other
