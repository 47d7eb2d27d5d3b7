"""Reads a policy, in any form that code returns one, as probabilities."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from tdcheck.drive.guessing.names import step_role
from tdcheck.drive.session import Session
from tdcheck.drive.tables.cells import read_cells

Rows = list[list[float]]
DRAWS = 32  # alike in every state, before a function is taken not to sample


class Tabulated(dict[Any, Any]):
    """The answers of a function, for each state that was visited."""


def tabulated(result: Any, session: Session) -> Any:
    """A learner's result, with a table in place of each function that is a steady policy."""
    if type(result) is tuple:
        return tuple(tabulated(part, session) for part in result)
    if not isinstance(result, FunctionType):
        return result
    parameters = inspect.signature(result).parameters.values()
    if [step_role(p.name) for p in parameters if p.default is p.empty] != ["state"]:
        return result
    return answers_of(result, session) or result


def answers_of(function: Callable[[Any], Any], session: Session) -> Tabulated | None:
    """None unless they are a policy's, and always the same."""
    visited = [session.states.names[s] for s in sorted({s for s, _ in session.visits})]
    try:
        table = Tabulated({state: function(state) for state in visited})
        again = (np.array_equal(function(s), table[s]) for _ in range(DRAWS) for s in visited)
        return table if read_policy(table, session) and all(again) else None
    except Exception:  # the user's function refuses a state
        return None


def read_policy(value: Any, session: Session) -> Rows | None:
    """None if it is no policy. A state that it lacks, or that is terminal, may have no row."""
    states, count = session.states, len(session.actions)
    try:
        cells = read_cells({s: value(s) for s in states.names} if callable(value) else value)
    except Exception:  # it is no table, or the user's function refuses a state
        return None
    rows = [[0.0] * count for _ in states.names]
    for key, number in cells.items():
        state, rest = states.index.get(key[: states.width]), key[states.width :]
        action, share = (rest[0], number) if len(rest) == 1 else (number, 1.0)
        if state is None or len(rest) > 1:
            return None
        if action in range(count) and share >= 0:
            rows[state][int(action)] = share
        elif state not in session.probe.terminal:  # where nothing is played, any filler will do
            return None
    live = [
        row for state, row in enumerate(rows) if state not in session.probe.terminal and any(row)
    ]
    if not live or any(abs(sum(row) - 1) > 1e-6 for row in live):
        return None
    return [row if abs(sum(row) - 1) <= 1e-6 else [] for row in rows]
