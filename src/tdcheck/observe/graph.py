"""Where each number came from: a graph that grows as the program computes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

Key = tuple[Hashable, ...]
MAX_DEPTH = 400  # a longer chain is a running total or a schedule, not an update


class Container:
    """An outermost array, list or dict. Any of them may turn out to be a value table."""

    __slots__ = (
        "copy_of",
        "counts",
        "depth",
        "held",
        "live",
        "origins",
        "site",
        "stores",
        "unlogged",
    )

    def __init__(self, live: Any) -> None:
        self.live = live
        self.counts: set[Hashable] = set()  # last parts of keys under which it counts visits
        self.held: dict[str, Container] = {}  # by attribute, the rows that its objects hold
        self.depth = 0  # the length of its keys, once it is known to hold estimates
        # An array too large to be a block, the time at which it was copied, and its address.
        self.copy_of: tuple[int, Container, Key] | None = None
        self.site = -1  # of the latest store to it
        # An array keeps no objects, so what went into it is kept here, with the time.
        self.stores: dict[Key, list[tuple[int, Node | None]]] = {}
        self.origins: list[tuple[int, Node]] = []
        self.unlogged: dict[Key, float] = {}  # what entries held before stores that came too late


class Node:
    __slots__ = ("depth", "rivals", "sites", "value")

    value: Any
    depth: int
    sites: int  # a bit for each site that helped to compute it
    rivals: list[Node] | None  # all that it has been compared with


class Read(Node):
    """One entry. `inner` computed the object that the entry holds."""

    __slots__ = ("container", "inner", "is_kept", "key", "time")

    def __init__(
        self, value: Any, container: Container, key: Key, time: int, inner: Node | None
    ) -> None:
        self.value, self.container, self.key, self.time = value, container, key, time
        self.inner = inner
        self.is_kept = False  # it stands for the stored object itself, which outlives one step
        self.depth, self.sites, self.rivals = 0, 0, None


class Block(Node):
    """The contents of a row, array or list at one time."""

    __slots__ = ("container", "inners", "keys", "prefix", "time")

    def __init__(
        self,
        value: Any,
        container: Container | None,
        prefix: Key,
        keys: Callable[[], Sequence[Key]],
        time: int,
        inners: Sequence[Node | None] = (),
    ) -> None:
        self.value, self.container, self.prefix = value, container, prefix
        self.keys = keys  # below `prefix`, in flat order
        self.time, self.inners = time, inners
        self.depth, self.sites, self.rivals = 0, 0, None


class Operation(Node):
    """Arithmetic or a library's function. An operand is a node or a plain value."""

    __slots__ = ("name", "operands", "options", "site")

    def __init__(
        self,
        value: Any,
        name: str,
        operands: Sequence[Any],
        site: int,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.value, self.name, self.operands = value, name, operands
        self.site, self.options, self.rivals = site, options, None
        depth, sites = 0, 1 << site
        for operand in operands:
            if isinstance(operand, Node):
                sites |= operand.sites
                if operand.depth > depth:
                    depth = operand.depth
        self.depth, self.sites = depth + 1, sites


def site_of(choice: Node | list[Node]) -> int:
    """-1 if it is not known."""
    node = choice[0] if isinstance(choice, list) else choice
    return getattr(node.inner if isinstance(node, Read) else node, "site", -1)


def bare(node: Node | None) -> Node | None:
    """Without the tolerance that it is compared with, as in `value > best + 1e-9`."""
    if isinstance(node, Operation) and node.name in ("Add", "Sub"):
        number, tolerance = node.operands
        if isinstance(number, Node) and type(tolerance) is float and 0 < tolerance <= 1e-6:
            return number
    return node
