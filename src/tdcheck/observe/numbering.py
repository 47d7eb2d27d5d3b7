"""Gives numbers to the entries of a track's tables, and to the parts of their keys."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import chain
from numbers import Number
from typing import Any

import numpy as np

from tdcheck.model.own_run import TableEntry
from tdcheck.observe.graph import Container, Key
from tdcheck.observe.loops import Lap
from tdcheck.observe.memory import NUMBERS

_PLAIN = NUMBERS | {str}
_WIDEST_ROW = 256
_JOINED = re.compile(r"(.+)[_,:;| ](-?\w+)\)?", re.DOTALL)  # a state and an action in one string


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
        return (self._numbers.setdefault((kind, key), len(self._numbers)),)


class Numbering:
    def __init__(self, *, is_one_table: bool) -> None:
        """A planner may make its table anew for each sweep."""
        self._is_one_table = is_one_table
        self._cells: dict[tuple[Container | None, Key], int] = {}
        self._rows: dict[Key, int] = {}
        self._is_transposed = self._is_joined = False
        self.laps: dict[Lap, int] = {}

    def lap(self, lap: Lap | None) -> int:
        return self.laps.setdefault(lap, len(self.laps)) if lap else -1

    def cell(self, container: Container, key: Key) -> int:
        owner = None if self._is_one_table else container
        return self._cells.setdefault((owner, key), len(self._cells))

    def orient(self, groups: Iterable[tuple[int, ...]]) -> None:
        """The part of the key that varies among the entries picked from is the column."""
        keys = [key for _, key in self._cells]
        pairs = [(keys[group[0]], keys[group[-1]]) for group in groups if len(group) > 1]
        self._is_transposed = bool(pairs) and all(len(a) > 1 and a[1:] == b[1:] for a, b in pairs)
        texts = [key[0] for key in keys if len(key) == 1 and isinstance(key[0], str)]
        self._is_joined = all(map(_JOINED.fullmatch, texts))

    def _split(self, key: Key) -> tuple[Key, Hashable]:
        text = key[0] if self._is_joined and len(key) == 1 else None
        if isinstance(text, str) and (joined := _JOINED.fullmatch(text)):
            return (joined[1],), joined[2]
        return (key[1:], key[0]) if self._is_transposed else (key[:-1], key[-1])

    def row(self, key: Key) -> int:
        return self._rows.setdefault(self._split(key)[0], len(self._rows))

    def entries(self, symbols: Symbols, before: dict[int, float]) -> list[TableEntry]:
        """With the rest of each row. `before` has the first values of the entries that changed."""
        present: dict[int, float] = {}
        rows: defaultdict[Container, set[Key]] = defaultdict(set)
        for container, key in self._cells:
            if container and not self._is_transposed:
                rows[container].add(key[:-1])
        for container, prefixes in rows.items():
            for key, value in _contents(container.live, prefixes):
                present[self.cell(container, key)] = container.unlogged.get(key, value)
        tables: dict[Container | None, int] = {}
        columns: dict[Hashable, int] = {}
        return [
            TableEntry(
                table=tables.setdefault(container, len(tables)),
                row=self.row(key),
                column=columns.setdefault(self._split(key)[1], len(columns)),
                key=symbols.of(key),
                label=_label(key),
                initial=before.get(cell, present.get(cell, float("nan"))),
            )
            for (container, key), cell in self._cells.items()
        ]


def _label(key: Key) -> str:
    text = ", ".join(map(_plain, key))
    return text if len(text) <= 48 else f"{text[:22]}…{text[-22:]}"


def _plain(part: Any) -> str:
    if isinstance(part, tuple):
        return f"({', '.join(map(_plain, part))})"
    return str(part) if type(part) in NUMBERS or isinstance(part, str) else type(part).__name__


def _contents(table: Any, prefixes: set[Key]) -> Iterator[tuple[Key, float]]:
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
