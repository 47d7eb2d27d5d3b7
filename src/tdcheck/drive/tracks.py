"""Follows tables through a run, and notes every change between one look and the next."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from types import FrameType
from typing import Any

import numpy as np

from tdcheck.drive.cells import (
    Cells,
    NotATable,
    as_array,
    default_cells,
    differences,
    read_cells,
)
from tdcheck.drive.code import Code
from tdcheck.drive.layouts import Layout, placer_for, tables
from tdcheck.drive.names import VALUE_TABLE, snake, transition_role
from tdcheck.drive.observations import Key
from tdcheck.drive.paths import Held, Path, search
from tdcheck.drive.session import Session
from tdcheck.model.run import History

_LONG = (
    40  # rows; between the first look and the last, a longer table is read only where it is live
)


@dataclass(frozen=True)
class Located:
    """Where a table is and how to read it."""

    path: Path
    layout: Layout
    rebinds: bool = False  # the name gets a new object as learning goes on
    swaps: bool = False  # the name goes back and forth between the two tables of a pair
    joint_keys: bool = False  # a dict keyed by state and action together


class Track:
    def __init__(self, path: Path, held: Mapping[str, Any], keys: list[Any] | None = None) -> None:
        self.path = path
        self.table: Any = None
        self.identities: list[int] = []  # of each object that the path has led to, in turn
        self.initial: Cells = {}
        self.cells: Cells = {}
        self.default: Cells | None = {}
        self.writes: list[tuple[int, Key, float]] = []
        self.first_look = -1
        self.is_table = True
        self.grows = self.swaps = False
        self._held, self._keys = held, keys
        self._frame: FrameType | None = None
        self._shape: tuple[Any, ...] = ()  # and type, of an array
        self._order: list[Key] = []
        self._rows: dict[Any, object] = {}
        self._bytes = b""
        self._kept: list[Any] = []

    def find(self, caller: FrameType | None) -> Any:
        """The frame is kept, so that its variables can still be read after it has returned."""
        path = self.path
        if path.scope == "held":
            return path.follow(self._held)
        frame = self._frame = path.frame(caller) or self._frame
        if frame is None:
            return None
        return path.follow(frame.f_locals if path.scope == "local" else frame.f_globals)

    def look(self, number: int, table: Any, whole: bool = False) -> None:
        if table is None or not self.is_table:
            return
        if table is not self.table:
            self.table = table
            self.identities.append(id(table))
            self._kept = [*self._kept[-40:], table]  # so that its id is not used again
        if type(table) is list and len(table) == 2 and _are_alike_arrays(*table):
            table = np.array(table)  # a pair is compared much faster so
        try:
            if self.first_look < 0:
                self._begin(number, table)
            elif self._shape and (array := as_array(table)) is not None:
                self._compare(number, self._changed_entries(array))
            else:
                is_long = not whole and isinstance(table, list | dict) and len(table) > _LONG
                keys = self._live(table) if is_long else None
                if isinstance(table, dict):
                    keys = self._changed_rows(table, keys)
                self._compare(number, read_cells(table, keys))
        except (NotATable, LookupError, TypeError, ValueError, OverflowError):
            self.is_table = False

    def _live(self, table: Any) -> list[Any] | None:
        """The outer keys of a long table that a scripted probe can reach, if we can tell."""
        if self._keys is None:
            return None
        if isinstance(table, list):
            return [key for key in self._keys if type(key) is int and key < len(table)] or None
        return [key for key in self._keys if key in table] or None

    def _begin(self, number: int, table: Any) -> None:
        self.first_look = number
        self.default = default_cells(table)
        self.initial = read_cells(table)
        self.cells = dict(self.initial)
        if (array := as_array(table)) is not None:
            self._shape, self._bytes = (array.shape, array.dtype), array.tobytes()
            self._order = list(self.initial)

    def _changed_entries(self, array: Any) -> Cells:
        if (array.shape, array.dtype) != self._shape:
            self._shape = ()
            return read_cells(array)
        old, new = self._bytes, array.tobytes()
        self._bytes = new
        return {self._order[i]: float(array.item(i)) for i in differences(old, new, array.itemsize)}

    def _changed_rows(self, table: dict[Any, Any], keys: list[Any] | None) -> list[Any]:
        """Comparing with a copy spares reading most rows."""
        changed, known = [], self._rows
        for key in table if keys is None else keys:
            row = table[key]
            seen = row.tobytes() if type(row) is np.ndarray else row
            if key not in known or type(known[key]) is not type(seen) or known[key] != seen:
                known[key] = seen if type(seen) is bytes else _flat_copy(seen)
                changed.append(key)
        return changed

    def _compare(self, number: int, cells: Cells) -> None:
        old = self.cells
        for key, value in cells.items():
            before = old.get(key)
            if before != value and (value == value or before == before):
                self.grows |= before is None and isinstance(self.table, list)
                self.writes.append((number, key, value))
                old[key] = value


def _are_alike_arrays(one: Any, other: Any) -> bool:
    return type(one) is type(other) is np.ndarray and one.shape == other.shape


def _flat_copy(row: Any) -> Any:
    """None for a row that could change without differing from its copy."""
    parts = row.values() if isinstance(row, dict) else row if isinstance(row, list) else [row]
    return copy.copy(row) if all(isinstance(part, float | int) for part in parts) else None


def _reachable_keys(session: Session) -> list[Any] | None:
    probe = session.probe
    states = [session.states.names[state] for state in (*probe.live, *probe.terminal)]
    if probe.real or probe.model or not isinstance(states[0], Hashable):
        return None
    return [*states, *itertools.product(states, session.actions.names)]


class Scanner:
    """For trial runs: follows everything within the code's reach that may be a table."""

    def __init__(self, session: Session, code: Code, held: Held, restarts: bool) -> None:
        self._restarts = restarts
        self.tracks: dict[Path, Track] = {}
        self._session, self._code, self._held = session, code, held
        self._frames: dict[Any, FrameType] = {}
        self._keys = _reachable_keys(session)

    def look(self, caller: FrameType | None) -> None:
        session = self._session
        number = len(session.visits)
        if caller is None or number < 3 or (session.world.elapsed == 0 and session.episodes < 4):
            for path, _ in self._search(caller):
                if path not in self.tracks:
                    self.tracks[path] = Track(path, self._held, self._keys)
                    self.tracks[path].find(self._frames.get(path.code))
        found = {t: t.find(caller) for t in self.tracks.values() if t.is_table and not t.grows}
        moves = {(id(t.table), id(table)) for t, table in found.items() if table is not t.table}
        for track, table in found.items():
            track.swaps |= (id(table), id(track.table)) in moves
            # A name may be rebound only after learning, as by `Q = Q.round(2)`.
            is_over = (caller is None or self._restarts) and len(track.identities) == 1
            stays = track.table is not None and (track.swaps or is_over)
            track.look(
                number, track.table if stays else table, whole=caller is None or session.has_jumped
            )

    def numbers(self) -> set[float]:
        """The values of the code's numeric variables, among which may be its α or γ."""
        variables = (item for frame in self._frames.values() for item in frame.f_locals.items())
        return {v for n, v in variables if type(v) in (int, float) and not transition_role(n)}

    def _search(self, caller: FrameType | None) -> Iterator[tuple[Path, Any]]:
        stack = []
        while caller is not None and caller.f_code is not ENTRY:
            if self._code.owns(caller.f_code.co_filename):
                stack.append(caller)
            caller = caller.f_back
        self._frames.update({frame.f_code: frame for frame in reversed(stack)})
        held, read = self._held, self._code.global_names | {*self._held.maps[0]}
        wanted = (n for n in held if n in read or VALUE_TABLE.search(snake(n)))
        yield from search({name: held[name] for name in wanted}, "held")
        if held.is_complete:
            return
        searched: list[Any] = []
        for code, frame in self._frames.items():
            if frame.f_locals is not frame.f_globals:
                yield from search(frame.f_locals, "local", code)
            if not any(frame.f_globals is other for other in searched):
                searched.append(frame.f_globals)
                names = self._code.global_names & frame.f_globals.keys()
                yield from search({n: frame.f_globals[n] for n in sorted(names)}, "global", code)


class Watcher:
    """For real runs: follows only the value table, or the pair."""

    def __init__(
        self, session: Session, found: list[Located], held: Mapping[str, Any], late: list[Located]
    ) -> None:
        """`late` tables are read only when the run has ended."""
        self._session, self._found = session, found
        self._late = [Track(located.path, held) for located in late]
        self.late: dict[Path, Any] = {}
        self.restarts = False  # a new table is the start of another experiment
        keys = _reachable_keys(session) if all(t.layout.parts[0] == "s" for t in found) else None
        self.tracks = [Track(located.path, held, keys) for located in found]

    def look(self, caller: FrameType | None) -> None:
        number = len(self._session.visits)
        for track in self._late:
            self.late[track.path] = track.find(caller)
        for located, track in zip(self._found, self.tracks, strict=True):
            stays = located.swaps or (caller is None and not located.rebinds)
            table = track.table if stays and track.table is not None else track.find(caller)
            is_new = track.table is not None and table is not track.table
            if is_new and self.restarts and not located.rebinds:
                self._session.end("finished")
            if track.first_look < 0 and default_cells(table) is None:
                self._materialise(table, located)
            track.look(number, table, whole=caller is None or self._session.has_jumped)

    def _materialise(self, table: Any, located: Located) -> None:
        """Draw a defaultdict's random values now, so that the initial table is known."""
        session = self._session
        for state in session.states.names:
            for action in session.actions.names:
                if located.joint_keys:
                    table[(state, action) if located.layout.parts[0] == "s" else (action, state)]
                elif isinstance(row := table[state], dict):
                    row[action]

    def history(self) -> History | None:
        if not self.tracks or any(t.first_look < 0 or not t.is_table for t in self.tracks):
            return None
        session = self._session
        members, writes = [], []
        for number, (located, track) in enumerate(zip(self._found, self.tracks, strict=True)):
            placer = placer_for(located.layout, session.states, session.actions)
            late = [(track.first_look, *cell) for cell in track.initial.items()]
            values = placer.flat({} if track.first_look else track.initial, track.default)
            members.append(list(values))
            for look, key, value in (late if track.first_look else []) + track.writes:
                if (index := placer.place(key)) is not None and values[index] != value:
                    values[index] = value
                    writes.append((look, number * len(values) + index, value))
        if len(members) > 1:
            writes.sort(key=lambda write: write[0])
        return History(tables(placer.shape, members), writes)


def enter(drive: Callable[[], Any]) -> Any:
    """Marks where the code under test begins on the stack; frames above it are not searched."""
    return drive()


ENTRY = enter.__code__
