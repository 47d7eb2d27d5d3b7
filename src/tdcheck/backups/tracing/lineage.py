"""Ties the program's numbers and arrays to the expressions that made them."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tdcheck.backups.tracing.attributes import Owner
from tdcheck.backups.tracing.expressions import Expression, is_worth_keeping, joined, learners
from tdcheck.backups.tracing.homes import Entries, Homes, is_pandas
from tdcheck.observe.memory import FLOATS, INTEGERS

_REMEMBERED = 200_000
_LONGEST_LIST = 4096
_SMALL = 256
_LARGEST_COPY = 50_000
_LABELLED = frozenset({"_LocIndexer", "_AtIndexer"})


class Whole(int):
    """A table may start as whole numbers. Unlike those, each of these has an identity."""


SCALARS = FLOATS | {Whole}


class Lineage:
    def __init__(self, *, is_bandit: bool) -> None:
        """A bandit's rewards are often whole numbers, so there those are followed too."""
        self.homes, self._is_bandit = Homes(), is_bandit
        self._in_arrays, self._kinds = (FLOATS | INTEGERS, "fi") if is_bandit else (FLOATS, "f")
        self._scalars = SCALARS | self._in_arrays
        self._nodes: dict[int, Expression] = {}  # each keeps its number alive

    def node(self, number: Any) -> Expression | None:
        return self._nodes.get(id(number))

    def tag(self, node: Expression) -> Any:
        if len(self._nodes) > _REMEMBERED:
            self._nodes = dict(itertools.islice(self._nodes.items(), _REMEMBERED // 2, None))
        self._nodes[id(node.value)] = node
        return node.value

    def operand(self, value: Any) -> Any:
        """Its expression if it has one, and otherwise itself."""
        if type(value) in self._scalars:
            return self._nodes.get(id(value), value)
        if isinstance(value, np.ndarray) and value.dtype.kind in self._kinds:
            copy = np.array(value) if value.size <= _LARGEST_COPY else value
            return Entries(copy, self.homes.of(value), value, ...)
        if is_pandas(value):
            home = self.homes.of(value)
            if home.origin is not None and not home.holding.learns:
                return home.origin
            if value.ndim == 2 and (numbers := _numbers(value)) is not None:
                return Entries(numbers, home, value, ...)
        return value

    def collection(self, value: Any) -> Any:
        """As `operand`, but a list of numbers is read too."""
        if not isinstance(value, list | tuple) or not 0 < len(value) <= _LONGEST_LIST:
            return self.operand(value)
        if all(isinstance(item, np.ndarray) and item.size == 1 for item in value):
            return Expression("stack", np.ravel(value).astype(float), [*map(self.operand, value)])
        if not all(isinstance(item, int | float | np.floating | np.integer) for item in value):
            return value
        home = self.homes.of(value)
        is_kept = isinstance(value, list) and (home.prefix or home.holding.has_floats)
        items = [self.read(value, i, item) for i, item in enumerate(value)] if is_kept else value
        operands = [self._nodes.get(id(item), item) for item in items]
        if isinstance(value, list) and not any(isinstance(o, Expression) for o in operands):
            operands = [Entries(item, home, value, i) for i, item in enumerate(value)]
        return Expression("stack", np.array(value, float), operands)

    def result(self, name: str, value: Any, operands: Sequence[Any], detail: Any = None) -> Any:
        """Gives the value, from now on known as the result of this operation."""
        if type(value) in FLOATS:
            return self.tag(Expression(name, value * 1.0, operands, detail))
        if type(value) is int or (self._is_bandit and type(value) in INTEGERS):
            node = Expression(name, Whole(value) if type(value) is int else value, operands, detail)
            return self.tag(node) if self._is_bandit or learners(node.sources) else value
        if isinstance(value, np.ndarray) and value.dtype.kind == "f":
            home = self.homes.of(value)
            if not home.holding.learns:
                is_part = value.base is not None and value.size != np.size(value.base)
                # The array itself would live for as long as its home, and so for ever.
                like = value.copy() if value.size <= _SMALL else np.broadcast_to(0.0, value.shape)
                home.fill(Expression("?" if is_part else name, like, operands, detail))
        elif is_pandas(value) and (numbers := _numbers(value)) is not None:
            self.homes.of(value).fill(Expression(name, numbers, operands, detail))
        return value

    def overwrite(self, array: Any, index: Any, value: Any) -> None:
        """For a store of several entries at once."""
        home, new = self.homes.of(array), self.operand(value)
        if home.holding.learns or not isinstance(new, Expression):
            return
        if learners(new.sources):
            is_all = array.base is None and np.shape(array[index]) == array.shape == np.shape(value)
            home.fill(new if is_all else Expression("?", 0.0, [new]))

    def locate(self, holder: Any, index: Any) -> tuple[Any, Any] | None:
        if isinstance(holder, np.ndarray | dict):
            return holder, index
        if isinstance(holder, list):
            return None if type(index) is slice else (holder, index)
        return (holder.obj, index) if type(holder).__name__ in _LABELLED else None

    def read(self, holder: Any, index: Any, item: Any) -> Any:
        """A new object for an entry's value, so that this one reading can be followed."""
        kind = type(item)
        if isinstance(holder, np.ndarray):
            if kind in self._in_arrays and kind is not int:
                return self.tag(Entries(item, self.homes.of(holder), holder, index))
            if kind is np.ndarray and item.dtype.kind == "f" and not _is_view(item, holder):
                gathered = Entries(item.copy(), self.homes.of(holder), holder, index)
                self.homes.of(item).fill(gathered)
            return item
        if kind is str or kind is tuple or (located := self.locate(holder, index)) is None:
            return item
        home = self.homes.of(located[0])
        if kind in self._scalars or (kind is int and (not item or home.holding.has_floats)):
            read = Entries(Whole(item) if isinstance(item, int) else item * 1, home, *located)
            if type(index) is tuple:
                home.holding.rows.setdefault(home.prefix + index[:-1], {})[index] = item
            inner = None if home.holding.learns else self._nodes.get(id(item))
            if inner and is_worth_keeping(inner):
                read.origin = inner
                read.sources, read.nesting = joined(read.sources, inner.sources), inner.nesting + 1
            return self.tag(read)
        if isinstance(item, list | dict | np.ndarray):
            if type(index) is not Owner:
                self.homes.settle(item, located[0], index)
        elif is_pandas(item) and item.ndim == 1 and (numbers := _numbers(item)) is not None:
            cells = [Entries(v, home, located[0], (item.name, c)) for c, v in item.items()]
            self.homes.of(item).fill(Expression("stack", numbers, cells))
        return item


def _is_view(part: Any, array: Any) -> bool:
    return part.base is not None and np.may_share_memory(part, array)


def _numbers(frame: Any) -> Any:
    try:
        return np.array(frame, float)
    except (TypeError, ValueError):
        return None
