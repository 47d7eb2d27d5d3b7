"""The hooks of rewritten code, for learners whose updates span many entries."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from operator import length_hint
from types import SimpleNamespace
from typing import Any

import numpy as np
from msgspec.structs import replace

from tdcheck.backups.tracing.attributes import AsEntries, AttributeTable, Owner
from tdcheck.backups.tracing.bookkeeper import Bookkeeper
from tdcheck.backups.tracing.expressions import (
    EXPONENTIAL,
    Expression,
    Holding,
    depends,
    learners,
    value_of,
)
from tdcheck.backups.tracing.hastening import Hastener
from tdcheck.backups.tracing.homes import WIDEST_ROW, Entries, Home, is_pandas, positions, root_of
from tdcheck.backups.tracing.library import Library
from tdcheck.backups.tracing.lineage import Lineage, Whole
from tdcheck.backups.tracing.muting import ARITHMETIC, ORDERINGS, Mute, Workload
from tdcheck.backups.tracing.quotas import Shelf
from tdcheck.backups.tracing.reading import find_error
from tdcheck.backups.tracing.skimming import Skimmer
from tdcheck.backups.tracing.surroundings import Surroundings
from tdcheck.load.importer import REGRESSOR
from tdcheck.load.old_libraries import widen_old_pandas
from tdcheck.load.placeholders import is_loaded_callable, is_placeholder
from tdcheck.model.backups import Ledger, Tracing
from tdcheck.observe.holders import is_single
from tdcheck.observe.memory import FLOATS, INTEGERS, NUMBERS
from tdcheck.observe.numbering import Symbols
from tdcheck.observe.recorder import Recorder

_SIGNS = {"Add": 1.0, "Sub": -1.0}
_LULL = 5000
_MUTED = ("get", "operate", "compare", "call")
# Whatever goes wrong in reading an update costs that update, and not the run.
_MISREADINGS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


class Tracer(Recorder):
    Owner = Owner

    def __init__(
        self, tracing: Tracing, tabled: frozenset[str] | None = None, *, cuts_short: bool = True
    ) -> None:
        """A bandit has `tabled`, the attributes that count as entries. Its sums are kept too."""
        super().__init__(tracing.errand)
        self._tallies, tabled = tabled is not None, tabled or frozenset()
        self._tabled, self._cuts_short = tabled, cuts_short
        self.attributes = SimpleNamespace(**{name: AttributeTable(name) for name in tabled})
        self._hastening, self._hasteners = tracing.hastening, dict[int, Hastener]()
        self._thinned, self._thin_turns = tracing.thinned, 4 if tracing.hastening else 1
        self._mute, self._workloads = Mute(self), defaultdict[int, Workload](Workload)
        self._calls = self._backups = 0
        self.forced: Any = None  # the step of the world, if its flag is being changed
        self._sums: dict[int, tuple[Holding, Any]] = {}  # a mark, and the latest of each line's
        self._biases: dict[int, Holding] = {}  # the weights that each belongs to
        self.symbols = Symbols()
        self._around = Surroundings(self.loops)
        self._wanting: Bookkeeper | None = None
        self._unwanted = 0  # stores since its last
        self._values = Lineage(is_bandit=self._tallies)
        self._functions = Library(self._values, self._around)
        self._homes = self._values.homes
        self._books: dict[Holding, Bookkeeper] = {}
        self._choosers: dict[Holding, int] = {}  # where a bandit's estimates were last ranked
        self._shelves = defaultdict[int, Shelf](
            lambda: Shelf(self.errand.writes, self._around, cuts_short=cuts_short)
        )
        self._skimmer = Skimmer(self.loops, self._values)
        self._awaited, self.turns, self.is_in_awaited_loop = tracing.awaited, 0, False
        if tracing.awaited:
            vars(self).update({name: getattr(self._mute, name) for name in _MUTED}, put=self._doze)

    def _doze(self, holder: Any, index: Any, value: Any, site: int) -> None:
        """In place of `put`, until the turn that is awaited."""
        if type(value) in NUMBERS:
            holder[index] = value
        else:
            Tracer.put(self, holder, index, value, site)

    def _counted(self, turns: Iterator[Any], awaited: int) -> Iterator[Any]:
        """With no turn awaited, it only finds how many there are."""
        self.is_in_awaited_loop = True
        try:
            for self.turns, turn in enumerate(turns, 1):
                if self.turns == awaited:
                    for name in (*_MUTED, "put"):
                        delattr(self, name)
                self.pace.stir()
                yield turn
        finally:
            self.is_in_awaited_loop = self.pace.is_spent
            if not (awaited or self.pace.is_spent):
                self.pace.end()

    def ledgers(self, *, is_finished: bool = False) -> Iterator[Ledger]:
        books = (book for book in self._books.values() if book.backups and not book.is_a_log)
        for book in books:
            ledger = book.ledger(self.places, is_finished, self.symbols)
            if ledger.places[0].file == str(REGRESSOR):  # its update is the program's call of it
                callers = [each for each in ledger.callers if each.file != str(REGRESSOR)]
                ledger = replace(ledger, places=callers[:1], callers=callers)
            # A subclass may inherit its update, and have only its choice in its own file.
            if book.weights in self._choosers and not ledger.involves(self.errand.subject):
                chooser = self.places[self._choosers[book.weights]]
                ledger = replace(ledger, callers=[chooser, *ledger.callers])
            yield ledger

    def storing_sites(self) -> Iterable[int]:
        return (s for book in self._books.values() if not book.is_a_log for s in book.sites)

    def prepared(self, statement: ast.stmt) -> ast.stmt:
        return AsEntries(self._tabled).visit(statement) if self._tabled else statement

    def loop(
        self, site: int, has_exit: bool, iterable: Iterable[Any] | None = None
    ) -> Iterator[Any]:
        is_dozing = "put" in vars(self)
        if is_dozing and not has_exit and 0 < length_hint(iterable) <= WIDEST_ROW:
            return iter(iterable)  # type: ignore[arg-type]
        turns = self.pace.loop(self.items(iterable))
        if is_dozing and self._awaited and site == self._awaited[0] and not self.turns:
            turns = self._counted(turns, self._awaited[1])
        turns = islice(turns, self._thin_turns) if site in self._thinned else turns
        return self.loops.follow(site, has_exit, turns, length_hint(iterable))

    def items(self, row: Any) -> Any:
        """Going through a row reads its entries."""
        is_row = type(row) is list or (type(row) is np.ndarray and row.ndim == 1)
        if is_row and len(row) <= WIDEST_ROW and self._homes.of(row).holding.learns:
            return (self._values.read(row, *each) for each in enumerate(row))
        return row

    def operate(self, name: str, left: Any, right: Any, site: int) -> Any:
        if name[-1] == "2":
            return super().operate(name, left, right, site)
        if not self._skimmer.lap.ended and self._skimmer.is_idle(name, left, right):
            return ARITHMETIC[name](left, right)
        values = self._values
        operands = values.operand(left), values.operand(right)
        if type(left) is list and type(right) is np.ndarray and len(left) == 1:
            operands = values.collection(left), operands[1]
        if operands[0] is left and operands[1] is right:
            return ARITHMETIC[name](left, right)
        plain = name.removeprefix("i")
        is_product = getattr(operands[1], "name", "") == "Mult" and plain in _SIGNS
        if is_product and type(right) in FLOATS and type(left) in NUMBERS and self._wanting:
            value = ARITHMETIC[name](left, right)
            return self._summed(Expression(plain, value, operands), self._wanting, site)
        if type(left) in FLOATS and type(right) in FLOATS:
            value = ARITHMETIC[name](left, right)
            return values.tag(Expression(plain, value, operands))
        updated = self._updated_array(plain, operands, site) if plain in _SIGNS else None
        value = ARITHMETIC[name](left, right)
        if updated is None:
            return values.result(plain, value, operands)
        if updated.index is ... and _is_whole(updated.holder):
            self._homes.move(value, Home(updated.holding, updated.prefix))
        return value

    def _summed(self, new: Expression, book: Bookkeeper, site: int) -> Any:
        """A number is a weight too, if it keeps being moved by an error that it is part of."""
        old, change = new.operands
        mark, last = self._sums.get(site) or (Holding(), None)
        if site not in self._biases and (found := find_error(change, book.weights)):
            if value_of(old) is last and depends(found[0], mark) and book.reads(mark):
                self._biases[site] = book.weights
                book.start_anew(mark)
            new.sources |= {mark}
        if weights := self._biases.get(site):
            if weights is not book.weights:  # it has begun another run
                del self._biases[site]
                return self._values.tag(new)
            home = Home(weights, (f"bias {site}",))
            bias = Entries(value_of(old), home, {}, 0)
            self._note(bias, site, Bookkeeper.add, change, _SIGNS[new.name])
            new = Entries(new.value, home, {}, 0)
        self._sums[site] = mark, new.value
        return self._values.tag(new)

    def _updated_array(self, name: str, operands: tuple[Any, Any], site: int) -> Entries | None:
        """Notes `w + change`, where the change was worked out from w."""
        for old, change in (operands, operands[::-1])[: 1 + (name == "Add")]:
            if not (isinstance(old, Entries) and isinstance(old.value, np.ndarray)):
                continue
            if isinstance(old.origin, Entries) and not old.holding.learns:  # as for `w[active]`
                old = old.origin
            if depends(change, old.holding) and _is_step(change, old):
                self._note(old, site, Bookkeeper.add, change, _SIGNS[name])
                return old
            self._note_blind(old, change, site)
        return None

    def _note_blind(self, old: Entries, change: Any, site: int) -> None:
        book = self._books.get(old.holding)
        if book and site in book.sites and not depends(change, old.holding):
            book.moves_blindly |= bool(np.any(value_of(change)))

    def _note(self, old: Entries, site: int, write: Callable[..., Any], *what: Any) -> None:
        weights = old.holding
        self.pace.stir()
        if (book := self._books.get(weights)) is None:
            if self._joins(old, site, what[0]):
                return
            book = self._books[weights] = self._shelves[site].open(weights, self.loops.innermost)
        count, lap = len(book.backups), self.loops.innermost
        book.can_end |= lap.can_end_early or lap.site < 0
        book.lap = lap
        if not book.is_full:
            try:
                write(book, old, *what, site, self.memory.time)
            except _MISREADINGS:
                book.is_misread = True
            self._skimmer.note(book.error)
        if book.is_a_log:
            return
        if book.backups and not weights.learns:
            weights.learns = True
            self._homes.of(old.holder).fill(None)
        self._backups += len(book.backups) > count or book.is_full
        self._keep_pace(book)

    def _joins(self, old: Entries, site: int, change: Any) -> bool:
        """Arrays are parts of one set of weights if one line or one error moves them all."""
        if not isinstance(old.holder, np.ndarray) or old.prefix:
            return False
        books = self._shelves[site].books[-1:]
        if (latest := self._wanting) and latest.reads(old.holding) and latest.shares_error(change):
            books = [latest]
        for book in books:
            if depends(change, book.weights) and not book.is_full:
                old.holding, old.prefix = book.weights, (object(),)
                self._homes.move(root_of(old.holder), Home(old.holding, old.prefix))
                book.start_anew()
                return True
        return False

    def _keep_pace(self, book: Bookkeeper) -> None:
        """Leaving a loop early would spoil the backups of other weights that are still wanted."""
        self._unwanted += 1
        if book.backups and not book.is_full:
            self._wanting, self._unwanted = book, 0
            if not (book.is_idle and book.is_a_repeat):
                self.pace.wanted()
        elif book.is_full and (
            not self._wanting or self._wanting.is_full or self._unwanted > _LULL
        ):
            self.pace.unwanted()

    def negate(self, value: Any, site: int) -> Any:
        operand = self._values.operand(value)
        return -value if operand is value else self._values.result("negate", -value, (operand,))

    def compare(self, name: str, left: Any, right: Any) -> Any:
        for each in (left, right):
            values = self._values
            self._around.choose(values.operand(each) if is_single(each) else values.node(each))
        return ORDERINGS[name](left, right)

    def get(self, holder: Any, index: Any) -> Any:
        item = holder[index]
        if not self._skimmer.lap.ended and type(item) in NUMBERS and not self._values.node(item):
            return item
        return self._values.read(holder, index, item)

    def put(self, holder: Any, index: Any, value: Any, site: int) -> None:
        values = self._values
        if not self._skimmer.lap.ended and type(value) in FLOATS:
            if (new := values.node(value)) is None and isinstance(holder, _PLAIN):
                holder[index] = value
                return
            if new and new.name in _SIGNS:
                value = self._skimmer.completed(new, holder, index)
        is_array = isinstance(holder, np.ndarray)
        if is_array and is_placeholder(value) and not values.homes.of(holder).holding.learns:
            return  # a score that needs something absent
        if is_array and is_single(value) and np.ndim(holder[index]) == 0:
            value = self.call(site, value.item)  # as NumPy did before 2.4
        if type(value) in FLOATS:
            widen_old_pandas(holder)
        located = values.locate(holder, index)
        if located and is_pandas(located[0]):
            self._homes.of(located[0]).fill(None)
        is_float, new = type(value) in FLOATS, values.node(value)
        located = located if is_float or (new and self._tallies) else None
        if located and (not is_array or np.ndim(holder[index]) == 0):
            home = self._homes.of(located[0])
            home.holding.has_floats |= is_float
            if new and home.holding in new.sources:
                self._stored_number(Entries(value, home, *located), new, site)
                home = self._homes.of(located[0])
            if home.holding.learns:
                if (
                    is_array
                    and holder.dtype.kind == "i"
                    and value % 1
                    and home.holding in self._books
                ):
                    self._books[home.holding].truncates = True
                is_kept = is_float and not is_array
                value = values.tag(Entries(value * 1.0, home, *located)) if is_kept else value
            elif is_array and (new or home.origin or home.contents) and _is_small(holder):
                home.store(int(positions(holder)[index]), new or value)
        elif is_array:
            values.overwrite(holder, index, value)
        holder[index] = value

    def _stored_number(self, entry: Entries, new: Expression, site: int) -> None:
        if new.name in _SIGNS:
            for old, change in (new.operands, new.operands[::-1])[: 1 + (new.name == "Add")]:
                is_entry = isinstance(old, Entries) and old.holding is entry.holding
                if is_entry and np.size(old.value) == 1 and old.cells() == entry.cells():
                    if depends(change, entry.holding):
                        sign = _SIGNS[new.name]
                        self._note(old, site, Bookkeeper.add, change, sign)
                    elif new.name == "Add" and self._tallies:
                        self._note(old, site, Bookkeeper.add_total, value_of(change))
                    else:
                        self._note_blind(old, change, site)
                    return
        if new.name in ("Add", "Sub", "Div") or (new.name == "Mult" and _has_sum(new)):
            self._note(entry, site, Bookkeeper.add_blend, new)

    def _followed(self, site: int, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        self._calls += 1
        if hastener := self._hasteners.get(site):
            with self._mute.within(function):
                answer = self.answered(site, hastener.step(function, args, kwargs))
            length = hastener.length * hastener.has_ended
            self.returned[site][-1] = self.returned[site][-1]._replace(position=length)
            return answer
        if is_users := is_loaded_callable(function):
            value = self._called(self._workloads[site], function, args, kwargs)
        else:
            if self._tallies and getattr(function, "__name__", "") == "append":
                self._appended(getattr(function, "__self__", None), args, site)
            value = self._functions.call(function, args, kwargs)
            if self._tallies and args and getattr(function, "__name__", "") in ("argmax", "max"):
                for holding in getattr(self._values.collection(args[0]), "sources", ()):
                    self._choosers[holding] = site
            if type(value) is list:
                return value
        if type(value) in _HEARD and not learners(
            getattr(self._values.node(value), "sources", frozenset())
        ):
            self._around.hear(value, is_returned=is_users)
        elif isinstance(value, tuple | list) and 2 <= len(value) <= 7:
            change, place = self.errand.change, self.places[site]
            if change and (place.file, place.line) == (change.file, change.line):
                self.forced = function
            return self.answered(site, value)
        return value

    def _called(self, load: Workload, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if load.is_aside and self._cuts_short:
            with self._mute.within(function):
                return function(*args, **kwargs)
        before = self._calls, self._backups
        value = function(*args, **kwargs)
        load.note(before, (self._calls, self._backups))
        return value

    def _appended(self, rewards: Any, args: Any, site: int) -> None:
        """An arm may keep all its rewards, in place of their sum."""
        if type(rewards) is list and len(args) == 1 and type(args[0]) in NUMBERS | {Whole}:
            home = self._homes.of(rewards)
            if home.parent is not None:
                arm = Entries(rewards, self._homes.of(home.parent), home.parent, home.prefix[-1])
                self._note(arm, site, Bookkeeper.add_total, args[0])

    def hear(self, reward: float) -> None:
        self._around.hear(reward)

    def answered(self, site: int, answer: Any) -> Any:
        plain = tuple([int(each) if type(each) is Whole else each for each in answer])
        for each in plain:
            if type(each) in NUMBERS:
                self._around.hear(each)
        wish, place = self._hastening, self.places[site]
        if wish and (place.file, place.line) == (wish.file, wish.line):
            is_flagged = all(c < len(plain) and type(plain[c]) in _FLAGS for c in wish.flags)
            if is_flagged and site not in self._hasteners:
                self._hasteners[site] = Hastener(wish, self)
        changed = self._answered(site, plain, ())
        return answer if changed is plain else changed


_FLAGS = (bool, np.bool_)
_PLAIN = (np.ndarray, list, dict)
_HEARD = FLOATS | INTEGERS | {Whole}


def _is_step(change: Expression, old: Entries) -> bool:
    """Not so `q − max(q)`, say."""
    return EXPONENTIAL in change.sources or find_error(change, old.holding) is not None


def _is_small(array: Any) -> bool:
    return root_of(array).size <= WIDEST_ROW


def _is_whole(holder: Any) -> bool:
    return is_pandas(holder) or holder.base is None


def _has_sum(product: Expression) -> bool:
    return any(getattr(operand, "name", "") in _SIGNS for operand in product.operands)
