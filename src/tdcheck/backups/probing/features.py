"""Measures a learner's features, on episodes of one step.

There every linear method makes the same update, Δw = α·(R − wᵀx)·x. Its direction is that of x, and
how its size follows R and w tells α from the length of x.
"""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from tdcheck.backups.probing.course import Course, history
from tdcheck.model.backups import Weights
from tdcheck.reference.rules import Vector
from tdcheck.replay.trace import Trace

OPENING = 110  # episodes of one step, before those that are judged
_FEWEST_VISITS = 3
Pair = tuple[int, int]


class Unmeasurable(Exception):
    """These weights do not show what their features are."""

    def __init__(self, evidence: str, *, is_wrong: bool) -> None:
        super().__init__(evidence)
        self.evidence, self.is_wrong = evidence, is_wrong


class _Visits(NamedTuple):
    """Of one pair: each moved the weights by `sizes`·`direction`, from `values`·|x|."""

    times: Vector
    direction: Vector
    sizes: Vector
    rewards: Vector
    values: Vector


def measured(trace: Trace, weights: Weights, *, per_action: bool) -> Course:
    w = history(_moved(weights), len(trace.steps))
    if not (w.size and np.isfinite(w).all()):
        problem = "came to hold NaN or infinity" if w.size else "never changed"
        raise Unmeasurable(f"Its weights {problem}.", is_wrong=True)
    slack = max(1e-5, 3e4 * trace.run.precision)
    changes = np.diff(w, axis=0)
    tolerances = slack * np.abs(changes).max(1) + 64 * trace.run.precision * np.abs(w[1:]).max(1)
    times: defaultdict[Pair, list[int]] = defaultdict(list)
    for episode in trace.episodes[:OPENING]:
        step = trace.steps[episode.start]
        if len(episode) == 1 and step.terminated:
            times[step.state, step.action * per_action].append(episode.start)
    visits = {
        pair: _visits(trace, w, np.array(when), tolerances)
        for pair, when in times.items()
        if len(when) >= _FEWEST_VISITS
    }
    if len(visits) < 2 or len(trace.episodes) <= OPENING:
        raise Unmeasurable("It played too few episodes to show its features.", is_wrong=False)
    fits = {pair: _scales(each, tolerances) for pair, each in visits.items()}
    if odd := [pair for pair, fit in fits.items() if fit is None]:
        seen = f"In episodes of one step from state {odd[0][0]}, its weights did not move by"
        is_wrong = not _has_schedule(list(visits.values()))
        raise Unmeasurable(f"{seen} α·(R − wᵀx)·x, for any features x.", is_wrong=is_wrong)
    actions = range(trace.probe.n_actions)
    features = {s: np.full((len(actions), w.shape[1]), np.nan) for s in trace.probe.live}
    alphas = {}
    for (state, action), fit in fits.items():
        assert fit
        for each in [action] if per_action else actions:
            features[state][each] = fit[1] * visits[state, action].direction
            alphas[state, each] = fit[0]
    alpha = max(alphas.values())
    shares = {pair: each / alpha for pair, each in alphas.items()}
    episodes = trace.episodes[OPENING:]
    return Course(trace, episodes, w, features, tolerances, per_action, False, alpha, shares)


def _moved(weights: Weights) -> Weights:
    """A weight that never changes is of no feature that was met."""
    cells = {cell: n for n, cell in enumerate(sorted({cell for _, cell, _ in weights.writes}))}
    writes = [(look, cells[cell], value) for look, cell, value in weights.writes]
    return replace(weights, initial=[weights.initial[cell] for cell in cells], writes=writes)


def _visits(trace: Trace, w: Vector, times: Vector, tolerances: Vector) -> _Visits:
    at = times.astype(int)
    changes = w[at + 1] - w[at]
    largest = changes[np.abs(changes).max(1).argmax()]
    direction = largest / (np.linalg.norm(largest) or 1.0)
    sizes = changes @ direction
    if (np.abs(changes - np.outer(sizes, direction)).max(1) > tolerances[at]).any():
        seen = f"In episodes of one step from state {trace.steps[at[0]].state}, the same action"
        raise Unmeasurable(f"{seen} moved its weights in different directions.", is_wrong=True)
    return _Visits(times, direction, sizes, np.take(trace.rewards, at), w[at] @ direction)


def _scales(visits: _Visits, tolerances: Vector) -> tuple[float, float] | None:
    """α and the signed length c of x, from size = α·c·R − α·c²·value."""
    terms = np.stack([visits.rewards, -visits.values], 1)
    (along, square), *_ = np.linalg.lstsq(terms, visits.sizes, None)
    slack = 4 * np.sqrt(len(visits.direction)) * tolerances[visits.times.astype(int)].max()
    if not (along and square > 0) or np.abs(terms @ (along, square) - visits.sizes).max() > slack:
        return None
    return float(along**2 / square), float(square / along)


def _has_schedule(pairs: list[_Visits]) -> bool:
    """Whether a step size that falls smoothly, overall or for each pair, would explain them."""
    return any(_falls(pairs, [clock(each) for each in pairs]) for clock in _CLOCKS)


_CLOCKS = (
    lambda visits: visits.times / OPENING,
    lambda visits: np.arange(len(visits.times)) / OPENING,
)


def _falls(pairs: list[_Visits], clocks: list[Vector]) -> bool:
    """1/α is taken to be a polynomial in the root of the clock, and 1 at first."""
    sizes, clock = np.concatenate([each.sizes for each in pairs]), np.concatenate(clocks)
    own = np.zeros((len(sizes), 2 * len(pairs)))
    for n, (each, start) in enumerate(zip(pairs, np.cumsum([0, *map(len, clocks)]), strict=False)):
        own[start : start + len(each.sizes), 2 * n : 2 * n + 2] = np.c_[each.rewards, -each.values]
    powers = np.sqrt(clock)[:, None] ** np.arange(1, 5)
    terms = np.c_[own, -powers * sizes[:, None]]
    solved, *_ = np.linalg.lstsq(terms, sizes, None)
    is_fit = np.linalg.norm(terms @ solved - sizes) < 0.03 * np.linalg.norm(sizes)
    return bool(is_fit and (powers @ solved[-4:])[clock.argmax()] > 1e-3)


def shares_out(course: Course, given: float) -> bool:
    """Whether its step size is the given one, whole or divided by a measure of the features."""
    pairs = [(course.features[s][a], share) for (s, a), share in course.shares.items()]
    used = [(course.alpha or 0.0) * share for _, share in pairs]
    present = np.array([np.abs(x) > 1e-6 * np.abs(x).max() for x, _ in pairs])
    has_bias = present.sum(0).max() >= len(course.features)
    for divisors in (
        1.0,
        present.sum(1),
        np.maximum(1, present.sum(1) - has_bias),
        np.array([x @ x for x, _ in pairs]),
        np.array([np.abs(x).sum() for x, _ in pairs]),
    ):
        if np.allclose(used, given / divisors, rtol=0.02):
            return True
    return False
