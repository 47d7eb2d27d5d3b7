"""Reads a learner's stores as writes, each with its formula and the rows looked at before it."""

from __future__ import annotations

import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Container as Among
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from tdcheck.model.own_run import ROUNDING, Term, Write
from tdcheck.observe.choices import (
    as_node,
)
from tdcheck.observe.formulas import Formulas
from tdcheck.observe.graph import Block, Container, Key, Node, Operation
from tdcheck.observe.journal import StoredValue
from tdcheck.observe.numbering import Numbering
from tdcheck.observe.recorder import Recorder
from tdcheck.observe.rows import Cell, Group, groups_in, seats

_MOST_WORK, _MOST_TERMS = 120_000, 2_000_000
_MOST_SECONDS = 1.5  # of CPU time; the start of a run tells much, but half a sweep does not
_MOST_READS_A_STEP = 400


def pass_over(stores: Sequence[StoredValue]) -> None:
    for store in reversed(stores):
        store.container.unlogged[store.key] = store.old


def read_writes(
    recorder: Recorder,
    stores: Sequence[StoredValue],
    sites: list[int],
    formulas: Formulas,
    numbering: Numbering,
) -> Iterator[Write]:
    read, done, room = [], formulas.work, formulas.size + _MOST_TERMS
    deadline = time.process_time() + _MOST_SECONDS
    for store in stores:
        terms, used = formulas.terms(store.node) if store.node else ((Term(1.0, store.new),), ())
        read.append((store, terms, used))
        is_long = formulas.work - done > _MOST_WORK + 40 * len(stores) or formulas.size > room
        if is_long or (not numbering.is_one_table and time.process_time() > deadline):
            pass_over(stores[len(read) :])
            break
    if read and not numbering.seats:
        picks = [term for _, terms, _ in read for term in terms if len(term.cells) > 1]
        numbering.seats = seats(partial(_compared, recorder, formulas, numbering, picks))
    tables, start = {store.container for store in stores}, 0
    scaled, before = recorder.notes.scaled, 0
    for store, terms, used in read:
        glances: Counter[int] = Counter()
        for node in recorder.memory.reads[
            max(start, store.reads - _MOST_READS_A_STEP) : store.reads
        ]:
            if node.container in tables and node not in used:
                keys = _corners(node) if isinstance(node, Block) else [node.key]
                glances.update(numbering.row(node.container, key) for key in keys if key)
        start = store.reads
        latest = bisect_left(scaled, store.time, key=lambda row: row.time) - 1
        is_scaled = latest >= 0 and scaled[latest].time > before
        ranked = formulas.terms(scaled[latest])[0] if is_scaled else ()
        indexed = ranked[0].cells[0] if ranked and ranked[0].cells else -1
        before = store.time
        looked = tuple(row for row, count in glances.items() if count > 1)
        cell = numbering.cell(store.container, store.key)
        where = sites.index(store.site), terms, looked, numbering.lap(store.lap), store.turn
        yield Write(cell, store.old, store.new, store.time, *where, indexed)


def _compared(
    recorder: Recorder,
    formulas: Formulas,
    numbering: Numbering,
    picks: Sequence[Term],
    most: int | None,
) -> list[Group]:
    """The entries that its updates picked among, and those that its actions were chosen from."""
    found = list(groups_in(picks[:most], list(numbering.cells)))
    if numbering.is_one_table:
        return found
    cells: dict[Cell, int] = {}
    reader = Formulas(formulas.tables, lambda *cell: cells.setdefault(cell, len(cells)), depth=1)
    reader.allowance = _MOST_WORK // 20 if most else _MOST_WORK
    terms: list[Term] = []
    for _, choice in list(recorder.choices)[:: len(recorder.choices) // most + 1 if most else 1]:
        is_derived = _is_among_results(choice, formulas.tables)
        if reader.allowance > 0 and not is_derived:
            terms += reader.terms(as_node(choice))[0]
    return [*found, *groups_in(terms, list(cells))]


def _is_among_results(choice: Node | list[Node], tables: Among[Container]) -> bool:
    """A planner's whole array of backups leads back through every sweep, and is no row."""
    if not (isinstance(choice, Operation) and "axis" in (choice.options or ())):
        return False
    return getattr(choice.operands[0], "container", None) not in tables


def _corners(block: Block) -> list[Key]:
    """Its first and last entries, which share a row only if all do."""
    keys = block.keys()
    return [block.prefix + key for key in {*keys[:1], *keys[-1:]}]


def rounded(writes: Sequence[Write]) -> list[Write]:
    """A line that only rounds what was just written is part of that write."""
    kept: list[Write] = []
    for write in writes:
        is_again = kept and kept[-1].cell == write.cell and kept[-1].place != write.place
        is_plain = [term.weight for term in write.terms] == [1]
        if is_again and is_plain and abs(write.new - kept[-1].new) < ROUNDING:
            kept[-1] = replace(kept[-1], new=write.new)
        else:
            kept.append(write)
    return kept


def joined(writes: Sequence[Write], learns: bool, *, sweeps: bool) -> Iterator[Write]:
    """`V[s] = 0` and each `V[s] += …` after it are one write, as are `Q *= 1 − α` and `Q += …`."""
    begun: Write | None = None
    for write in writes:
        own = [term for term in write.terms if term.cells == (write.cell,) and term.weight == 1]
        is_addend = not any(t.cells == (write.cell,) and t.weight < 0 for t in write.terms)
        if begun and begun.cell == write.cell and len(own) == 1 and is_addend:
            terms = (*begun.terms, *(term for term in write.terms if term is not own[0]))
            write, own = replace(write, old=begun.old, terms=terms, looked=begun.looked), []
        elif begun and begun.cell == write.cell and sweeps and _is_rescaling(write):
            write = replace(write, old=begun.old, terms=_substituted(write, begun.terms))
        elif begun:
            yield begun
        if sweeps and len(own) == 1 and not write.old:  # the first addend to a fresh array
            write, own = replace(write, terms=tuple(t for t in write.terms if t is not own[0])), []
        is_scaling = len(write.terms) == 1 and write.terms[0].cells == (write.cell,)
        is_open = is_scaling or not (learns or own)
        begun = write if is_open else None
        if not is_open:
            yield write
    if begun:
        yield begun


def _is_rescaling(write: Write) -> bool:
    """As `V[s] /= 4` is, after the sum has been made in the entry itself."""
    return [term.cells for term in write.terms if term.is_estimate] == [(write.cell,)]


def _substituted(write: Write, terms: Sequence[Term]) -> tuple[Term, ...]:
    own = next(term for term in write.terms if term.cells)
    scaled = (
        replace(t, weight=t.weight * own.weight, factors=t.factors + own.factors) for t in terms
    )
    return (*scaled, *(term for term in write.terms if term is not own))
