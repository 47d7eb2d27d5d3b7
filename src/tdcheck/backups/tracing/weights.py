"""Follows all the numbers that a learner keeps, with no need to know how they are laid out."""

from __future__ import annotations

import math
from collections.abc import Iterator
from types import FrameType
from typing import Any

from tdcheck.drive import running
from tdcheck.drive.calling import DrivenCall
from tdcheck.drive.guessing.search import TrialRun
from tdcheck.drive.guessing.table_choice import RESULT
from tdcheck.drive.gym_envs import UnfittedEnv
from tdcheck.drive.tables.cells import default_cells, precision
from tdcheck.drive.tables.routes import Route, search
from tdcheck.drive.tables.watching import WATCHED, Scanner, TableLog
from tdcheck.model.backups import Weights
from tdcheck.model.probe import Probe
from tdcheck.model.run import Crash, Run

_MOST_CELLS = 20_000


class _Log(TableLog):
    """A table's keys are read as states, so that "bias 0" and "speed 0" would be one."""

    held: Any = None

    def look(self, number: int, table: Any, whole: bool = True) -> None:
        self.held = self.held if table is None or table is self.table else table
        super().look(number, _verbatim(table), whole)


def _verbatim(table: Any) -> Any:
    if not isinstance(table, dict):
        return table
    return {k if type(k) is int else repr(k).encode(): _verbatim(v) for k, v in table.items()}


class _Seeker(Scanner):
    def __init__(self, call: DrivenCall) -> None:
        super().__init__(call.session, call.way.code, call.scopes)
        self._wanted = call.probe.follows

    def _search(self, caller: FrameType | None) -> Iterator[tuple[Route, Any]]:
        for route, table in super()._search(caller):
            if route not in self.tracks and self._wanted in ("", _name(route)):
                self.tracks[route] = _Log(route)
                self.tracks[route].find(self.frames.get(route.root), self._scopes)
                yield route, table


def _name(route: Route) -> str:
    return f"{getattr(route.root, 'co_qualname', route.root)}:{route}"


def weighed_run(trial: TrialRun, probe: Probe) -> Run:
    try:
        attempt = running.attempt(
            trial.call.plan, probe, _Seeker, probe.patience or running.PATIENCE
        )
    except UnfittedEnv:
        return Run(ending="undriven", crash=Crash("it went on to another env"))
    session, parts = attempt.call.session, list[_Log]()
    for route, table in search({RESULT: attempt.result}):
        parts.append(_Log(route))
        parts[-1].look(len(session.visits), table)
    followed = sorted(attempt.observer.tracks.values(), key=lambda log: log.first_look)
    parts, followed = (list(filter(_holds_numbers, logs)) for logs in (parts, followed))
    found: dict[int, Weights] = {}  # one for each object
    for log in followed:
        is_returned = any(_are_alike(log, part) for part in parts)
        is_answer = is_returned or log.route.steps[0][1] == WATCHED
        if log.first_look <= 1 and (log.writes or is_answer):
            found.setdefault(id(log.held), _weights(log, is_answer=is_answer, is_watched=True))
    seen = [log for log in followed if id(log.held) in found]
    rest = [part for part in parts if not any(_are_alike(log, part) for log in seen)]
    return Run(
        ending=attempt.ending,
        crash=attempt.crash,
        calls=session.calls,
        has_returned=attempt.has_returned,
        precision=max((precision(log.held) for log in (*seen, *rest)), default=2.0**-52),
        weights=[*found.values(), *(_weights(p, is_answer=True, is_watched=False) for p in rest)],
    )


def _holds_numbers(log: TableLog) -> bool:
    return log.is_table and 0 < len(log.cells) <= _MOST_CELLS


def _are_alike(one: _Log, other: _Log) -> bool:
    """A result may be a copy, and in another shape."""
    pairs = zip(one.cells.values(), other.cells.values(), strict=False)
    return one.held is other.held or (
        len(one.cells) == len(other.cells)
        and all(math.isclose(a, b, rel_tol=1e-6) or a != a for a, b in pairs)
    )


def _weights(log: _Log, *, is_answer: bool, is_watched: bool) -> Weights:
    """Its entries are in the order of their keys, so the same in every run."""
    keys = sorted(log.cells, key=lambda key: [(str(type(p)), p) for p in map(_ordered, key)])
    index = {key: place for place, key in enumerate(keys)}
    default = next(iter((default_cells(log.held) or {}).values()), 0.0)
    late = [(log.first_look, *cell) for cell in log.initial.items() if log.first_look]
    initial = {} if late else log.initial
    return Weights(
        name=_name(log.route),
        initial=[initial.get(key, default) for key in keys],
        writes=[(look, index[key], value) for look, key, value in (*late, *log.writes)],
        is_watched=is_watched,
        is_answer=is_answer,
    )


def _ordered(part: Any) -> float | str:
    return float(part) if isinstance(part, int | float) else str(part)
