"""The hooks that rewritten code calls. Each does what the code would have done, and notes it."""

from __future__ import annotations

import ast
import operator
import random
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from tdcheck.load.errors import MissingImport
from tdcheck.load.old_libraries import in_place_of, widen_old_pandas
from tdcheck.load.placeholders import Inert, is_loaded_callable, is_loaded_code, is_placeholder
from tdcheck.model.own_run import Errand, Place
from tdcheck.observe.batches import Batches
from tdcheck.observe.coins import DRAWS, Coins
from tdcheck.observe.collecting import Collections
from tdcheck.observe.formulas import OPERATORS
from tdcheck.observe.graph import Node, Operation, Read, bare, site_of
from tdcheck.observe.holders import is_single, is_uniform, of_one_entry, peek
from tdcheck.observe.journal import (
    Item,
    SiteLog,
    StoredValue,
    frozen,
    is_timed_out,
    new_log,
)
from tdcheck.observe.library import FOLLOWED, Choices, Library, is_traceable
from tdcheck.observe.loops import Loops
from tdcheck.observe.memory import FLOATS, INTEGERS, NUMBERS, Address, Memory
from tdcheck.observe.notes import Notes
from tdcheck.observe.pacing import Enough, Pace
from tdcheck.observe.series import Series

_IN_PLACE = (operator.iadd, operator.isub, operator.imul, operator.itruediv, operator.imatmul)
ALL_OPERATORS = OPERATORS | dict(zip(("i" + name for name in OPERATORS), _IN_PLACE, strict=True))
ORDERINGS = {"Lt": operator.lt, "LtE": operator.le, "Gt": operator.gt, "GtE": operator.ge}
_GROWERS: dict[Any, int] = {"append": 1, "appendleft": 1, "add": 1, "insert": 2}  # by arguments
_WIDEST_ITERATED = 64
_WIDEST_RECORD = 32  # filling in a smaller dict, such as an observation, builds no table
_MOST_FILLS = 5000
_MOST_SKIPS = 50_000
_MOST_READS = 400_000
_TIE = 1e-3
_MOST_CHOICES = 60_000


def _are_pairs(items: Any) -> bool:
    """Of a value and its action, as in `max((q(s, a), a) for a in actions)`."""
    is_listed = type(items) is list and len(items) > 1
    return is_listed and all(type(e) is tuple and e and type(e[0]) in FLOATS for e in items)


class Slot:
    """What a subscript is stored through."""

    __slots__ = ("_holder", "_recorder", "_site")

    def __init__(self, recorder: Recorder, holder: Any, site: int) -> None:
        self._recorder, self._holder, self._site = recorder, holder, site

    def __setitem__(self, index: Any, value: Any) -> None:
        self._recorder.put(self._holder, index, value, self._site)


class Recorder:
    Absent = MissingImport
    keys = np.s_

    def __init__(self, errand: Errand, memory: Memory | None = None) -> None:
        self.errand = errand
        self.places: list[Place] = []
        self.memory = memory or Memory()
        self.pace = Pace(errand.seconds, self.memory.reads)
        self.loops, self.coins = Loops(self.memory), Coins(errand)
        self.leave = self.loops.leave
        self.logs: dict[int, SiteLog] = {}
        self.returned: defaultdict[int, list[Item]] = defaultdict(list)
        self.notes = Notes(self.memory, 4 * errand.writes)
        self.appended, self.built = self.notes.appended, self.notes.built
        self.started = self.notes.started
        self.batches, self.series = Batches(errand.writes), Series(self.pace)
        self.choices: Choices = deque(maxlen=_MOST_CHOICES)
        self.lacking: dict[str, None] = {}
        self.used: set[float] = set()  # of the numbers that could be a discount
        self.skips = self._fills = 0
        self.outrun: set[int] = set()  # sites of choices in which a lower number met the next
        self._library = Library(self.memory, self.notes, self.choices, errand.keeps_integers)
        self._collections = Collections(self.memory)
        self._dyes = random.Random(errand.seed)

    @property
    def read_integers(self) -> bool:
        return self._library.read_integers

    def prepared(self, statement: ast.stmt) -> ast.stmt:
        """For another recorder to change before it is rewritten."""
        return statement

    def loop(
        self, site: int, has_exit: bool, iterable: Iterable[Any] | None = None
    ) -> Iterator[Any]:
        return self.loops.follow(site, has_exit, self.pace.loop(self.items(iterable)))

    def has_seen_filling(self) -> bool:
        """Whether the rest of a large table may be filled in at Python's own speed."""
        self._fills += 1
        if self._fills < _MOST_FILLS or any(g.readers or g.averages for g in self.logs.values()):
            return False
        self.pace.building()
        return True

    def items(self, row: Any) -> Any:
        """What is iterated over. A row of a table gives entries that can be followed."""
        is_row = type(row) is np.ndarray and row.ndim == 1 and row.dtype.kind == "f"
        if is_row and len(row) <= _WIDEST_ITERATED and self.memory.address(row)[1]:
            return (self.get(row, index) for index in range(len(row)))
        return row

    def operate(self, name: str, left: Any, right: Any, site: int) -> Any:
        if type(left) is int and type(right) is int and name in ALL_OPERATORS:
            return ALL_OPERATORS[name](left, right)
        if name[-1] == "2":
            are_whole = type(left) in INTEGERS and type(right) in INTEGERS
            return left // right if are_whole else self.operate(name[:-1], left, right, site)
        memory = self.memory
        self._use(left, right)
        if (
            name == "Mult"
            and (index := self._library.index)
            and (left is index[0] or right is index[0])
        ):
            self.notes.scale(index[1], right if left is index[0] else left)
        if type(left) is np.ndarray and type(right) is np.ndarray:
            left, right = self.series.paired(name, left, right, site)
        operands = memory.operand(left, site), memory.operand(right, site)
        value = ALL_OPERATORS[name](left, right)
        if name == "iAdd" and type(right) is list and len(right) == 1:
            self._append(site, value, right[0])
        if (operands[0] is left and operands[1] is right) or not is_traceable(value):
            return value
        return self.notes.computed(Operation(value, name.removeprefix("i"), operands, site))

    def _append(self, site: int, holder: Any, item: Any) -> None:
        self.notes.append(site, holder, item)
        self.batches.played_on()
        self.series.admit(site, holder, item, self.memory.time)
        if entry := self._collections.admit(site, holder, item, self.series.stores):
            self.update("iAdd", self.fetch(*entry), item, site)
        elif site in self._collections.given_up:
            self.logs.pop(site, None)

    def _use(self, *values: Any) -> None:
        for value in values:
            if type(value) is float and 0.5 <= value < 1:
                self.used.add(value)

    def negate(self, value: Any, site: int) -> Any:
        return self.operate("Mult", -1, value, site) if type(value) in FLOATS else -value

    def compare(self, name: str, left: Any, right: Any) -> Any:
        if type(left) in FLOATS and type(right) in FLOATS:
            self._use(left, right)
            self._pit(bare(self.memory.node(left)), bare(self.memory.node(right)))
        if (drawn := self.coins.drawn) is not None and (left is drawn or right is drawn):
            self.memory.time += 1
            is_less = self.coins.toss(left, right, sys._getframe(1), self.memory.time)
            if is_less is not None:
                return is_less == name.startswith("L")
        if type(left) is not int or type(right) is not int:
            self.notes.test(left, right)
        return ORDERINGS[name](left, right)

    def _pit(self, one: Node | None, other: Node | None, *, is_keyed: bool = False) -> None:
        if not (one and other) or any(isinstance(n, Read) and n.is_kept for n in (one, other)):
            return
        if other.rivals is not None:
            one, other = other, one
        if one.rivals is None:
            one.rivals = [one]
            self.choices.append((self.memory.time, one.rivals))
        if other.rivals is None and len(one.rivals) < 512:
            other.rivals = one.rivals
            if not is_keyed and any(rival.value > one.value + _TIE for rival in one.rivals[:2]):
                self.outrun.add(site_of(one.rivals))
            one.rivals.append(other)

    def get(self, holder: Any, index: Any) -> Any:
        item, kind = holder[index], type(holder)
        if kind is tuple or kind is str:
            return item
        if kind is list and type(index) is int:
            if type(item) is int and not self.memory.is_table(holder):
                return item
            if type(item) is list and self.memory.is_settled(holder, index, item):
                return item
        return self._got(holder, index, item)

    def _got(self, holder: Any, index: Any, item: Any) -> Any:
        kind, memory = type(item), self.memory
        if type(holder) is tuple or kind is str or kind is tuple:
            return item
        if kind in FLOATS or kind in INTEGERS:
            if kind in INTEGERS and not self._may_hold_values(holder):
                return item
            address = memory.locate(holder, index, item)
            if address is None or (kind in INTEGERS and address[0].depth != len(address[1])):
                return item
            self._library.read_integers |= kind in INTEGERS
            return memory.read(item, address)
        if isinstance(item, np.ndarray | list | dict) or kind.__name__ == "Series":
            if address := memory.locate(holder, index, item):
                memory.settle(item, address)
            elif isinstance(holder, np.ndarray) and isinstance(item, np.ndarray):
                memory.gathered(holder, index, item)
            elif type(index) is slice and (whole := memory.block(holder)) and item:
                memory.derive(item, Operation(item[:], "part", (whole,), 0, {"index": index}))
        elif hasattr(item, "__dict__") and not (isinstance(item, str) or is_placeholder(item)):
            memory.settle_held(holder, index, item)
        return item

    def _may_hold_values(self, holder: Any) -> bool:
        """A table may start as whole zeros, which can be told apart only as floats."""
        if self.errand.keeps_integers:
            return False
        is_plain = isinstance(holder, np.ndarray | list | dict)
        if not (is_plain or hasattr(type(holder), "obj") or type(holder).__name__ == "Series"):
            return False
        return not is_plain or self.memory.is_table(holder)

    def slot(self, holder: Any, site: int) -> Slot:
        return Slot(self, holder, site)

    def fetch(self, holder: Any, index: Any) -> tuple[Any, Any, Any]:
        return holder, index, self.get(holder, index)

    def update(self, name: str, fetched: tuple[Any, Any, Any], operand: Any, site: int) -> None:
        holder, index, old = fetched
        self.put(holder, index, self.operate(name, old, operand, site), site)

    def put(self, holder: Any, index: Any, value: Any, site: int) -> None:
        memory = self.memory
        if isinstance(holder, np.ndarray):
            index = of_one_entry(holder, index, value)
        if is_single(value) and isinstance(holder, np.ndarray) and np.ndim(holder[index]) == 0:
            value = self.call(site, value.item)  # as NumPy did before 2.4
        if type(value) not in FLOATS and type(value) not in INTEGERS:
            is_lacking = isinstance(holder, np.ndarray) and is_placeholder(value)
            if is_lacking and not memory.address(holder)[0].depth:  # a log, and no table
                return
            holder[index] = value
            is_row = isinstance(value, list | dict | np.ndarray) and isinstance(holder, list | dict)
            if is_row and (address := memory.locate(holder, index, value)):
                memory.settle(value, address)
                if len(holder) > _WIDEST_RECORD or len(address[1]) > 1:
                    self.pace.building()
            elif isinstance(holder, np.ndarray) and isinstance(value, np.ndarray):
                memory.scattered(holder, index, value)
            return
        old = peek(holder, index)
        node = memory.operand(value, site)
        node = node if isinstance(node, Node) else None
        if (
            (rounded := self._library.rounded)
            and value is rounded[0]
            and isinstance(rounded[1], Operation)
        ):
            node, self._library.rounded = rounded[1], None
        if type(value) in FLOATS:
            widen_old_pandas(holder)
        holder[index] = value
        address = memory.locate(holder, index, value)
        if address is None or old is None:
            return
        if type(value) in FLOATS or node or address[0].depth or site in self.logs:
            self._stored(holder, index, address, old, value, node, site)

    def _stored(
        self,
        holder: Any,
        index: Any,
        address: Address,
        old: float,
        value: Any,
        node: Node | None,
        site: int,
    ) -> None:
        memory, (container, key) = self.memory, address
        log = self.logs.get(site) or self.logs.setdefault(site, new_log(self.errand.writes))
        container.site = site
        awaited = self.errand.awaited
        if log.learns and self.errand.dye and (not awaited or self.places[site] in awaited):
            value = holder[index] = value - self.errand.dye * self._dyes.uniform(0.1, 1)
        is_cut_off = isinstance(holder, np.ndarray) and holder.dtype.kind == "i" and value % 1 != 0
        memory.time += 1
        if isinstance(holder, list | dict):
            if node and type(value) in FLOATS:
                value = holder[index] = value * 1.0
                memory.keep(Read(value, container, key, memory.time, node))
        else:
            container.stores.setdefault(key, []).append((memory.time, node))
            value = holder[index] if isinstance(holder, np.ndarray) else value
        lap = self.loops.innermost
        when = memory.time, len(memory.reads), lap, lap.turns
        store = StoredValue(site, container, key, old, float(value), node, *when)
        is_brief = self.errand.brief and self.places[site] == self.errand.brief
        if is_brief and log.stores and log.stores[0].key == key != log.stores[-1].key:
            self.pace.lap()
        is_wanted = log.admit(store, self.errand.writes)
        self.coins.are_tossed |= log.learns
        if not is_wanted:
            container.unlogged.setdefault(key, old)
        is_value = node or (not old % 1 and store.new % 1)
        if not container.depth and (
            log.learns or is_cut_off or (is_value and is_uniform(holder, old))
        ):
            container.depth = len(key)
        self.series.stores += 1
        if (is_error_wanted := self.batches.admit(store, log)) is not None:
            self.pace.wanted() if is_error_wanted else self.pace.unwanted()
        elif log.learns or log.averages:
            self.pace.wanted() if is_wanted else self.pace.unwanted()
        elif len(memory.reads) > _MOST_READS + 100 * self.errand.writes:
            raise Enough

    def call(self, site: int, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if type(function) is Inert:
            return function(*args, **kwargs)
        try:
            return self._followed(site, function, args, kwargs)
        except (TypeError, ValueError) as error:
            if is_loaded_callable(function):
                raise
            return in_place_of(error, function, args, kwargs)

    def _followed(self, site: int, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name = getattr(function, "__name__", None)
        if (function is int or function is float) and args and is_single(args[0]):
            args = (self.call(site, args[0].item),)  # as NumPy did before 2.4
        if (name in FOLLOWED or function is np.append) and not is_loaded_callable(function):
            if args and isinstance(args[0], Iterator):
                args = list(args[0]), *args[1:]
            if callable(rank := kwargs.get("key")):
                return function(*args, **kwargs | {"key": self._ranking(site, rank)})
            if name in ("max", "min") and len(args) == 1 and _are_pairs(args[0]):
                [*map(self._ranking(site, operator.itemgetter(0)), args[0])]
            return self._library.follow(site, name, function, args, kwargs)
        if function is np.copyto and len(args) == 2 and not kwargs:
            return self.put(args[0], ..., args[1], site)
        if name == "update" and len(args) == 1 and type(args[0]) is dict and len(args[0]) == 1:
            table, ((key, entry),) = getattr(function, "__self__", None), args[0].items()
            if type(table) in (dict, defaultdict) and not kwargs:
                return self.put(table, key, entry, site)
        if function is sorted and len(args) == 1:
            args = (self.items(args[0]),)
        value = function(*args, **kwargs)
        if name == "index" and args and isinstance(best := self.memory.node(args[0]), Operation):
            self._library.index = value, best.operands[0]
        elif function is int and args and (node := self.memory.node(args[0])):
            self._library.rounded = value, node
        elif name in ("allclose", "array_equal") and args:
            self.notes.matched(args[0], kwargs.get("atol") or 1e-8, is_met=bool(value))
        elif name in DRAWS and not is_loaded_callable(function):
            self.coins.drawn = value
        if len(args) > 1 and not is_loaded_callable(function):
            self._use(*args)
        if (type(value) in FLOATS or name in ("get", "setdefault")) and args:
            return (
                value
                if is_loaded_callable(function)
                else self._scalar(site, name, function, args, value)
            )
        if name == "items":
            self.memory.block(getattr(function, "__self__", None))  # it looks over a row
        elif isinstance(value, tuple) or (type(value) is list and is_loaded_callable(function)):
            return self._answered(site, value, args) if 2 <= len(value) <= 7 else value
        elif len(args) == _GROWERS.get(name):
            self._append(site, getattr(function, "__self__", None), args[-1])
        return value

    def _scalar(self, site: int, name: Any, function: Any, args: Any, value: Any) -> Any:
        owner = getattr(function, "__self__", None)
        if isinstance(owner, dict) and name in ("get", "setdefault", "__getitem__"):
            return self._got(owner, args[0], value)
        if type(value) not in FLOATS or self.memory.node(value):
            return value
        operands = [self.memory.operand(argument, site) for argument in args]
        if not any(isinstance(operand, Node) for operand in operands):
            return value
        is_same = type(args[0]) in FLOATS and args[0] == value
        return self.memory.tag(Operation(value * 1.0, "same" if is_same else "?", operands, site))

    def _ranking(self, site: int, rank: Callable[[Any], Any]) -> Callable[[Any], Any]:
        nodes: list[Node | None] = []

        def ranked(item: Any) -> Any:
            value = self.call(site, rank, item)
            nodes.append(self.memory.node(value))
            if len(nodes) > 1:
                self._pit(nodes[0], nodes[-1], is_keyed=True)
            return value

        return ranked

    def _answered(self, site: int, answer: Any, args: tuple[Any, ...]) -> Any:
        items, change = self.returned[site], self.errand.change
        if change and len(items) % change.every == change.every - 1 and len(answer) > change.column:
            place = self.places[site]
            if (place.file, place.line) == (change.file, change.line) and type(answer) is tuple:
                answer = (*answer[: change.column], True, *answer[change.column + 1 :])
        if len(items) < 4 * self.errand.writes:
            self.memory.time += 1
            columns = tuple([each if type(each) in NUMBERS else frozen(each) for each in answer])
            given = args[-1] if args and isinstance(args[-1], int | np.integer | str) else None
            items.append(Item(self.memory.time, 0, columns, given, is_timed_out(answer)))
        return answer

    def storing_sites(self) -> Iterable[int]:
        return self.logs

    def go_without(self) -> Inert:
        """In place of a statement that needed something absent."""
        error = sys.exception()
        assert isinstance(error, MissingImport)
        trace, frames = error.__traceback__, 0
        while trace:
            frames += is_loaded_code(trace.tb_frame)
            trace = trace.tb_next
        if frames > 1:
            self.lacking[error.name] = None
        self.skips += 1
        if self.skips > (_MOST_SKIPS if self.memory.reads else _MOST_SKIPS // 20):
            raise error
        return Inert(error.name)
