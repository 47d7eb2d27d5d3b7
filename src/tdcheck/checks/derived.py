"""What is made from the learned table, other than its policy. Its use is unknown, so these warn."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Lab, Stopped
from tdcheck.replay.trace import Trace

REDUCTIONS: dict[str, Callable[[Any], Any]] = {
    "mean": lambda rows: rows.mean(1),
    "sum": lambda rows: rows.sum(1),
    "minimum": lambda rows: rows.min(1),
    "first": lambda rows: rows[:, 0],
    "last": lambda rows: rows[:, -1],
    "largest magnitude": lambda rows: abs(rows).max(1),
    "positive part of the best": lambda rows: rows.max(1, initial=0),
}


def check(lab: Lab, findings: Findings) -> None:
    """One number a state may be anything, so only what fits every run is named."""
    if not (lab.first.table.watched and lab.first.table.per_action):
        return
    seen = [{*_slips(trace, _derived(lab, trace))} for trace in lab.traces[:2]]
    for name, warning, what in sorted(set.intersection(*seen)):
        message = f"has `{name:.40}`, which is {what}" if name else f"returns {what}"
        is_all = not (name or lab.first.run.returned or lab.first.run.policy)
        if lab.demanded and is_all and warning == "wrong-state-values":
            findings.observe("wrong-result", message=message)
        else:
            findings.warn(warning, message)


def _derived(lab: Lab, trace: Trace) -> list[tuple[str, list[float]]]:
    run = trace.run
    found = [("", run.state_values.values)] if run.state_values else []
    found += [("", array) for array in run.arrays]
    if lab.profile.policies_aside:
        with suppress(Stopped):
            found += lab.run(lab.varied(trace.probe, asks_aside=True)).arrays_aside.items()
    return found


def _slips(trace: Trace, derived: list[tuple[str, list[float]]]) -> Iterator[tuple[str, str, str]]:
    record, probe = trace.table, trace.probe
    states = sorted({step.state for step in trace.steps})
    layers = np.array([[layer[state] for state in states] for layer in record.final])
    rows, slack = layers.mean(0), probe.n_actions * record.tolerance
    for name, array in derived:
        if len(array) == probe.n_states and not np.allclose(
            np.take(array, states), rows.max(1), 0, slack
        ):
            for word, reduce in REDUCTIONS.items():
                if np.allclose(np.take(array, states), reduce(rows), 0, slack):
                    what = f"the {word} of each state's action values, where V is their maximum"
                    yield name, "wrong-state-values", what
        if len(array) == probe.n_actions and any(array) and _reduces_over_states(trace, array):
            yield name, "wrong-axis", "a maximum over states, where one over actions is meant"
        if len(array) == probe.n_states * probe.n_actions:
            shares = np.reshape(array, (probe.n_states, -1))[states]
            if _are_misweighted(shares, rows):
                yield name, "policy-not-greedy", "a policy whose probabilities do not sum to 1"
    if len(layers) == 2 and (result := trace.run.returned) and len(result.shape) == 3:
        given = np.reshape(result.values, result.shape)[:, states]
        is_alike = given.shape[1:] == rows.shape
        if is_alike and any(np.allclose(given, layer, 0, slack) for layer in layers):
            yield "", "one-table-returned", "one of its two tables, and so half of what it learned"


def _are_misweighted(shares: Any, rows: Any) -> bool:
    """Two sizes of weight, the larger on each best action."""
    best = shares[np.arange(len(rows)), rows.argmax(1)]
    is_policy = len({*shares.round(9).flat}) == 2 and shares.min() >= 0
    is_policy = is_policy and (best == shares.max()).all() and shares.max() <= 1
    is_visits = ((shares > 0) == (rows != 0)).all() and not shares.all()
    return bool(is_policy and not is_visits and not np.allclose(shares.sum(1), 1, atol=1e-3))


def _reduces_over_states(trace: Trace, array: list[float]) -> bool:
    watched, shape = trace.run.watched, (-1, trace.probe.n_states, trace.probe.n_actions)
    if not watched or watched.initial.shape[1:] != shape[1:]:
        return False
    values = dict(enumerate(watched.initial.values)) | {i: new for _, i, new in watched.writes}
    table = np.reshape([*values.values()], shape).mean(0)
    return any(np.allclose(array, wrong) for wrong in (table.argmax(0), table.max(0)))
