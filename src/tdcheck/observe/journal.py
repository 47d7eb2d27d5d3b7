"""What the recorder keeps: the stores of each site, and the tuples returned or appended."""

from __future__ import annotations

import math
import sys
from collections import deque
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from tdcheck.load.placeholders import is_loaded_code, is_placeholder
from tdcheck.observe.formulas import Formulas
from tdcheck.observe.graph import MAX_DEPTH, Block, Container, Key, Node, Operation, Read
from tdcheck.observe.loops import Lap
from tdcheck.observe.memory import FLOATS, INTEGERS, NUMBERS

LEAST = sys.float_info.min  # often taken for the most negative number, though it is all but 0
_TRIALS = 60  # stores of a site that are examined, to see whether it learns
_FEWEST_MOVES = 8
_MOST_RENEWALS, _MOST_OPENINGS = 6, 40
_LONGEST_SYMBOL = 128


class StoredValue(NamedTuple):
    site: int
    container: Container
    key: Key
    old: float
    new: float
    node: Node | None
    time: int
    reads: int  # how many the program had made
    lap: Lap | None = None
    turn: int = 0


class Item(NamedTuple):
    time: int
    position: int
    columns: tuple[Any, ...]
    given: Hashable = None  # the last argument of the call, if it could be an action
    is_timed_out: bool = False


class Test(NamedTuple):
    """A comparison with a small number."""

    time: int
    bound: float
    is_met: bool  # the other number was smaller
    line: tuple[str, int, str]


class Product(NamedTuple):
    """An array that was computed whole."""

    node: Operation
    container: Container
    time: int


class Products(NamedTuple):
    log: SiteLog
    first: Product
    latest: deque[Product]
    made: int


class Built(NamedTuple):
    """The last two lists or dicts that a line made, each with the time."""

    log: SiteLog
    latest: tuple[tuple[Any, int], ...]
    made: int


@dataclass(eq=False)
class SiteLog:
    quota: int
    held: dict[str, float]
    callers: list[tuple[str, int, str]]
    stores: list[StoredValue] = field(default_factory=list)
    containers: set[Container] = field(default_factory=set)
    openings: dict[Container, SiteLog] = field(default_factory=dict)  # for its later tables
    renewals: int = 0  # of its quota, each for a new table that got a new formula
    formulas: set[int] = field(default_factory=set)
    # Of the stores that were tried: those that read the table, and those that keep the old value.
    readers: int = 0
    moves: int = 0
    foreign_paths: set[int] = field(default_factory=set)  # of terms that read other entries
    learns: bool = False
    averages: bool = False  # it writes means, to the same entries again and again
    is_cut: bool = False

    def opening(self, table: Container) -> SiteLog:
        """Who called, and what they held. Several learners may share one line of a base class."""
        return self.openings.get(table, self)

    def admit(self, store: StoredValue, allowance: int) -> bool:
        sites = store.node.sites if store.node else 0
        if sites and self.formulas == {0} and len(self.stores) > allowance // 2:
            self.stores, self.is_cut = [], False  # a setter that has filled its table
        is_new = store.container not in self.containers and sites not in self.formulas
        if is_new and self.learns and self.renewals < _MOST_RENEWALS:
            self.renewals += 1
            self.quota = max(self.quota, len(self.stores)) + allowance
        self.formulas.add(sites)
        # A planner is followed to its end, and only learners from samples are cut short.
        if len(self.stores) >= (self.quota if self.learns or self.averages else 40 * allowance):
            self.is_cut = True
            return False
        if store.container not in self.containers and 0 < len(self.containers) < _MOST_OPENINGS:
            self.openings[store.container] = new_log(0)
        self.containers.add(store.container)
        self.stores.append(store)
        is_short = store.node and store.node.depth < MAX_DEPTH
        if store.node and is_short and self.moves < _TRIALS and _is_tried(len(self.stores)):
            self._try(store, store.node)
        if len(self.stores) == self.quota // 2 and not self.learns:
            is_repeating = len({each.key for each in self.stores}) < len(self.stores) / 2
            nodes = [each.node for each in self.stores[-_TRIALS:]]
            is_mean = any(isinstance(node, Operation) and _is_mean(node) for node in nodes)
            self.averages = (is_repeating and is_mean) or _sums_samples(self.stores)
        return True

    def _try(self, store: StoredValue, node: Node) -> None:
        """A learner always mixes the old value with its target; a planner only by chance."""
        cells = {store.key: 0}
        formulas = Formulas({store.container}, lambda _, k: cells.setdefault(k, len(cells)), 0)
        terms, _ = formulas.terms(node)
        self.foreign_paths |= {term.path for term in terms if term.pick or any(term.cells)}
        own = [term for term in terms if term.cells and term.path not in self.foreign_paths]
        is_picked = any(term.pick and not term.options for term in terms)
        # A state that may stay as it is weighs itself by two factors, γ and a probability.
        is_kept = any(0 < abs(term.weight) < 1 and len(term.factors) < 2 for term in own)
        # A step into a wall may have a line of its own. A learner works out 1 − α, but γ is held.
        is_held = any(f is v for term in own for f in term.factors for v in self.held.values())
        is_kept &= not (is_held and len(own) == sum(term.is_estimate for term in terms))
        is_mixed = len(own) > 1 or is_picked or is_kept
        self.readers += any(term.is_estimate for term in terms) and not math.isnan(store.old)
        self.moves += is_mixed and 0 < len(own) < len(terms)
        self.learns = self.moves >= max(_FEWEST_MOVES, 0.8 * self.readers) and self._keys() > 2

    def _keys(self) -> int:
        return len({store.key for store in self.stores[-_TRIALS:]}) + len(self.stores) // _TRIALS


def _is_mean(node: Node | None) -> bool:
    """Of a stored total or of a plain list, unlike a backup that is divided among actions."""
    if isinstance(node, Operation) and node.name in ("Div", "mean", "average", "sum", "same"):
        return _is_mean(node.operands[0])
    if isinstance(node, Block):  # a list that only grows, if its items were computed
        return not any(node.inners) or (isinstance(node.value, list) and _is_history(node))
    return isinstance(node, Read)


def _sums_samples(stores: Sequence[StoredValue]) -> bool:
    """It adds varied numbers to entries that come up by chance, unlike a model that is built."""
    sums = [(each, each.node) for each in stores if isinstance(each.node, Operation)]
    addends = {
        node.operands[1]
        for store, node in sums
        if node.name == "Add" and getattr(node.operands[0], "key", None) == store.key
    }
    if len(sums) < 0.9 * len(stores) or len(addends) < 2 or not {*map(type, addends)} <= NUMBERS:
        return False
    if len({store.container for store in stores}) > len(stores) / _FEWEST_MOVES / 2:
        return False  # each call merges an action's outcomes in a dict of its own
    keys = [store.key for store in stores]
    early, late = set(keys[: len(keys) // 4]), set(keys[-len(keys) // 4 :])
    is_recurring = len(early & late) > len(late) / 5
    return is_recurring and len(set(pairwise(keys))) > 1.5 * len(set(keys))


def _is_history(block: Block) -> bool:
    return bool(block.prefix) and len(block.inners) > _FEWEST_MOVES


def _is_tried(count: int) -> bool:
    return count < _TRIALS or not count % 16


def new_log(quota: int) -> SiteLog:
    frames: list[FrameType] = []
    frame: FrameType | None = sys._getframe()
    while frame:
        if is_loaded_code(frame):
            frames.append(frame)
        frame = frame.f_back
    callers = [(f.f_code.co_filename, f.f_lineno, f.f_code.co_qualname) for f in frames]
    return SiteLog(quota, _held(frames[0]) if frames else {}, callers)


def _held(frame: FrameType) -> dict[str, float]:
    """Its globals, the attributes of its first argument, and its locals."""
    scopes: list[Mapping[str, Any]] = [frame.f_globals]
    if frame.f_code.co_argcount:
        owner = frame.f_locals.get(frame.f_code.co_varnames[0])
        if not is_placeholder(owner):
            scopes += [vars(type(owner)), getattr(owner, "__dict__", {})]
    named = {name: value for scope in (*scopes, frame.f_locals) for name, value in scope.items()}
    return {
        name: float(value)
        for name, value in named.items()
        if type(value) in FLOATS | INTEGERS and abs(value) < 1e18
        if value is not vars(np).get(name)  # as after `from numpy import *`
    }


def parts_of(item: Any) -> Collection[Any]:
    """The fields of a record, or else the item alone. An object may itself be a key."""
    fields = item.values() if isinstance(item, dict) else item
    if not isinstance(item, tuple | list | dict):
        is_record = hasattr(item, "__dict__") and not is_placeholder(item)
        fields = (item, *vars(item).values()) if is_record else ()
    return fields if 0 < len(fields) <= 7 else (item,)


def is_timed_out(answer: Any) -> bool:
    """As old gym says, beside its one flag."""
    return type(info := answer[-1]) is dict and info.get("TimeLimit.truncated") is True


def frozen(value: Any) -> Hashable:
    """As it is now, for the program may change it later."""
    if type(value) in NUMBERS or type(value) is str:
        return value  # type: ignore[no-any-return]
    if isinstance(value, np.ndarray):
        return tuple(value.ravel().tolist()) if value.size <= _LONGEST_SYMBOL else None
    if isinstance(value, list | tuple):
        if len(value) > _LONGEST_SYMBOL:
            return None
        return tuple(value if NUMBERS.issuperset(map(type, value)) else map(frozen, value))
    try:
        hash(value)
    except TypeError:
        return None
    return None if is_placeholder(value) else value
