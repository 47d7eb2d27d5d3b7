"""Knows containers by identity, and numbers the entries that are read from them."""

from __future__ import annotations

import weakref
from functools import lru_cache
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdcheck.backups.tracing.expressions import (
    Expression,
    Holding,
    Key,
    is_worth_keeping,
    joined,
    learners,
)
from tdcheck.model.backups import Sparse

Array = NDArray[Any]
WIDEST_ROW = 256
_REMEMBERED = 100_000
_PANDAS = frozenset({"DataFrame", "Series"})


class Home:
    """Where a container lies in its holding, and what has been put into it."""

    __slots__ = ("contents", "holding", "nesting", "origin", "parent", "prefix", "sources")

    def __init__(self, holding: Holding, prefix: Key = (), parent: Any = None) -> None:
        self.holding, self.prefix, self.parent = holding, prefix, parent
        self.fill(None)

    def fill(self, origin: Expression | None) -> None:
        """All of it is now this."""
        self.origin, self.nesting = origin, 0
        self.contents: dict[int, Any] = {}  # an array keeps no objects; these overlay the origin
        self.sources = frozenset([self.holding])
        if origin is not None:
            self._take_in(origin)

    def store(self, position: int, operand: Any) -> None:
        self.contents = {**self.contents, position: operand}  # earlier readings keep the old one
        if isinstance(operand, Expression):
            self._take_in(operand)

    def _take_in(self, expression: Expression) -> None:
        self.sources = joined(self.sources, expression.sources)
        self.nesting = max(self.nesting, expression.nesting + 1)
        if not is_worth_keeping(expression):
            self.origin, self.contents, self.nesting = Expression("?", 0.0, ()), {}, 0
            self.origin.sources = learners(self.sources)
            self.sources = self.origin.sources | {self.holding}


class Entries(Expression):
    """`holder[index]` as it was read: one number, or an array."""

    __slots__ = ("contents", "holder", "holding", "index", "origin", "prefix")

    def __init__(self, value: Any, home: Home, holder: Any, index: Any) -> None:
        self.name, self.value, self.holder, self.index = "read", value, holder, index
        self.holding, self.prefix = home.holding, home.prefix
        self.origin, self.contents = home.origin, home.contents
        self.sources, self.nesting = home.sources, home.nesting

    def positions(self) -> Any:
        """In the array that owns the memory."""
        return positions(self.holder)[self.index]

    def cells(self) -> Any:
        holder, cell = self.holder, self.holding.cell
        if isinstance(holder, np.ndarray):
            return cell((*self.prefix, ...), root_of(holder).shape) + self.positions()
        if self.index is ...:
            return np.array([[cell((r, c)) for c in holder.columns] for r in holder.index])
        return cell(self._key(self.index))

    def _key(self, index: Any) -> Key:
        if type(index) is tuple:
            return self.prefix + index
        is_list = isinstance(self.holder, list)
        return (*self.prefix, int(index) % len(self.holder) if is_list else index)

    def row(self, position: int = 0) -> Sparse:
        """The present values of the entries whose keys differ from this in the last part."""
        holder, cell = self.holder, self.holding.cell
        if isinstance(holder, np.ndarray):
            root = root_of(holder)
            if self.holding.axis >= 0:
                return self._line(root, int(np.ravel(self.positions())[position]))
            width = root.size if root.shape[1:] == (1,) else root.shape[-1]  # as for a column
            start = int(np.ravel(self.positions())[position]) // width * width
            if width > WIDEST_ROW or not root.flags.c_contiguous:
                return {}
            first = cell((*self.prefix, ...), root.shape) + start
            return dict(enumerate(np.ravel(root)[start : start + width].tolist(), first))
        if is_pandas(holder) and holder.ndim == 2 and self.index is not ...:
            label = self.index[0]
            return {cell((label, c)): float(v) for c, v in holder.loc[label].items()}
        if type(self.index) is tuple and isinstance(holder, dict):
            seen = self.holding.rows.get(self.prefix + self.index[:-1], {})
            pairs: Any = ((key, holder.get(key, value)) for key, value in seen.items())
        elif len(holder) > WIDEST_ROW or self.index is ...:
            return {}
        else:
            pairs = enumerate(holder) if isinstance(holder, list) else holder.items()
        if isinstance(self.value, list):  # each arm's rewards, which stand for their sum
            pairs = ((key, sum(rewards)) for key, rewards in pairs)
        return {cell(self._key(k)): float(v) for k, v in pairs if isinstance(v, Real)}

    def _line(self, root: Array, position: int) -> Sparse:
        key: list[Any] = list(np.unravel_index(position, root.shape))
        key[self.holding.axis] = slice(None)
        cells = self.holding.cell((*self.prefix, ...), root.shape) + positions(root)[tuple(key)]
        return dict(zip(cells.tolist(), root[tuple(key)].tolist(), strict=True))

    def orient(self, cells: list[int]) -> None:
        """The actions of a state are these. In `Q[a, s]` they are not next to each other."""
        self.holding.is_oriented = True
        if not self.prefix:
            root, gaps = root_of(self.holder), {b - a for a, b in pairwise(cells)}
            for axis, length in enumerate(root.shape[:-1] if root.flags.c_contiguous else ()):
                gap = root.strides[axis] // root.itemsize
                if length == len(cells) and gaps == {gap} and gap > 1:
                    self.holding.axis = axis


def is_pandas(value: Any) -> bool:
    return type(value).__name__ in _PANDAS


def root_of(array: Array) -> Array:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


@lru_cache(maxsize=16)
def _counting(size: int) -> Array:
    return np.arange(size)


def positions(array: Array) -> Array:
    """For each element of a view, its place in the memory of its root."""
    root = root_of(array)
    numbers = _counting(root.size)
    if array is root and root.flags.c_contiguous:
        return numbers.reshape(root.shape)
    offset = array.__array_interface__["data"][0] - root.__array_interface__["data"][0]
    strides = [stride // array.itemsize * numbers.itemsize for stride in array.strides]
    start = offset // array.itemsize * numbers.itemsize
    return np.ndarray(array.shape, numbers.dtype, numbers, start, strides)


class Homes:
    def __init__(self) -> None:
        # Lists and dicts are kept alive, so that no other takes their id.
        self._kept: dict[int, tuple[Any, Home]] = {}
        self._weak: dict[int, tuple[Any, Home]] = {}

    def of(self, holder: Any) -> Home:
        if isinstance(holder, np.ndarray) and holder.base is not None:
            holder = root_of(holder)
        known = self._weak.get(id(holder)) or self._kept.get(id(holder))
        return known[1] if known else self.move(holder, Home(Holding()))

    def move(self, holder: Any, home: Home) -> Home:
        key = id(holder)
        if isinstance(holder, np.ndarray) or is_pandas(holder):
            self._weak[key] = weakref.ref(holder, lambda _: self._weak.pop(key, None)), home
            return home
        if len(self._kept) > _REMEMBERED:
            self._kept = {k: each for k, each in self._kept.items() if each[1].holding.learns}
        self._kept[key] = holder, home
        return home

    def settle(self, row: Any, holder: Any, index: Any) -> None:
        """A row keeps the holding in which it was first met."""
        if isinstance(row, np.ndarray) and row.base is not None:
            return
        home, parent = self.of(row), self.of(holder)
        if not (home.prefix or home.holding.learns or home.holding is parent.holding):
            within = holder if isinstance(row, list) else None  # an array is held weakly
            settled = self.move(row, Home(parent.holding, (*parent.prefix, index), within))
            if home.origin is not None and learners(home.sources):
                settled.fill(home.origin)
