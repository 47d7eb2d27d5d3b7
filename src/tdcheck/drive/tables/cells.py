"""Reads anything that may be a table as cells: flat keys with a number each."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from tdcheck.drive.labels import Key, atoms
from tdcheck.load import MissingImport

Cells = dict[Key, float]
MAX_STATES = 20_000
MAX_CELLS = 400_000
_NUMBERS = (float, int, np.floating, np.integer)
_SEQUENCES = (list, tuple)


class NotATable(Exception):
    pass


def as_array(value: Any) -> Any:
    """The ndarray behind an array, matrix or tensor, or None."""
    if type(value) is not np.ndarray:
        if type(value).__name__ == "Tensor":
            value = value.detach().cpu().numpy()
        elif not isinstance(value, np.ndarray):
            return None
        value = np.asarray(value)
    limit = MAX_CELLS if value.ndim > 1 else MAX_STATES
    is_numeric = value.dtype.kind in "fiu" and value.itemsize <= 8
    return value if is_numeric and 0 < value.size <= limit else None


def is_frame(value: object) -> bool:
    return type(value).__name__ in ("DataFrame", "Series")


def read_cells(table: Any, only: Iterable[Any] | None = None) -> Cells:
    """`only` limits a long list or dict to some of its outermost keys."""
    cells: Cells = {}
    if only is None:
        _add(table, (), cells)
    else:
        for key in only:
            _add(table[key], atoms(key), cells)
    if () in cells or len(cells) > MAX_CELLS:
        raise NotATable
    return cells


def _add(value: Any, prefix: Key, cells: Cells) -> None:
    if len(prefix) > 8:
        raise NotATable
    items: Iterable[tuple[Any, Any]]
    if isinstance(value, dict):
        items = dict.items(value)
    elif isinstance(value, _SEQUENCES):
        items = enumerate(value)
    elif isinstance(value, _NUMBERS):
        cells[prefix] = float(value)
        return
    elif (array := as_array(value)) is not None:
        indexes = itertools.product(*zip(prefix), *map(range, array.shape))
        cells.update(zip(indexes, array.astype(float, copy=False).ravel().tolist(), strict=True))
        return
    elif is_frame(value):
        rows = value.to_numpy().tolist()
        if value.ndim == 2:
            columns = list(value.columns)
            rows = [dict(zip(columns, row, strict=True)) for row in rows]
        items = zip(value.index, rows, strict=True)
    elif value is None:
        return
    else:
        raise NotATable
    for key, item in items:
        full = (*prefix, key) if type(key) is int else prefix + atoms(key)
        if type(item) is float:
            cells[full] = item
        else:
            _add(item, full, cells)


def default_cells(table: Any) -> Cells | None:
    """What a defaultdict gives for a missing key; empty if it has no default, None if random."""
    if not isinstance(table, defaultdict) or table.default_factory is None:
        return {}
    samples: list[Cells] = [{}, {}]
    for cells in samples:
        try:
            value = table.default_factory()
            while isinstance(value, defaultdict) and value.default_factory and not value:
                value = value.default_factory()
        except (Exception, MissingImport):  # the code will meet this itself, if it matters
            return {}
        _add(value, (), cells)
    return samples[0] if samples[0] == samples[1] else None


def shares_rows(table: Any) -> bool:
    """Whether three rows or more are all one object."""
    rows = [*table.values()] if isinstance(table, dict) else table
    is_nested = isinstance(rows, list) and len(rows) > 2 and hasattr(rows[0], "__setitem__")
    return is_nested and all(row is rows[0] for row in rows)


def precision(table: Any) -> float:
    """The machine epsilon of a table's entries."""
    if is_frame(table):
        table = table.to_numpy()
    if isinstance(table, dict | list | tuple):
        entries = table.values() if isinstance(table, dict) else table
        return max(map(precision, itertools.islice(entries, 8)), default=2.0**-52)
    dtype = getattr(table if (array := as_array(table)) is None else array, "dtype", None)
    is_float = isinstance(dtype, np.dtype) and dtype.kind == "f"
    return max(float(np.finfo(dtype).eps), 2.0**-52) if is_float else 2.0**-52
