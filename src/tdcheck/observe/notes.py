"""What is noted beside the stores: lists as they grow, tests of small numbers, whole arrays."""

from __future__ import annotations

import sys
from collections import defaultdict, deque
from enum import Enum
from typing import Any

import numpy as np

from tdcheck.load.placeholders import is_loaded_code, is_placeholder
from tdcheck.observe.graph import Block, Node, Operation, Read
from tdcheck.observe.journal import (
    LEAST,
    Built,
    Item,
    Product,
    Products,
    Test,
    frozen,
    new_log,
    parts_of,
)
from tdcheck.observe.memory import LARGEST_BLOCK, NUMBERS, Memory

_MOST_FIELDS = 12


class Notes:
    def __init__(self, memory: Memory, most_items: int) -> None:
        self._memory, self._most_items = memory, most_items
        self.appended: defaultdict[int, list[Item]] = defaultdict(list)
        self.scaled: list[Block] = []
        self.tests: list[Test] = []
        self.products: dict[int, Products] = {}
        self.tables: dict[int, Built] = {}
        self._lists: dict[int, tuple[Any, int]] = {}  # each with the site of its latest append
        self.starts: set[int] = set()  # the sites that make a list of one item
        self._grown_at = 0

    def started(self, holder: list[Any], site: int) -> list[Any]:
        """`actions = [first]` is all of an episode that ends at once, unless nothing follows it."""
        self.starts.add(site)
        items = self.appended[site]
        if items and items[-1].time > self._grown_at:
            items.pop()
        if len(holder) == 1:
            self._note(site, holder, holder[0])
        return holder

    def append(self, site: int, holder: Any, item: Any) -> None:
        if not isinstance(holder, list | deque | set):
            return
        if type(holder) is list and len(holder) == 1:
            self.built(holder, site)
        self._note(site, holder, item)
        self._grown_at = self._memory.time

    def _note(self, site: int, holder: Any, item: Any) -> None:
        items = self.appended[site]
        _, before = self._lists.get(id(holder), (None, None))
        if before is not None and (others := self.appended[before]) is not items:
            # Lines that append to one list make one stream.
            others[:] = sorted([*others, *items], key=lambda each: each.time)
            self.appended |= {at: others for at, each in self.appended.items() if each is items}
            items = others
        if len(items) < self._most_items:
            self._lists[id(holder)] = holder, site
            # A list may have got its first item unseen, as from a comprehension.
            is_started = len(holder) == 2 and (before is None or items[-1].position > 0)
            added = [next(iter(holder)), item] if is_started else [item]
            for position, each in enumerate(added, len(holder) - len(added)):
                self._memory.time += 1
                parts = parts_of(each)
                fields = filter(None, map(_fields, parts))
                items.append(Item(self._memory.time, position, (*map(frozen, parts), *fields)))

    def built(self, holder: Any, site: int) -> Any:
        """A list or dict that a line makes anew may be the next sweep's table."""
        old = self.tables.get(site)
        if old or (holder and type(next(iter(_values(holder)))) in NUMBERS):
            self._memory.time += 1
            latest = *(old.latest[-1:] if old else ()), (holder, self._memory.time)
            self.tables[site] = Built(
                old.log if old else new_log(0), latest, old.made + 1 if old else 1
            )
        return holder

    def test(self, one: Any, two: Any) -> None:
        if type(one) not in NUMBERS or type(two) not in NUMBERS or (one > 0.1 and two > 0.1):
            return
        node = self._memory.node
        for bound, other in ((one, two), (two, one)):
            is_small = LEAST < bound <= 0.1 or (0 <= bound <= LEAST and _is_computed(node(other)))
            if is_small and type(node(bound)) is not Operation:
                self._tested(bound, is_met=bool(other < bound))

    def matched(self, array: Any, bound: float, *, is_met: bool) -> None:
        """Two arrays were compared whole. That is no test of values if they are policies."""
        is_real = isinstance(array, np.ndarray) and array.dtype.kind == "f" and (array % 1).any()
        if is_real and (array.ndim < 2 or not np.allclose(array.sum(axis=-1), 1)):
            self._tested(bound, is_met=is_met)

    def _tested(self, bound: float, *, is_met: bool) -> None:
        frame = sys._getframe(2)
        while frame.f_back and not is_loaded_code(frame):
            frame = frame.f_back
        line = frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_qualname
        self.tests.append(Test(self._memory.time, bound, is_met, line))

    def scale(self, row: Node, factor: Any) -> None:
        """The position of the row's best value was multiplied."""
        if isinstance(row, Block) and type(factor) is float and 0 < factor <= 1:
            self.scaled.append(row)

    def computed(self, node: Operation) -> Any:
        value = self._memory.tag(node)
        if isinstance(value, np.ndarray) and 2 < value.size <= LARGEST_BLOCK:
            product = Product(node, self._memory.address(value)[0], self._memory.time)
            old = self.products.get(node.site) or Products(new_log(0), product, deque(maxlen=2), 0)
            old.latest.append(product)
            self.products[node.site] = Products(old.log, old.first, old.latest, old.made + 1)
        return value


def _values(holder: Any) -> Any:
    return holder.values() if isinstance(holder, dict) else holder


def _is_computed(node: Node | None) -> bool:
    """At once, or in a scratch entry."""
    if isinstance(node, Read):
        return bool(node.inner or node.container.stores.get(node.key, [(0, None)])[-1][1])
    return isinstance(node, Operation)


def _fields(value: Any, depth: int = 2) -> tuple[Any, ...]:
    """The numbers in a state that is an object, as they are now."""
    if not depth or not hasattr(value, "__dict__") or isinstance(value, Enum | type):
        return ()
    if is_placeholder(value) or len(vars(value)) > _MOST_FIELDS:
        return ()
    return tuple(_fields(each, depth - 1) or frozen(each) for each in vars(value).values())
