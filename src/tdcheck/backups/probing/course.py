"""One run on a probe: its steps, the weights before each, and the features of each pair."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tdcheck.model.backups import Weights
from tdcheck.reference.rules import Vector
from tdcheck.replay.tables import TableRecord
from tdcheck.replay.trace import Trace, TraceStep


@dataclass(frozen=True, eq=False)
class Course:
    trace: Trace
    episodes: Sequence[range]  # those to be judged
    weights: Vector  # before each step, and at the end
    features: Mapping[int, Vector]  # a row for each action; NaN where it is not known
    tolerances: Vector  # for the change at each step
    per_action: bool
    is_tabular: bool = True
    alpha: float | None = None  # as measured, where it may be shared out over the features
    shares: Mapping[tuple[int, int], float] = field(default_factory=dict)  # of that α, by pair

    @property
    def steps(self) -> Sequence[TraceStep]:
        return self.trace.steps

    @cached_property
    def changes(self) -> Vector:
        return np.diff(self.weights, axis=0)

    def x(self, t: int) -> Vector:
        step = self.steps[t]
        return self.features[step.state][step.action]  # type: ignore[no-any-return]

    def share(self, t: int) -> float:
        return self.shares.get(self.steps[t][:2], 1.0)

    def label(self, cell: int) -> str:
        for state, rows in self.features.items() if self.is_tabular else ():
            for action in np.flatnonzero(rows[:, cell]).tolist():
                return f"Q[{state}, {action}]" if self.per_action else f"V[{state}]"
        return "a weight"

    def as_trace(self) -> Trace:
        """With the values of its pairs for a table, to hold its actions against."""
        start, trace = self.episodes[0].start, self.trace
        values = {s: (self.weights[start:] @ rows.T).tolist() for s, rows in self.features.items()}
        looks = [
            (start + t, {(0, s, a): v for s in values for a, v in enumerate(values[s][t])})
            for t in range(1, len(self.weights) - start)
        ]
        initial = [{state: rows[0] for state, rows in values.items()}]
        record = TableRecord(True, True, initial, looks, trace.run.precision)
        return Trace(trace.probe, trace.run, trace.steps, list(self.episodes), record)


def of_table(trace: Trace) -> Course:
    record, actions = trace.table, trace.probe.n_actions
    rows = record.initial[0]
    width = len(next(iter(rows.values())))
    first = {state: width * place for place, state in enumerate(rows)}
    initial = [value for row in rows.values() for value in row]
    writes = [
        (look, first[state] + column, value)
        for look, cells in record.looks
        for (_, state, column), value in cells.items()
    ]
    weights = history(Weights(name="", initial=initial, writes=writes), len(trace.steps))
    unit, columns = np.eye(len(initial)), np.arange(actions) * record.per_action
    features = {state: unit[start + columns] for state, start in first.items()}
    tolerances = np.full(len(trace.steps), record.tolerance)
    return Course(trace, trace.episodes, weights, features, tolerances, record.per_action)


def history(weights: Weights, steps: int) -> Vector:
    """A row for each look."""
    rows = np.empty((steps + 1, len(weights.initial)))
    rows[0], last = weights.initial, 0
    for look, cell, value in weights.writes:
        rows[last + 1 : look + 1] = rows[last]
        rows[look, cell], last = value, look
    rows[last + 1 :] = rows[last]
    return rows
