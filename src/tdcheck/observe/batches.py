"""Batch updating: errors are summed beside the table, pass after pass, and then applied at once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tdcheck.model.own_run import Place, Track, Write
from tdcheck.observe.formulas import Formulas
from tdcheck.observe.graph import Container, Node, Operation, Read
from tdcheck.observe.journal import SiteLog, StoredValue
from tdcheck.observe.mishaps import place
from tdcheck.observe.numbering import Numbering, Symbols

_TRIALS = 3  # stores that must all be errors
_DEEPEST = 8  # of the arithmetic in an error
_PASSES = 2  # over one batch are enough to show how a sum is applied


@dataclass
class Passes:
    """Those of one line."""

    log: SiteLog
    stores: list[list[StoredValue]] = field(default_factory=list)
    sums: dict[object, float] = field(default_factory=dict)  # of the present pass
    count: int = 0  # of the stores kept
    repeats: int = 0  # of the present batch
    batch: int = -1
    container: Container | None = None

    def admit(self, store: StoredValue, batch: int, quota: int) -> bool:
        """`batch` changes whenever the program has played on."""
        is_reset = self.sums.get(store.key, store.old) != store.old
        if is_reset or store.container is not self.container:
            self.repeats = self.repeats + 1 if batch == self.batch else 1
            self.batch, self.container, self.sums = batch, store.container, {}
            if self.count >= quota:
                self.repeats += _PASSES
            if self.repeats <= _PASSES:
                self.stores.append([])
        self.sums[store.key] = store.new
        is_wanted = self.repeats <= _PASSES and self.count < 2 * quota
        if is_wanted:
            self.stores[-1].append(store)
            self.count += 1
        return is_wanted


class Batches:
    def __init__(self, quota: int) -> None:
        self._quota, self._batch = quota, 0
        self._sites: dict[int, Passes | None] = {}

    def played_on(self) -> None:
        self._batch += 1

    def admit(self, store: StoredValue, log: SiteLog) -> bool | None:
        """Whether it is wanted; None if its line sums no errors."""
        if store.site not in self._sites:
            if _addend(store) is None:  # a table of whole zeros is not followed at first
                return None
            self._sites[store.site] = Passes(log)
        passes = self._sites[store.site]
        if passes and passes.count < _TRIALS and _table_of(store) is None:
            passes = self._sites[store.site] = None
        if passes and store.container is not passes.container:  # a last step has its own line
            shared = (e for e in self._sites.values() if e and e.container is store.container)
            passes = self._sites[store.site] = next(shared, passes)
        return passes.admit(store, self._batch, self._quota) if passes else None

    def sums_errors(self, site: int) -> bool:
        passes = self._sites.get(site)
        return bool(passes and len(passes.stores) > 1)

    def tracks(self, places: Sequence[Place], symbols: Symbols) -> Iterator[Track]:
        """Each write is an error, as of the table's entry, and its `turn` numbers its pass."""
        distinct = {id(each): (site, each) for site, each in reversed(self._sites.items())}
        for site, passes in reversed(distinct.values()):
            if passes and self.sums_errors(site):
                numbering = Numbering(is_one_table=True)
                writes = [
                    write
                    for turn, stores in enumerate(passes.stores)
                    for store in stores
                    if (write := _error(store, turn, numbering))
                ]
                yield Track(
                    places=[places[site]],
                    callers=[place(*caller) for caller in passes.log.callers],
                    entries=numbering.entries(symbols, {}),
                    writes=writes if len(writes) == passes.count else [],
                    held=passes.log.held,
                    formula=site,
                    kind="errors",
                )


def _addend(store: StoredValue) -> Node | None:
    node = store.node
    if not (isinstance(node, Operation) and node.name == "Add"):
        return None
    total, addend = node.operands
    is_own = isinstance(total, Read) and total.container is store.container
    is_sum = (is_own and total.key == store.key) or not isinstance(total, Node)
    return addend if is_sum and isinstance(addend, Operation) and addend.depth < _DEEPEST else None


def _table_of(store: StoredValue) -> Container | None:
    """The other container whose entry of the same key its addend subtracts."""
    pending = [_addend(store)]
    for node in pending:
        if isinstance(node, Operation):
            last = node.operands[-1]
            if node.name == "Sub" and isinstance(last, Read) and last.key == store.key:
                return None if last.container is store.container else last.container
            pending += [each for each in node.operands if isinstance(each, Operation)]
    return None


def _error(store: StoredValue, turn: int, numbering: Numbering) -> Write | None:
    table, addend = _table_of(store), _addend(store)
    if table is None or addend is None:
        return None
    terms, _ = Formulas({table}, numbering.cell, depth=0).terms(addend)
    cell = numbering.cell(table, store.key)
    old = next((term.value for term in terms if term.cells == (cell,)), 0.0)
    return Write(cell, old, float(addend.value), store.time, 0, terms, turn=turn)
