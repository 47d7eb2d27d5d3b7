"""The tables that code asks to be given, in each form that it may want them."""

from __future__ import annotations

import ast
from collections import defaultdict
from typing import Any

import numpy as np

from tdcheck.drive.rig import Rig
from tdcheck.drive.syntax import name_of
from tdcheck.model.run import Tables

_FORMS = ("an array", "a dict of rows", "a dict keyed by state and action", "a dict of dicts")


class Sink:
    """Takes the statistics that code records, and keeps none."""

    def _same(self, *args: object, **kwargs: object) -> Sink:
        return self

    def __getattr__(self, name: str) -> Sink:
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    __call__ = __getitem__ = __setitem__ = __add__ = __radd__ = _same
    __iter__ = None  # or else indexing would make it endless


def _initial_values(rig: Rig, shape: tuple[int, ...]) -> Any:
    """Small values that are not round, so that ignoring them shows."""
    values = np.zeros(shape)
    if rig.shape.kind != "planner":
        for state in sorted(set(rig.probe.live) - set(rig.probe.terminal)):
            row = [round(rig.rng.uniform(0.05, 0.5), 4) for _ in range(values[state].size)]
            values[state] = np.reshape(row, shape[1:])
    return values


def _forms(rig: Rig, name: str, has_actions: bool) -> list[str]:
    forms = list(_FORMS if has_actions else _FORMS[:2])
    usage = rig.shape.usage
    known = usage.aliases(name)
    # `s in Q` runs on an array too, and means something else.
    searched = any(
        isinstance(node, ast.Compare)
        and isinstance(node.ops[0], ast.In | ast.NotIn)
        and name_of(node.comparators[0]) in known
        for node in rig.shape.code.syntax.nodes
    )
    if searched or not isinstance(rig.session.states.names, range):
        forms.append(forms.pop(0))
    return forms


def blank_table(rig: Rig, name: str, role: str) -> Any:
    states, actions = rig.session.states.names, rig.session.actions.names
    if role == "returns":
        return defaultdict(list)
    by_action = rig.reading.choose(f"axes of {name}", (role != "v", role == "v"))
    shape = (len(states), len(actions)) if by_action else (len(states),)
    values = np.zeros(shape) if role == "counts" else _initial_values(rig, shape)
    if role != "counts":
        before = rig.given.values if rig.given and role == "q_pair" else []
        rig.given = Tables((1 + bool(before), *shape), before + values.ravel().tolist())
    form = rig.reading.choose(f"form of {name}", _forms(rig, name, by_action))
    if form == "an array":
        return values
    rows = dict(zip(states, values if by_action else values.tolist(), strict=True))
    if form == "a dict of rows":
        return defaultdict((lambda: np.zeros(len(actions))) if by_action else float, rows)
    nested = {s: dict(zip(actions, row.tolist(), strict=True)) for s, row in rows.items()}
    if form == "a dict of dicts":
        return nested
    return defaultdict(float, {(s, a): v for s, row in nested.items() for a, v in row.items()})
