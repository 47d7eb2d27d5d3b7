"""Follows tables through a run, and notes every change between one look and the next."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any

import numpy as np

from tdcheck.drive.code import UserCode
from tdcheck.drive.guessing.names import names_values
from tdcheck.drive.labels import Key
from tdcheck.drive.session import Session
from tdcheck.drive.tables.cells import Cells, NotATable, as_array, default_cells, read_cells
from tdcheck.drive.tables.layouts import KeyLayout, placer_for, tables
from tdcheck.drive.tables.routes import Route, search
from tdcheck.model.run import History

Scopes = Mapping[str, Mapping[str, Any]]  # the variables at each root of a route
WATCHED = "watched"  # the name under which a call holds what an adapter watches
_LONG = 40  # rows; until the last look, a longer table is read only where the probe can reach
_PLAIN = (float, int, bytes)


@dataclass(frozen=True)
class Located:
    """Where a table is and how to read it."""

    route: Route
    layout: KeyLayout
    rebinds: bool = False  # the name gets a new object as learning goes on
    swaps: bool = False  # the name goes back and forth between the two tables of a pair
    joint_keys: bool = False  # a dict keyed by state and action together


class _Rereader:
    """Reads one table again and again, and skips what it can tell has not changed."""

    def __init__(self, reachable: list[Any]) -> None:
        self._reachable = reachable
        self._array: Any = None
        self._rows: dict[Any, object] = {}

    def read(self, table: Any, whole: bool) -> Cells:
        if type(table) is list and len(table) == 2 and _are_alike_arrays(*table):
            table = np.array(table)
        if (array := as_array(table)) is not None:
            old, self._array = self._array, array.copy()
            if old is None or old.shape != array.shape:
                return read_cells(array)
            changed = zip(*[axis.tolist() for axis in (old != array).nonzero()], strict=True)
            return {key: float(array.item(key)) for key in changed}
        keys: list[Any] = []
        if isinstance(table, dict):
            keys = (
                [] if whole or len(table) <= _LONG else [k for k in self._reachable if k in table]
            )
            return read_cells(table, self._changed(table, keys or table))
        if isinstance(table, list) and not whole and len(table) > _LONG and type(table[0]) is list:
            keys = [key for key in self._reachable if type(key) is int and key < len(table)]
        return read_cells(table, keys or None)

    def _changed(self, table: dict[Any, Any], keys: Iterable[Any]) -> list[Any]:
        """The keys whose rows may differ from when they were last read."""
        known, changed = self._rows, []
        for key in keys:
            row, before = table[key], known.get(key)
            seen = row.tobytes() if type(row) is np.ndarray else row
            if type(before) is not type(seen) or before != seen:
                known[key] = seen if isinstance(seen, _PLAIN) else _copy_if_flat(seen)
                changed.append(key)
        return changed


def _copy_if_flat(row: Any) -> Any:
    parts = row.values() if isinstance(row, dict) else row if isinstance(row, list) else [row]
    return copy.copy(row) if all(isinstance(part, _PLAIN) for part in parts) else None


def _are_alike_arrays(one: Any, other: Any) -> bool:
    return type(one) is type(other) is np.ndarray and one.shape == other.shape


class TableLog:
    """All that was seen at the end of one route."""

    def __init__(self, route: Route, reachable: Sequence[Any] = ()) -> None:
        self.route = route
        self.table: Any = None
        self.rebindings = -1
        self.first_look = -1
        self.initial: Cells = {}
        self.cells: Cells = {}
        self.writes: list[tuple[int, Key, float]] = []
        self.is_table, self.swaps = True, False
        self._rereader = _Rereader(list(reachable))
        self._frame: FrameType | None = None

    def find(self, caller: FrameType | None, scopes: Scopes) -> Any:
        """The frame is kept, so that its variables can still be read after it has returned."""
        if isinstance(self.route.root, str):
            return self.route.follow(scopes.get(self.route.root, {}))
        self._frame = self.route.frame(caller) or self._frame
        return self._frame and self.route.follow(self._frame.f_locals)

    def look(self, number: int, table: Any, whole: bool = True) -> None:
        if table is None or not self.is_table:
            return
        self.rebindings += table is not self.table
        self.table = table
        try:
            cells = self._rereader.read(table, whole or self.first_look < 0)
        except (NotATable, LookupError, TypeError, ValueError, OverflowError):
            self.is_table = False
            return
        if self.first_look < 0:
            self.first_look, self.initial, self.cells = number, cells, dict(cells)
        for key, value in cells.items():
            before = self.cells.get(key)
            if before != value and (value == value or before == before):
                self.is_table &= before is not None or not isinstance(table, list)  # a log grows
                self.writes.append((number, key, value))
                self.cells[key] = value


def _reachable_keys(session: Session) -> list[Any]:
    probe = session.probe
    states = [session.states.names[state] for state in (*probe.live, *probe.terminal)]
    pairs = itertools.product(states, session.actions.names)
    return [] if probe.real or probe.model else [*states, *pairs]


class Scanner:
    """For trial runs: follows everything within the code's reach that may be a table."""

    def __init__(self, session: Session, code: UserCode, scopes: Scopes) -> None:
        self.tracks: dict[Route, TableLog] = {}
        self.frames: dict[Any, FrameType] = {}
        self._session, self._code, self._scopes = session, code, scopes

    def look(self, caller: FrameType | None) -> None:
        session, scopes = self._session, self._scopes
        number = len(session.visits)
        if caller is None or number < 3 or (session.world.elapsed == 0 and session.episodes < 4):
            for route, _ in self._search(caller):
                if route not in self.tracks:
                    self.tracks[route] = TableLog(route, _reachable_keys(session))
                    self.tracks[route].find(self.frames.get(route.root), scopes)
        found = {t: t.find(caller, scopes) for t in self.tracks.values() if t.is_table}
        moves = {(id(t.table), id(table)) for t, table in found.items() if table is not t.table}
        is_over = caller is None or session.episodes >= session.probe.episodes
        for track, table in found.items():
            track.swaps |= (id(table), id(track.table)) in moves
            # A name may be rebound only after learning, as by `Q = Q.round(2)` or a second run.
            stays = track.swaps or (is_over and track.rebindings == 0)
            track.look(number, track.table if stays else table, is_over or session.has_jumped)

    def _search(self, caller: FrameType | None) -> Iterator[tuple[Route, Any]]:
        stack = [f for f in frames_of_run(caller) if self._code.owns(f.f_code.co_filename)]
        self.frames.update({frame.f_code: frame for frame in reversed(stack)})
        yield from search(self._scopes[""])
        if WATCHED in self._scopes[""]:
            return
        for code, frame in self.frames.items():
            if frame.f_locals is not frame.f_globals:
                yield from search(frame.f_locals, code)
        for module, scope in self._scopes.items():
            read = [
                n for n in scope if module and (n in self._code.global_names or names_values(n))
            ]
            yield from search({name: scope[name] for name in read}, module)


class Follower:
    """For real runs: follows only the value table, or the pair."""

    def __init__(
        self,
        session: Session,
        scopes: Scopes,
        live: Sequence[Located] = (),
        late: Sequence[Located] = (),
    ) -> None:
        """`late` tables are read only when the run has ended."""
        self._session, self._scopes = session, scopes
        keys = _reachable_keys(session) if all(t.layout.parts[0] == "s" for t in live) else []
        self.tracks = {located: TableLog(located.route, keys) for located in live}
        self.late = {located: TableLog(located.route) for located in late}

    @property
    def follows_global(self) -> bool:
        roots = (located.route.root for located in (*self.tracks, *self.late))
        return any(isinstance(root, str) and root for root in roots)

    def look(self, caller: FrameType | None) -> None:
        session = self._session
        for track in self.late.values():
            track.table = track.find(caller, self._scopes)
        for located, track in self.tracks.items():
            table = track.find(caller, self._scopes)
            if track.table is not None and table is not track.table and not located.rebinds:
                is_next_run = caller is not None and not located.swaps
                if is_next_run and session.episodes >= session.probe.episodes:
                    session.end("finished")
                table = table if is_next_run else track.table
            if track.first_look < 0 and default_cells(table) is None:
                self._fill(table, located)
            track.look(len(session.visits), table, caller is None or session.has_jumped)

    def _fill(self, table: Any, located: Located) -> None:
        """Draw a defaultdict's random values now, so that the initial table is known."""
        for state in self._session.states.names:
            for action in self._session.actions.names:
                if located.joint_keys:
                    table[(state, action) if located.layout.parts[0] == "s" else (action, state)]
                elif isinstance(row := table[state], dict):
                    row[action]

    def history(self) -> History | None:
        if not self.tracks or any(t.first_look < 0 or not t.is_table for t in self.tracks.values()):
            return None
        members, writes = [], []
        for number, (located, track) in enumerate(self.tracks.items()):
            placer = placer_for(located.layout, self._session.states, self._session.actions)
            late = [(track.first_look, *cell) for cell in track.initial.items() if track.first_look]
            values = placer.flat({} if late else track.initial, default_cells(track.table))
            members.append(list(values))
            for look, key, value in late + track.writes:
                if (index := placer.place(key)) is not None and values[index] != value:
                    values[index] = value
                    writes.append((look, number * len(values) + index, value))
        writes.sort(key=lambda write: write[0])
        rows = track.table.values() if isinstance(track.table, dict) else ()
        is_keyed = located.joint_keys or any(isinstance(row, dict) for row in rows)
        return History(tables(placer.shape, members), writes, is_keyed)


def enter(drive: Callable[[], Any]) -> Any:
    """Marks where the code under test begins on the stack."""
    return drive()


def frames_of_run(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None and frame.f_code is not enter.__code__:
        yield frame
        frame = frame.f_back
