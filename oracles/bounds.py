"""Proves how close values are to the solution of a Bellman equation, with no help from γ.

The error in v is the value of collecting its residuals: if w ≥ residual + W·w on every row, then
v + w is above the solution. Such a w is solved for with a margin added, and then checked.
"""

from dataclasses import replace

import numpy as np

from tdcheck.oracles import endings
from tdcheck.oracles.arrays import EPS, TINY, Floats, Indices
from tdcheck.oracles.bellman import Equations
from tdcheck.oracles.errors import PrecisionError
from tdcheck.oracles.policy_iteration import improve

TOLERANCE = 1e-8
_MARGINS = (1e-8, 1e-3, 1e2)  # as multiples of the residual
_PLATEAUS = (1e-15, 1e-13, 1e-11, 1e-9, 1e-7)  # as shares of the largest value
_SAFETY_LEAK = 1e-14


def bound_by_duration(
    equations: Equations, v: Floats, rows: Indices, allowance: float = 0.0
) -> float:
    """Both sides at once: above on every row, and below on the chosen ones."""
    advantages, rounding = equations.advantages(v)
    advantages[rows] = abs(advantages[rows])
    return float(_collected(equations, advantages + rounding + allowance, rows).max())


def bound_by_plateaus(equations: Equations, v: Floats, rows: Indices) -> float:
    """For where an agent can wander for ages, at next to no cost, among states of one value.

    Rounding would pile up over those steps. Letting the agent jump between such states removes the
    steps, and can only raise the values.
    """
    chosen = equations.select(rows)
    below = _excess(replace(chosen, rewards=-chosen.rewards), -v)
    return max(below, _excess(equations, v))


def _excess(equations: Equations, v: Floats) -> float:
    """How far above v the solution can be."""
    least, size = np.inf, float(abs(v).max())
    for share in 0, *_PLATEAUS:
        if least <= max(share, TOLERANCE / 100) * size:
            break
        labels = endings.plateaus(equations, v, share * size) if share else np.arange(len(v))
        joined = endings.without_loitering(equations.joined(labels)[0])
        heights = np.full(joined.n_states, -np.inf)
        np.maximum.at(heights, labels, v)
        advantages, rounding = joined.advantages(heights)
        w = _collected(joined, advantages + rounding, joined.best_rows(advantages))
        least = min(least, float((heights[labels] - v + w[labels]).max() + EPS * size))
    return least


def _collected(equations: Equations, residuals: Floats, rows: Indices) -> Floats:
    """A w that has passed the check, or else infinity."""
    exact = replace(equations, rewards=residuals, reward_errors=np.zeros_like(residuals))
    # The margin rewards delay, so without a further leak the search could end in a singular loop.
    leaky = replace(
        exact, leaks=exact.leaks + _SAFETY_LEAK * exact.outflows, duration=1 / _SAFETY_LEAK
    )
    size = abs(residuals[rows] / exact.outflows[rows]).max()
    w = np.zeros(equations.n_states)
    for margin in _MARGINS:
        rewards = residuals + margin * size * exact.outflows + 4 * TINY
        try:
            w, rows, _ = improve(replace(leaky, rewards=rewards), w, rows)
        except PrecisionError:
            break
        excess, rounding = exact.advantages(w)
        if (excess + rounding).max() <= 0:
            return w
    return np.full_like(w, np.inf)
