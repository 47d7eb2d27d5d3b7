"""What each entry was last given over a whole run, and what the program is left with."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from traceback import walk_stack
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from tdcheck.load.errors import MissingImport
from tdcheck.load.placeholders import is_loaded_code, is_placeholder
from tdcheck.model.own_run import Leftover, Place, Training, Upset
from tdcheck.observe.graph import Container, Key
from tdcheck.observe.holders import peek
from tdcheck.observe.loops import Lap
from tdcheck.observe.memory import NUMBERS, Memory
from tdcheck.observe.numbering import contents, label, row_of

_SETTLED = 5  # turns; a table that is set back sooner is one of many runs
_FEW = 8  # entries, after which a second table is no longer the other of a pair
_MOST_TABLES, _MOST_UPSETS, _MOST_ROWS = 4, 200, 300


class Table(NamedTuple):
    """Of one table in one training."""

    firsts: dict[Key, Any]
    lasts: dict[Key, Any]
    turns: list[int]  # of its first update and its latest


class Ledger:
    def __init__(self, places: Sequence[Place], memory: Memory) -> None:
        self._places, self._memory = places, memory
        self.trainings: list[Training] = []
        self.is_repeating = False  # each turn of its loop starts afresh
        self._tables: list[dict[Container, Table]] = []
        self._laps: list[Lap] = []
        self._update_loops: set[int] = set()
        self._frames: dict[FrameType, None] = {}  # they keep their variables when they end

    def begin(self, update: Place, lap: Lap) -> bool:
        """Whether this training may show anything new. A second run shows how it starts."""
        self._link()
        alike = [each for each in self.trainings if each.loop == self._places[lap.site]]
        earlier = [*self._laps[-1].outwards()] if self._laps else []
        shared = next((self._places[each.site] for each in lap.outwards() if each in earlier), None)
        self.trainings.append(Training(update, self._places[lap.site], shared, not alike))
        self._tables.append({})
        self._laps.append(lap)
        self._update_loops, self.is_repeating = {lap.site}, False
        stack = walk_stack(sys._getframe())
        self._frames |= {frame: None for frame, _ in stack if is_loaded_code(frame)}
        return len(alike) < 2 or alike[-1].inherits

    def entry(
        self, holder: Any, index: Any, value: Any, lap: Lap, *, is_update: bool
    ) -> tuple[dict[Key, Any], Key] | None:
        """Just before a store: where to note what it gives. A loop of its own is no update."""
        tables, turn = self._tables[-1], self._laps[-1].turns
        if is_update:
            self._update_loops.add(lap.site)
            self.trainings[-1].last_turn = turn
        is_noted = type(value) in NUMBERS and lap.site in self._update_loops
        if not (is_noted and (address := self._memory.locate(holder, index, value))):
            return None
        container, key = address
        if is_update and container not in tables and not self.is_repeating:
            is_anew = turn < _SETTLED and any(len(each.lasts) > _FEW for each in tables.values())
            self.is_repeating = is_anew or len(tables) == _MOST_TABLES
            tables[container] = Table({}, {}, [turn, turn])
            container.depth = len(key)
        old = peek(holder, index)
        if not (table := tables.get(container)) or old is None or self._laps[-1].ended:
            return None
        table.firsts.setdefault(key, old)
        table.turns[1] = turn
        self._note(turn, key, table, old)
        return table.lasts, key

    def _note(self, turn: int, key: Key, table: Table, found: float) -> None:
        if table.lasts.get(key, found) != found == found:
            self.is_repeating |= turn < _SETTLED
            if len(upsets := self.trainings[-1].upsets) < _MOST_UPSETS and not self.is_repeating:
                was = float(table.lasts[key])
                upsets.append(Upset(turn, label(key), was, found, found == table.firsts[key]))

    def _link(self) -> None:
        """Holds each table of the latest training to the one that it took over from."""
        tables = [*self._tables[-1].values()] if self._tables else []
        for before, after in pairwise(tables):
            is_replaced = after.turns[0] >= before.turns[1] != after.turns[1]
            for key in _learned(before, after) if is_replaced else ():
                self._note(after.turns[0], key, before, after.firsts[key])
        for before in self._tables[-2].values() if tables and len(self._tables) > 1 else ():
            kept = [before.lasts[k] == tables[0].firsts[k] for k in _learned(before, tables[0])]
            self.trainings[-1].inherits |= len(kept) > 1 and all(kept)

    def close(self) -> list[Leftover]:
        """Its tables, and each variable that has something for the states in them."""
        self._link()
        written: defaultdict[Key, set[Any]] = defaultdict(set)
        for key in (key for last in self._tables[-1:] for t in last.values() for key in t.lasts):
            written[key[:-1]].add(key[-1])
        states, found = dict(islice(written.items(), _MOST_ROWS)), list[Leftover]()
        roots = [("", container.live) for each in self._tables for container in each]
        for name, value in (*roots, *self._variables()) if states and () not in states else ():
            with suppress(Exception, MissingImport):  # any object may be asked
                is_grid = getattr(value, "size", -1) == len(roots[-1][1])
                found.append(_leftover(name, value.ravel() if is_grid else value, states))
        return [each for each in found if len(each.rows) + len(each.answers) > len(states) / 2]

    def _variables(self) -> Iterator[tuple[str, Any]]:
        scopes = [scope for frame in self._frames for scope in (frame.f_globals, frame.f_locals)]
        named = {(name, id(each)): each for scope in scopes for name, each in scope.items()}
        for (name, _), value in named.items():
            if is_placeholder(value):
                continue
            is_users = type(value).__module__.startswith(("_loaded", "__main__"))
            yield from vars(value).items() if is_users and hasattr(value, "__dict__") else ()
            if isinstance(value, np.ndarray | list | dict):
                yield name, value


def _learned(before: Table, after: Table) -> list[Key]:
    return [k for k, v in before.lasts.items() if k in after.firsts and v != before.firsts[k]]


def _leftover(name: str, value: Any, states: dict[Key, set[Any]]) -> Leftover:
    """A row of numbers for each state, or else one answer, such as an action."""
    rows: defaultdict[Key, dict[str, float]] = defaultdict(dict)
    answers = {}
    for state in states:
        answer = dict.get(value, state) if isinstance(value, dict) else None
        answer = row_of(value, state) if answer is None else answer
        if isinstance(answer, str | int | np.integer | tuple) or type(answer) in NUMBERS:
            answers[label(state)] = label((int(answer) if isinstance(answer, float) else answer,))
    for key, number in () if answers else contents(value, set(states)):
        if name or key[-1] in states[key[:-1]]:  # an action that was never tried may be barred
            rows[key[:-1]][label(key[-1:])] = number
    return Leftover(name, {label(state): row for state, row in rows.items()}, answers)
