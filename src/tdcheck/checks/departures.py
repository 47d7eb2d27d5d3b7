"""Says how code that no rule explains departs from the closest one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tdcheck.checks.evidence import describe_cell, number
from tdcheck.replay.agenda import Stray, agenda
from tdcheck.replay.engine import replay
from tdcheck.replay.rule import Rule
from tdcheck.replay.trace import Trace

ENOUGH = 20  # writes
SLIGHT = 0.1  # of a usual change


class Writes(NamedTuple):
    """The updates that could be held against a look. Each field has an entry for each."""

    step: Any
    old: Any
    target: Any
    tail: Any  # the value bootstrapped from, or 0
    rate: Any
    new: Any
    is_right: Any


def _writes(rule: Rule, trace: Trace) -> Writes:
    rows = []
    for update, effect in replay(rule, trace, forgive=True).made:
        target, rate = effect.choice.target, effect.rate
        if 0 < rate < 1 and abs(effect.error) < 1e5:
            old, tail = (effect.new - rate * target) / (1 - rate), effect.choice.tail or 0.0
            is_right = abs(effect.error) <= trace.table.tolerance
            rows.append((update.step, old, target, tail, rate, effect.new - effect.error, is_right))
    writes = Writes(*np.reshape(rows, (-1, len(Writes._fields))).T)
    return writes._replace(step=writes.step.astype(int), is_right=writes.is_right > 0)


def _strays(rule: Rule, trace: Trace) -> Iterator[Stray]:
    items = agenda(rule, trace, frozenset())
    return (item for item in items if isinstance(item, Stray) and item.cell[1] in trace.live)


def wrong_weights(rule: Rule, traces: Sequence[Trace]) -> str:
    """Where each write is one mix of the old value, the reward and the next value, but not ours."""
    if "n" in rule.uses or rule.gamma is not None or rule.alpha is not None:
        return ""
    said = []
    for trace in traces:
        w, gamma = _writes(rule, trace), rule.value("gamma", trace)
        if len(w.step) < ENOUGH or np.count_nonzero(w.tail) < 10 or any(_strays(rule, trace)):
            return ""
        terms = np.transpose([w.old, w.target - gamma * w.tail, w.tail])
        weights = np.linalg.lstsq(terms, w.new, rcond=None)[0]
        if np.abs(terms @ weights - w.new).max() > trace.table.tolerance:
            return ""
        kept, _, ahead = weights
        # Another step size, or rewards on another scale or of another sign, may be meant.
        if abs(ahead - gamma * (1 - kept)) < 1e-4:
            return ""
        alpha = rule.value("alpha", trace)
        mix = "{}·old + {}·reward + {}·next"
        found, right = (
            mix.format(*(number(round(each, 4)) for each in three))
            for three in (weights, (1 - alpha, alpha, alpha * gamma))
        )
        said.append(f"With α={alpha:g} and γ={gamma:g}, each new value is {found}, not {right}")
    return said[0]


def described(rule: Rule, trace: Trace) -> str:
    """Completes "it …", or is empty. It rests on one run, and so never convicts."""
    w, record = _writes(rule, trace), trace.table
    start, end = (np.abs([*table[0].values()]).max() for table in (record.initial, record.final))
    if rule.suits_long_episodes and end > 100 * (start + sum(map(abs, trace.rewards))):
        return f"lets its values grow without bound, to {end:.2g}, as a negative α would"
    if not trace.table.watched or len(w.step) < ENOUGH:
        return ""
    if skipped := _skipped(rule, trace):
        return f"follows the rule except {skipped}: there it learns nothing"
    if stray := next(_strays(rule, trace), None):
        entry = describe_cell(trace, stray.cell)
        return f"changes entries that a step does not belong to, such as {entry}"
    if w.is_right.all():
        return "changes both of its tables in one step" * (rule.layers == 2)
    first = int(np.argmin(w.is_right))
    episodes = sum(episode.stop <= w.step[first] for episode in trace.episodes)
    error, change = w.target - w.old, w.new - w.old
    if (
        first
        and len(change) > first + 5
        and (error * change <= 0)[first:][:ENOUGH].all()
        and change[first + 5]
    ):
        return f"moves values away from their targets after {episodes} episodes: α turns negative"
    if first >= 2 * ENOUGH and w.is_right[first:].mean() < 0.9:
        what = "its discount or its next value" if w.is_right[w.tail == 0].all() else "its update"
        return f"follows the rule for {episodes} episodes, and then {what} changes"
    if w.is_right.mean() > 0.3:
        kinds = [(kind.sum(), words) for words, kind in _kinds(trace, w) if w.is_right[~kind].all()]
        if kinds and min(kinds)[0] <= 1.5 * np.count_nonzero(~w.is_right):
            return f"follows the rule except {min(kinds)[1]}"
    worst = np.abs(change - w.rate * error).max()
    if worst < SLIGHT * np.abs(change).max():
        return f"misses the right value by up to {worst:.2g} at each step, as if rounded or noisy"
    if (np.diff(change[np.argsort(error)]) > -trace.table.tolerance).all():
        return "moves each value by another function of its error than α times it"
    if w.tail.any() and not w.tail.all() and w.is_right[w.tail == 0].mean() > 0.5:
        return "is right where the next value is 0, so it bootstraps from a wrong one"
    return ""


def _skipped(rule: Rule, trace: Trace) -> str:
    """The kind of step that is exactly those after which nothing changed."""
    steps = np.concatenate([np.arange(e.start, e.stop - 1) for e in trace.episodes])
    is_idle = ~np.isin(steps + 1, [look for look, _ in trace.table.looks])
    if "n" in rule.uses or not 2 < is_idle.sum() < 0.8 * len(steps):
        return ""
    return next((words for words, kind in _steps(trace, steps) if (kind == is_idle).all()), "")


def _kinds(trace: Trace, w: Writes) -> Iterator[tuple[str, Any]]:
    for words, values in (("error", w.target - w.old), ("next value", w.tail)):
        yield f"where the {words} is negative", values < 0
        yield f"where the {words} is positive", values > 0
    yield "at an entry's first update", np.isclose(w.old, 0)
    yield "after an entry's first update", ~np.isclose(w.old, 0)
    yield from _steps(trace, w.step)


def _steps(trace: Trace, steps: Any) -> Iterator[tuple[str, Any]]:
    state, action, reward, following = np.array([trace.steps[step][:4] for step in steps]).T
    yield "where the reward is negative", reward < 0
    yield "where the reward is positive", reward > 0
    yield "where a step leaves the state as it was", state == following
    yield "where the reward is 0", reward == 0
    repeats = [step > 0 and trace.steps[step][:4] == trace.steps[step - 1][:4] for step in steps]
    yield "where a step repeats the one before", np.array(repeats)
    yield "at an episode's first step", np.isin(steps, [each.start for each in trace.episodes])
    rows = trace.timeline.rows(state.astype(int), steps).sum(1)
    played = rows[np.arange(len(rows)), action.astype(int) * trace.table.per_action]
    yield "where it explores", played < rows.max(1)
    for words, values in (("action", action), ("state", state), ("next state", following)):
        yield from ((f"where the {words} is {each:g}", values == each) for each in set(values))
