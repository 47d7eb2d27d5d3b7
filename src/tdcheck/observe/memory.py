"""Knows the program's objects by identity: a number's node, and a row's place in its container."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from functools import cache, partial
from numbers import Integral
from typing import Any

import numpy as np

from tdcheck.observe.graph import MAX_DEPTH, Block, Container, Key, Node, Operation, Read

FLOATS = frozenset({float, np.float64, np.float32, np.float16})
INTEGERS = frozenset({int, np.int64, np.int32, np.int16, np.int8, np.uint8})
NUMBERS = FLOATS | INTEGERS | {bool, np.bool_}
LARGEST_BLOCK = 4096
_REMEMBERED = 200_000
_MOST_FRAMES = 8
_MOST_AGENTS = 8  # a short list holds learners, each with a table of its own
_WIDEST_HELD_ROW = 16
_ALL = slice(None)
_INDEXERS = frozenset({"_LocIndexer", "_AtIndexer", "_iLocIndexer", "_iAtIndexer"})

Address = tuple[Container, Key]


def _array_keys(shape: tuple[int, ...], index: Any) -> list[Key]:
    grids = [np.broadcast_to(grid, shape)[index] for grid in np.indices(shape, sparse=True)]
    return list(zip(*(np.ravel(grid).tolist() for grid in grids), strict=True))


@cache
def _all_keys(shape: tuple[int, ...]) -> list[Key]:
    return _array_keys(shape, ...)


def _single(keys: Sequence[Any], *, flat: bool = False) -> list[Key]:
    """The tuple keys of an outermost dict of numbers are (state, action)."""
    return [key if flat and type(key) is tuple else (key,) for key in keys]


class Memory:
    def __init__(self) -> None:
        self.time = 0
        self.max_depth = MAX_DEPTH
        self.reads: list[Read | Block] = []
        # Each entry keeps its object alive, so that no other takes its id.
        self._nodes: dict[int, Node] = {}
        self._kept: dict[int, Node] = {}
        self._addresses: dict[int, tuple[Any, Container, Key]] = {}
        self._owners: dict[int, Any] = {}
        self._frames: dict[Key, list[Container]] = {}

    def node(self, number: Any) -> Node | None:
        return self._nodes.get(id(number)) or self._kept.get(id(number))

    def operand(self, value: Any, site: int) -> Any:
        """Its node, if it has one or is a small array; otherwise the value."""
        if type(value) in FLOATS:
            node = self._nodes.get(id(value)) or self._kept.get(id(value))
            return value if node is None else node if node.rivals is None else _chosen(node, site)
        if isinstance(value, np.ndarray):
            return self.block(value) or value
        return value

    def tag(self, node: Node) -> Any:
        """Gives the node's value, from now on known by it."""
        value = node.value
        if isinstance(value, np.ndarray):
            node.value = np.array(value)
            if node.depth < MAX_DEPTH and value.size <= LARGEST_BLOCK:
                self.derive(value, node)
        elif node.depth < self.max_depth:
            if len(self._nodes) > _REMEMBERED:
                self._nodes = dict(itertools.islice(self._nodes.items(), _REMEMBERED // 2, None))
            self._nodes[id(value)] = node
        return value

    def recent_depth(self) -> int:
        latest = itertools.islice(reversed(self._nodes.values()), 2000)
        return max((node.depth for node in latest), default=0)

    def roots(self) -> list[Any]:
        """The outermost containers that were subscripted."""
        return [holder for holder, _, key in self._addresses.values() if not key]

    def keep(self, node: Read) -> None:
        node.is_kept = True
        self._kept[id(node.value)] = node

    def derive(self, made: Any, origin: Node) -> None:
        container, key = self.address(made)
        if not key:
            self.time += 1
            container.origins.append((self.time, origin))

    def address(self, holder: Any) -> Address:
        if (known := self._addresses.get(id(holder))) is None:
            known = self._addresses[id(holder)] = holder, Container(holder), ()
        return known[1], known[2]

    def locate(self, holder: Any, index: Any, item: Any) -> Address | None:
        """The address of `holder[index]`, or None if it has none."""
        if isinstance(holder, np.ndarray):
            container, key = self.address(holder)
            parts = index if type(index) is tuple else (index,)
            while parts and type(parts[-1]) is slice and parts[-1] == _ALL:
                parts = parts[:-1]
            for part in parts:
                if type(part) not in INTEGERS and not _is_index(part):
                    return None
            if type(holder) is np.matrix and key:
                parts, shape = parts[1:], holder.shape[1:]
            else:
                shape = holder.shape
            return container, (*key, *map(operator.mod, map(int, parts), shape))
        if isinstance(holder, list):
            container, key = self.address(holder)
            return None if type(index) is slice else (container, (*key, int(index) % len(holder)))
        if isinstance(holder, dict):
            container, key = self.address(holder)
            is_pair = not key and type(index) is tuple and type(item) in NUMBERS
            return container, index if is_pair else (*key, index)
        return self._locate_in_pandas(holder, index)

    def _locate_in_pandas(self, holder: Any, index: Any) -> Address | None:
        kind = type(holder).__name__
        table = holder.obj if kind in _INDEXERS else holder
        parts = index if kind in _INDEXERS and type(index) is tuple else (index,)
        parts = tuple(itertools.takewhile(np.isscalar, parts))
        if kind.startswith("_i") and kind in _INDEXERS:
            parts = tuple(axis[part] for axis, part in zip(table.axes, parts, strict=False))
        if type(table).__name__ == "Series" and parts:
            container, key = self.address(table)
            return container, key + parts
        if kind not in _INDEXERS or not parts:
            return None
        return self._frame(table), parts

    def _frame(self, table: Any) -> Container:
        """A frame is replaced whenever it gains a row: one that starts as another is that one."""
        frames = self._frames.setdefault(tuple(table.columns), [])
        known = [each for each in frames if each.live is table]
        known = known or [each for each in reversed(frames) if _continues(table, each.live)]
        container = known[0] if known else Container(table)
        frames[:] = *(each for each in frames[-_MOST_FRAMES:] if each is not container), container
        container.live = table
        return container

    def settle(self, row: Any, address: Address) -> None:
        """A row keeps the container in which it was first met."""
        known = self._addresses.get(id(row))
        if known is None or (not known[2] and not known[1].depth and _is_flat(row)):
            if len(self._addresses) > _REMEMBERED:
                self._addresses = {k: a for k, a in self._addresses.items() if a[1].depth}
                self._addresses = {k: a for k, a in self._addresses.items() if not _is_view(a[0])}
            self._addresses[id(row)] = row, *address
            if known and known[1].stores and isinstance(row, np.ndarray):
                self._hand_over(known[1], row, address)
        elif known[1] is address[0] and known[2] != address[1]:
            self._addresses[id(row)] = row, *address

    def _hand_over(self, old: Container, row: np.ndarray[Any, Any], address: Address) -> None:
        """A row that was filled and then listed, as in a history of sweeps, holds what it did."""
        container, prefix = address
        self.time += 1
        for key in old.stores:
            entry = Read(row[key], old, key, self.time, None)  # type: ignore[index]
            container.stores.setdefault(prefix + key, []).append((self.time, entry))

    def settle_held(self, holder: Any, index: Any, owner: Any) -> None:
        """The rows that a container's objects hold under one name are one table."""
        if id(owner) in self._owners or not (address := self.locate(holder, index, owner)):
            return
        container, key = address
        self._owners[id(owner)] = owner
        if isinstance(holder, list) and len(key) == 1 and len(holder) <= _MOST_AGENTS:
            return
        for name, row in vars(owner).items():
            if isinstance(row, np.ndarray | list | dict) and _is_row_of_numbers(row):
                table = container.held.setdefault(name, Container({}))
                table.live[key] = row
                self.settle(row, (table, (key,)))

    def is_settled(self, rows: list[Any], index: int, row: Any) -> bool:
        """A short cut, for boards and mazes: whether `settle` would change nothing."""
        outer, known = self._addresses.get(id(rows)), self._addresses.get(id(row))
        return bool(outer and known and known[1] is outer[1] and known[2] == (*outer[2], index))

    def is_table(self, holder: Any) -> bool:
        known = self._addresses.get(id(holder))
        return (known[1] if known else self.address(holder)[0]).depth > 0

    def read(self, number: Any, address: Address) -> Any:
        """A new object for an entry's value, so that this one reading can be followed."""
        inner = self._nodes.get(id(number)) or self._kept.get(id(number))
        self.time += 1
        node = Read(number * 1.0, address[0], address[1], self.time, inner)
        self.reads.append(node)
        return self.tag(node)

    def gathered(self, array: np.ndarray[Any, Any], index: Any, part: Any) -> None:
        if part.size <= LARGEST_BLOCK and part.dtype.kind == "f":
            keys = partial(_array_keys, array.shape, index)
            self.time += 1
            block = Block(np.array(part), *self.address(array), keys, self.time)
            self.reads.append(block)
            self.derive(part, block)

    def scattered(self, array: np.ndarray[Any, Any], index: Any, part: Any) -> None:
        """A computed array was stored into all or part of another."""
        container, prefix = self.address(array)
        if not (self.address(part)[0].origins and (block := self.block(part))):
            if part.shape == array.shape and not prefix and self.address(part)[0].stores:
                container.copy_of = self.time, *self.address(part)  # as by `V[:] = new`
            return
        keys = _array_keys(array.shape, index)
        self.time += 1
        for key, source in zip(keys if len(keys) == part.size else (), block.keys(), strict=False):
            node = Operation(part[source], "part", [block], 0, {"index": source})
            container.stores.setdefault(prefix + key, []).append((self.time, node))

    def block(self, holder: Any) -> Block | None:
        """None unless it is a small collection of numbers."""
        inners: list[Node | None] = []
        if isinstance(holder, np.ndarray):
            if id(holder) not in self._addresses and _is_transposed(holder):
                self.derive(
                    holder, Operation(holder, "transpose", [self.operand(holder.base, 0)], 0)
                )
            container, prefix = self.address(holder)
            kinds = "fi" if container.depth else "f"
            if holder.size > LARGEST_BLOCK or holder.dtype.kind not in kinds or not holder.ndim:
                return None
            shape = holder.shape[1:] if type(holder) is np.matrix and prefix else holder.shape
            values: Any = np.array(holder)
            keys = partial(_all_keys, shape)
        elif (listed := _listed(holder)) is not None:
            container, prefix = self.address(holder)
            names, values = listed
            keys = partial(_single, names, flat=not prefix)
            inners = [*map(self.node, values)]
        else:
            return None
        self.time += 1
        block = Block(values, container, prefix, keys, self.time, inners)
        self.reads.append(block)
        return block


def _listed(holder: Any) -> tuple[Sequence[Any], list[Any]] | None:
    kind = type(holder).__name__
    if not isinstance(holder, list | tuple | dict) and kind not in ("dict_values", "Series"):
        return None
    if not 0 < len(holder) <= LARGEST_BLOCK:
        return None
    values = list(holder.values() if isinstance(holder, dict) else holder)
    if not NUMBERS.issuperset(map(type, values)):
        return None
    return list(holder.keys()) if hasattr(holder, "keys") else range(len(values)), values


def _continues(frame: Any, earlier: Any) -> bool:
    before = earlier.to_numpy()
    is_alike = np.array_equal(frame.to_numpy()[: len(before)], before)
    return bool(is_alike and (len(frame) > len(before) or before.any()))


def _is_index(part: Any) -> bool:
    return isinstance(part, Integral) or (
        type(part) is np.ndarray and part.dtype.kind in "iu" and not part.ndim
    )


def _is_flat(row: Any) -> bool:
    return not isinstance(row, np.ndarray) or row.ndim == 1


def _is_transposed(array: np.ndarray[Any, Any]) -> bool:
    base = array.base
    is_turned = isinstance(base, np.ndarray) and base.strides == array.strides[::-1]
    return is_turned and array.ndim > 1 and base.shape == array.shape[::-1]  # type: ignore[union-attr]


def _is_row_of_numbers(row: Any) -> bool:
    if not (_is_flat(row) and 1 < len(row) <= _WIDEST_HELD_ROW):
        return False
    return NUMBERS.issuperset(map(type, row.values() if isinstance(row, dict) else row))


def _is_view(holder: Any) -> bool:
    return isinstance(holder, np.ndarray) and holder.base is not None


def _chosen(node: Node, site: int) -> Node:
    """What beat all its rivals is their maximum, however the code found that out."""
    rivals = node.rivals or []
    values = [rival.value for rival in rivals]
    low, high = min(values), max(values)
    if len(rivals) < 2 or low < node.value < high:
        return node
    chosen = Operation(node.value, "max" if node.value >= high else "min", rivals[:], site)
    chosen.options = {"winner": node}
    return chosen
