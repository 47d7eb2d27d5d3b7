"""Reads the values and the policy out of what a run has returned or left behind."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from tdcheck.drive.calling import DrivenCall
from tdcheck.drive.guessing import names
from tdcheck.drive.guessing.scripts import SCRIPT
from tdcheck.drive.guessing.syntax import base_of, targets, within
from tdcheck.drive.guessing.table_choice import RESULT
from tdcheck.drive.tables.cells import NotATable, default_cells, read_cells
from tdcheck.drive.tables.layouts import placer_for, tables
from tdcheck.drive.tables.policies import Rows, read_policy
from tdcheck.drive.tables.routes import Route, search
from tdcheck.drive.tables.watching import Follower, Located
from tdcheck.model.run import Tables


def returned_values(call: DrivenCall, watcher: Follower, result: Any) -> Tables | None:
    late = {located: track.table for located, track in watcher.late.items()}
    return read_tables(call, late, result)


def read_tables(call: DrivenCall, late: Mapping[Located, Any], result: Any) -> Tables | None:
    """`late` holds each table as it was last seen, which stands for those not in the result."""
    session, members = call.session, []
    for located, seen in late.items():
        is_result = located.route.steps[0][1] == RESULT
        table = located.route.follow({RESULT: result}) if is_result else seen
        placer = placer_for(located.layout, session.states, session.actions)
        if table is None:
            return None
        try:
            members.append(placer.flat(read_cells(table), default_cells(table)))
        except NotATable:
            return None
    return tables(placer.shape, members) if members else None


def by_episode(call: DrivenCall, result: Any) -> Iterator[tuple[str, np.ndarray[Any, Any]]]:
    """The lists with an entry for each episode or sweep, in the result or left beside it."""
    left = {RESULT: result, "self": call.held.get("self"), **call.scopes.get(SCRIPT, {})}
    for route, log in search(left):
        is_listed = isinstance(log, list) or (isinstance(log, np.ndarray) and log.ndim > 0)
        is_history = call.model and isinstance(log, list) and len(log) > 2
        if is_history or (is_listed and len(log) == call.probe.episodes):
            with suppress(TypeError, ValueError, RuntimeError):
                yield route.name.removeprefix(RESULT), np.array(log, float)


def policies_in(call: DrivenCall, result: Any, values: Sequence[Any]) -> list[Route]:
    """Where there is a policy, among all but these values. A planner may leave its own behind."""
    found = [*search({RESULT: result})] if call.model or "policy" not in call.log.roles() else []
    if call.model:
        parts = enumerate(result) if isinstance(result, tuple) else ()
        found += [(Route("", (("item", RESULT), ("item", n))), f) for n, f in parts if callable(f)]
        trees = call.way.usage.reached[:1] if call.way.shape == "script" else call.way.usage.reached
        lines = (line for tree in trees for line in within(tree))
        written = {base_of(t) for n in lines for t in targets(n) if not isinstance(t, ast.Name)}
        held = (
            pair
            for root, scope in call.scopes.items()
            for pair in search({n: v for n, v in scope.items() if n in {"self", *written}}, root)
        )
        found += [(route, table) for route, table in held if route.name in written]
    if (contract := call.way.context.contract) and contract.policy:
        placed = [(route, table) for route, table in found if str(route) in contract.policy]
        if not any(table is each for _, table in placed for each in values):
            return [route for route, _ in placed]
    return [
        route
        for route, table in found
        if not any(table is each for each in values) and not names.names_values(route.name)
        if all(kind != "cell" for kind, _ in route.steps)
        if read_policy(table, call.session) or (call.model and _is_meant_as_policy(table, call))
    ]


def _is_meant_as_policy(table: Any, call: DrivenCall) -> bool:
    """An array that can be nothing else: of actions for the wrong axis, or with one entry a row."""
    if not isinstance(table, np.ndarray) or table.ndim == 1:
        return getattr(table, "shape", None) == (call.probe.n_actions,) and table.dtype.kind == "i"
    return table.ndim == 2 and len({*table.sum(1)}) == 1 and np.count_nonzero(table) == len(table)


def returned_policy(call: DrivenCall, result: Any, routes: Sequence[Route]) -> Rows | None:
    """[] where there was a policy in a trial run, and what is there now is none."""
    for route in routes[:1]:
        scope = (
            {RESULT: result}
            if route.steps[0][1] == RESULT
            else call.scopes.get(str(route.root), {})
        )
        policy = route.follow(scope)
        if callable(policy) and not call.model:  # it gave no steady answers, so it samples
            return None
        rows = read_policy(policy, call.session)
        even = [1 / call.probe.n_actions] * call.probe.n_actions
        return [row or even for row in rows or ()] if call.model else rows
    return None
