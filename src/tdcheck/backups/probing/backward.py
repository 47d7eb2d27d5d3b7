"""The methods that learn from each step's own error: along its features, or a trace of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tdcheck.algorithms.methods import Target
from tdcheck.backups.probing.course import Course
from tdcheck.backups.probing.fitting import Recipe, Sequel
from tdcheck.reference import rules
from tdcheck.reference.rules import Vector
from tdcheck.reference.traces import Trace, traced


class _Carried(NamedTuple):
    z: Vector
    old_value: float


def next_actions(course: Course, t: int, episode: range) -> range:
    """After an episode's last step, the action chosen is never played."""
    if t == episode[-1]:
        return range(course.trace.probe.n_actions if course.per_action else 1)
    return range(action := course.steps[t + 1].action, action + 1)


def next_values(
    course: Course, t: int, episode: range, w: Vector, target: Target, epsilon: float
) -> list[tuple[float, tuple[str, ...]]]:
    """Each with its notes."""
    step = course.steps[t]
    if step.terminated:
        return [(0.0, ())]
    row = (course.features[step.next_state] @ w).tolist()
    if target in ("state", "played"):
        values = [row[action] for action in next_actions(course, t, episode)]
    elif np.isnan(row).any():
        values = [np.nan]
    else:
        values = [rules.epsilon_greedy_value(row, epsilon * (target == "expected"))]
    is_capped = t == episode[-1] and not step.truncated
    return [(value, ()) for value in values] + [(0.0, ("cap-as-terminal",))] * is_capped


@dataclass(frozen=True, kw_only=True)
class Backward(Recipe):
    gamma: float
    target: Target
    lam: float = 0.0
    epsilon: float = 0.0  # of an expected target
    trace: Trace = "accumulating"
    is_true_online: bool = False
    is_cut: bool = False  # as Watkins's is
    clears_others: bool = False
    least: float = 0.0  # a trace below this is dropped

    def sequels(
        self, course: Course, t: int, episode: range, w: Vector, alpha: float, memory: Any
    ) -> Iterator[Sequel]:
        step, x, alpha = course.steps[t], course.x(t), alpha * course.share(t)
        value = float(x @ w)
        z, old_value = memory or _Carried(np.zeros_like(x), value)
        if self.least:
            z = z * (np.abs(z) * self.gamma * self.lam >= self.least)
        if self.clears_others:
            z = z * ((x != 0) | ~(np.abs(course.features[step.state]) > 1e-9).any(0))
        marks = x * (np.abs(x) > 1e-9)  # measuring leaves specks
        for decay, liberty in self._decays(course, t, z):
            later = traced(self.trace, z, marks, decay, alpha)
            for next_value, notes in next_values(course, t, episode, w, self.target, self.epsilon):
                delta = rules.td_error(step.reward, self.gamma, next_value, value)
                drift = (value - old_value) * self.is_true_online
                change = rules.true_online_step(later, x, delta, drift, alpha)
                yield Sequel(change, _Carried(later, next_value), notes + liberty)

    def _decays(self, course: Course, t: int, z: Vector) -> Iterator[tuple[float, tuple[str, ...]]]:
        """It may have chosen before the last update, and may cut at a random greedy action."""
        decay = self.gamma * self.lam
        if not (self.is_cut and z.any()):
            yield decay, ()
            return
        state, action, *_ = course.steps[t]
        rows = course.weights[t - 1 : t + 1] @ course.features[state].T
        gaps = rows.max(1) - rows[:, action]
        if not (gaps > course.tolerances[t]).all():
            yield decay, ("kept",)
        is_sole_best = ((rows >= rows[:, [action]] - course.tolerances[t]).sum(1) == 1).all()
        yield 0.0, ("cut",) * bool(is_sole_best)

    def is_credible(self, course: Course, notes: Mapping[str, int]) -> bool:
        return notes["cut"] <= 2 * notes["kept"] + 4


@dataclass(frozen=True, kw_only=True)
class Postponed(Recipe):
    """The same updates, made when the episode is over."""

    online: Backward
    is_frozen: bool

    def sequels(
        self, course: Course, t: int, episode: range, w: Vector, alpha: float, memory: Any
    ) -> Iterator[Sequel]:
        total = np.zeros_like(w)
        if t < episode[-1]:
            yield Sequel(total)
            return
        for each in episode:
            seen = w if self.is_frozen else w + total
            offered = list(self.online.sequels(course, each, episode, seen, alpha, memory))
            if each == t:
                yield from (last._replace(change=total + last.change) for last in offered)
            total, memory = total + offered[0].change, offered[0].memory
