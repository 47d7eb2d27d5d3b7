"""Gives numbers to the entries of a track's tables, and to the parts of their keys."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import chain
from numbers import Number
from typing import Any

import numpy as np

from tdcheck.model.own_run import TableEntry
from tdcheck.observe.graph import Container, Key
from tdcheck.observe.loops import Lap
from tdcheck.observe.memory import NUMBERS
from tdcheck.observe.rows import Cell, Seat

_PLAIN = NUMBERS | {str}
_WIDEST_ROW = 256


class Symbols:
    """Equal keys get equal symbols, however they are nested."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}

    def of(self, key: Any) -> tuple[int, ...]:
        if type(key) in _PLAIN:
            return (self._numbers.setdefault((None, key), len(self._numbers)),)
        if isinstance(key, tuple):
            return tuple(chain.from_iterable(map(self.of, key)))
        # An object's own `__eq__` may refuse any other kind of thing.
        kind: object = None if isinstance(key, Number | str | np.generic) else type(key)
        try:
            return (self._numbers.setdefault((kind, key), len(self._numbers)),)
        except (TypeError, AttributeError):  # or the parts of another
            return (self._numbers.setdefault((kind, id(key)), len(self._numbers)),)


class Numbering:
    def __init__(self, *, is_one_table: bool) -> None:
        """A planner may make its table anew for each sweep."""
        self.is_one_table = is_one_table
        self.cells: dict[Cell, int] = {}
        self.seats: dict[Cell, Seat] = {}  # where keys do not give the rows
        self._rows: dict[Hashable, int] = {}
        self.laps: dict[Lap, int] = {}

    def lap(self, lap: Lap | None) -> int:
        return self.laps.setdefault(lap, len(self.laps)) if lap else -1

    def address(self, container: Container | None, key: Key) -> Cell:
        return None if self.is_one_table else container, key

    def cell(self, container: Container | None, key: Key) -> int:
        return self.cells.setdefault(self.address(container, key), len(self.cells))

    def _seat(self, cell: Cell) -> tuple[Container | None, Hashable, Hashable]:
        table, key = cell
        if not self.seats:
            return table, key[:-1], key[-1]
        if seat := self.seats.get(cell):
            return seat.table, seat.row, seat.column
        # What was never compared has a row to itself.
        return next(iter(self.seats.values())).table and table, cell, None

    def row(self, container: Container | None, key: Key) -> int:
        name = self._seat(self.address(container, key))[1] if self.seats else key[:-1]
        return self._rows.setdefault(name, len(self._rows))

    def entries(self, symbols: Symbols, before: dict[int, float]) -> list[TableEntry]:
        """With the rest of each row. `before` has the first values of the entries that changed."""
        present = {self.cell(*cell): value for cell, value in list(self._whole_rows())}
        tables: dict[Container | None, int] = {}
        columns: dict[Hashable, int] = {}
        return [
            TableEntry(
                table=tables.setdefault(table, len(tables)),
                row=self._rows.setdefault(row, len(self._rows)),
                column=columns.setdefault(column, len(columns)),
                key=symbols.of(cell[1]),
                label=label(cell[1]),
                initial=before.get(number, present.get(number, float("nan"))),
            )
            for cell, number in self.cells.items()
            for table, row, column in [self._seat(cell)]
        ]

    def _whole_rows(self) -> Iterator[tuple[Cell, float]]:
        if self.seats:
            yield from ((cell, seat.value) for cell, seat in self.seats.items())
            return
        rows: defaultdict[Container, set[Key]] = defaultdict(set)
        for container, key in self.cells:
            if container:
                rows[container].add(key[:-1])
        for container, prefixes in rows.items():
            for key, value in contents(container.live, prefixes):
                yield (container, key), container.unlogged.get(key, value)


def label(key: Key) -> str:
    text = ", ".join(map(_plain, key))
    return text if len(text) <= 48 else f"{text[:22]}…{text[-22:]}"


def _plain(part: Any) -> str:
    if isinstance(part, tuple):
        return f"({', '.join(map(_plain, part))})"
    return str(part) if type(part) in NUMBERS or isinstance(part, str) else type(part).__name__


def contents(table: Any, prefixes: set[Key]) -> Iterator[tuple[Key, float]]:
    if isinstance(table, dict) and type(next(iter(table.values()), None)) in NUMBERS:
        for key, value in table.items():
            if type(key) is tuple and key[:-1] in prefixes and type(value) in NUMBERS:
                yield key, float(value)
        return
    for prefix in sorted(prefixes - {()}, key=hash):
        row = row_of(table, prefix)
        if hasattr(row, "__len__") and len(row) <= _WIDEST_ROW:
            pairs = row.items() if hasattr(row, "items") else enumerate(row)
            yield from (((*prefix, k), float(v)) for k, v in pairs if type(v) in NUMBERS)


def row_of(table: Any, prefix: Key) -> Any:
    try:
        for part in prefix:
            if isinstance(table, dict):
                table = dict.get(table, part)
            else:
                table = table.loc[part] if hasattr(table, "loc") else table[part]
                table = np.ravel(table) if type(table) is np.matrix else table
    except (LookupError, TypeError):
        return None
    return table
