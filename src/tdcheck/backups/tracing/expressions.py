"""How each number and array was computed, and from which containers."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

Key = tuple[Hashable, ...]
_MOST_SOURCES = 64
# Of containers that a value passed through. A trace passes through no end of them.
_MOST_NESTING, _MOST_IDLE_NESTING = 40, 12


class Holding:
    """An outermost array, list, dict or frame. Any may turn out to hold the weights."""

    __slots__ = (
        "_count",
        "_keys",
        "_starts",
        "axis",
        "has_floats",
        "is_oriented",
        "learns",
        "rows",
    )

    def __init__(self, *, learns: bool = False) -> None:
        self.learns, self.has_floats = learns, False
        self.axis = -1  # of an array: the one along which its actions lie
        self.is_oriented = False  # the first actions that were compared have settled that
        self.rows: dict[Key, dict[Hashable, float]] = {}  # of a dict keyed by pairs, as last read
        self._starts: dict[Key, int] = {}
        self._keys: list[tuple[int, Key, tuple[int, ...]]] = []
        self._count = 0

    def cell(self, key: Key, shape: tuple[int, ...] = ()) -> int:
        """The number of an entry, or of the first of an array's."""
        if (start := self._starts.get(key)) is None:
            start = self._starts[key] = self._count
            self._keys.append((start, key, shape))
            self._count += math.prod(shape)
        return start

    def key(self, cell: int) -> Key:
        start, key, shape = self._keys[bisect_right(self._keys, cell, key=lambda each: each[0]) - 1]
        return (*key[:-1], *map(int, np.unravel_index(cell - start, shape))) if shape else key


EXPONENTIAL = Holding(learns=True)  # among the sources of whatever went through `exp`
Sources = frozenset[Holding]


def joined(one: Sources, other: Sources) -> Sources:
    if one is other or other <= one:
        return one
    both = one | other
    return both if len(both) <= _MOST_SOURCES else learners(both)


def learners(sources: Sources) -> Sources:
    return frozenset(each for each in sources if each.learns)


class Expression:
    """An operand is an expression or a plain value. The operation "?" cannot be followed."""

    __slots__ = ("detail", "name", "nesting", "operands", "sources", "value")

    sources: Sources
    nesting: int

    def __init__(self, name: str, value: Any, operands: Sequence[Any], detail: Any = None) -> None:
        self.name, self.value, self.detail = name, value, detail
        sources, nesting = None, 0
        for operand in operands:
            if isinstance(operand, Expression):
                sources = operand.sources if sources is None else joined(sources, operand.sources)
                if operand.nesting > nesting:
                    nesting = operand.nesting
        self.sources, self.nesting = sources or frozenset(), nesting
        self.operands = () if name == "?" else operands


def is_worth_keeping(expression: Expression) -> bool:
    nesting = expression.nesting
    return nesting < _MOST_IDLE_NESTING or (
        nesting < _MOST_NESTING and bool(learners(expression.sources))
    )


def depends(operand: Any, weights: Holding) -> bool:
    return isinstance(operand, Expression) and weights in operand.sources


def value_of(operand: Any) -> Any:
    return operand.value if isinstance(operand, Expression) else operand
