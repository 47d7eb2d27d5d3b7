"""The tables of a run, cut down to the states that it touched."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tdcheck.model.run import History, Run, Tables

Cell = tuple[int, int, int]  # which table, state, action (0 for state values)
Table = list[dict[int, list[float]]]  # table[layer][state][column]; NaN marks an unknown value
Look = tuple[int, dict[Cell, float]]  # before this step, these entries took these values

# Leaves room for single-precision intermediates and for guards such as `count + 1e-8`.
RELATIVE_SLACK = 2e-6
COARSEST_ROUNDING = 2  # decimals


@dataclass(eq=False)
class TableRecord:
    """How the table changed. Unless it was watched, there is one look, at the end."""

    per_action: bool
    watched: bool
    initial: Table
    looks: list[Look]
    precision: float
    round_inputs: bool = False  # then round values do not mean that the code rounds

    @property
    def layers(self) -> int:
        return len(self.initial)

    @property
    def shape(self) -> tuple[bool, int]:
        return self.per_action, self.layers

    def validate(self, n_actions: int) -> None:
        if self.per_action and any(len(row) < n_actions for row in self.initial[0].values()):
            raise ValueError("its table has fewer columns than the env has actions")
        if not 0 <= self.precision <= np.finfo(np.float16).eps:
            raise ValueError("its table is less precise than any float")

    def only(self, layer: int) -> TableRecord:
        looks = [
            (look, {(0, s, a): value for (k, s, a), value in writes.items() if k == layer})
            for look, writes in self.looks
        ]
        return replace(self, initial=[self.initial[layer]], looks=looks)

    @cached_property
    def final(self) -> Table:
        table = copied(self.initial)
        for _, writes in self.looks:
            for (layer, state, column), value in writes.items():
                table[layer][state][column] = value
        return table

    @cached_property
    def rounding(self) -> float:
        values = [value for _, writes in self.looks for value in writes.values()]
        return 0.0 if self.round_inputs else rounding_of(values)

    @cached_property
    def tolerance(self) -> float:
        """The most by which a right value can differ from its replay."""
        table = copied(self.initial)
        values, move = [], 0.0
        for _, writes in self.looks:
            for (layer, state, column), value in writes.items():
                move = max(move, abs(value - table[layer][state][column]))
                table[layer][state][column] = value
                values.append(value)
        size = max(map(abs, values), default=0.0)
        return RELATIVE_SLACK * move + 16 * self.precision * size + 2 * self.rounding + 1e-13


def copied(table: Table) -> Table:
    return [{state: row.copy() for state, row in layer.items()} for layer in table]


def rounding_of(values: list[float]) -> float:
    """The unit to which the code rounds its values, if it does."""
    decimals = next((d for d in range(6) if all(round(v, d) == v for v in values)), 0)
    return 10.0**-decimals if decimals >= COARSEST_ROUNDING and len(values) > 3 else 0.0


def _shape(tables: Tables) -> tuple[int, int, int]:
    layers, states, columns = (*tables.shape, 1)[:3]
    if layers not in (1, 2) or columns < 1 or layers * states * columns != len(tables.values):
        raise ValueError("its table does not have the shape that it claims")
    return layers, states, columns


def _cut(tables: Tables, states: Iterable[int]) -> Table:
    layers, size, columns = _shape(tables)
    values = np.reshape(tables.values, (layers, size, columns))
    return [
        {s: layer[s].tolist() if s < size else [0.0] * columns for s in states} for layer in values
    ]


def _cell(index: int, shape: tuple[int, int, int]) -> Cell:
    row, column = divmod(index, shape[2])
    layer, state = divmod(row, shape[1])
    if not 0 <= layer < shape[0]:
        raise ValueError("it writes outside its table")
    return layer, state, column


def from_history(
    history: History,
    precision: float,
    states: set[int],
    first_visit: Mapping[tuple[int, int], int],
    default: float,
) -> TableRecord:
    """`default` stands for what a dict does not hold, unless the dict shows its own."""
    shape = _shape(history.initial)
    per_action = len(history.initial.shape) == 3
    cells = {index: _cell(index, shape) for index in {write[1] for write in history.writes}}
    writes = [(look, cells[index], value) for look, index, value in history.writes]
    initial = _cut(history.initial, states | {cell[1] for cell in cells.values()})
    absent = {_cell(index, shape) for index in history.initial.absent}
    births = {cell: (look, value) for look, cell, value in reversed(writes) if cell in absent}
    # An entry that appears before anything can be learned about it shows its initial value.
    revealed = {c: v for c, (look, v) in births.items() if first_visit.get(c[1:], look) >= look}
    defaults = set(revealed.values()) or {default}
    default = defaults.pop() if len(defaults) == 1 else math.nan
    looks: dict[int, dict[Cell, float]] = {}
    for look, cell, value in writes:
        if cell not in births or births[cell] != (look, revealed.get(cell, default)):
            looks.setdefault(look, {})[cell] = value
    for layer, state, column in absent:
        if state in initial[layer]:
            initial[layer][state][column] = revealed.get((layer, state, column), default)
    return TableRecord(per_action, True, initial, sorted(looks.items()), precision)


def from_result(run: Run, result: Tables, states: set[int], steps: int) -> TableRecord:
    shape = _shape(result)
    final = _cut(result, states)
    blank = Tables(result.shape, [0.0] * len(result.values))
    known = (t for t in (run.initial, run.given) if t and t.shape == result.shape)
    start = next(known, blank)
    initial = _cut(Tables(start.shape, np.nan_to_num(start.values).tolist()), states)
    writes = {
        (layer, state, column): final[layer][state][column]
        for layer in range(shape[0])
        for state in states
        for column in range(shape[2])
    }
    return TableRecord(len(result.shape) == 3, False, initial, [(steps, writes)], run.precision)


def returns_its_table(watched: TableRecord, result: Tables) -> bool:
    """Whether the result is the watched table or, of a pair, the sum, the mean or one of them."""
    states = sorted(watched.final[0])
    live = np.array([[layer[s] for s in states] for layer in watched.final])
    given = np.array([[layer[s] for s in states] for layer in _cut(result, states)])
    if given.shape[1:] != live.shape[1:]:
        return False
    held = np.ones(given.shape, dtype=bool)
    for layer, state, column in (_cell(index, _shape(result)) for index in result.absent):
        if state in watched.final[0]:
            start = watched.initial[0][state][column]
            held[layer, states.index(state), column] = live[0, states.index(state), column] != start
    held &= ~np.isnan(live).any(0)
    slack = watched.tolerance + rounding_of(given.ravel().tolist())
    views = [live, live[::-1]] if len(given) == len(live) else [live.sum(0), live.mean(0), *live]
    return any(np.isclose(view, given, 0, slack, equal_nan=True)[held].all() for view in views)


class Timeline:
    """Any state's rows at any look."""

    def __init__(self, initial: Table, looks: list[Look]) -> None:
        self._span = looks[-1][0] + 1 if looks else 1
        states = list(initial[0])
        start = np.array([[layer[state] for layer in initial] for state in states])
        written = [(look, *cell, value) for look, cells in looks for cell, value in cells.items()]
        *places, values = np.reshape(written, (-1, 5)).T
        look, layer, state, column = np.array(places, dtype=int)
        # A version of a state's rows for its start and for each write, in order of state and time.
        keys = np.concatenate([np.multiply(states, self._span), state * self._span + look])
        rows = np.zeros((len(keys), *start.shape[1:]))
        known = np.zeros(rows.shape, dtype=bool)
        rows[: len(states)], known[: len(states)] = start, True
        cells = np.arange(len(states), len(keys)), layer, column
        rows[cells], known[cells] = values, True
        order = np.argsort(keys, kind="stable")
        latest = np.maximum.accumulate(known[order] * np.arange(len(keys))[:, None, None])
        self._keys, self._rows = keys[order], np.take_along_axis(rows[order], latest, 0)

    def rows(self, states: ArrayLike, looks: ArrayLike) -> NDArray[np.float64]:
        """Indexed by query, table and action."""
        keys = np.multiply(states, self._span) + np.minimum(looks, self._span - 1)
        return np.asarray(self._rows[np.searchsorted(self._keys, keys, side="right") - 1])
