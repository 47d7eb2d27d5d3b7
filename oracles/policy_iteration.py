"""Solves Bellman equations to rounding, and proves how close the answer is."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tdcheck.oracles import endings
from tdcheck.oracles.arrays import EPS, Floats, Indices
from tdcheck.oracles.bellman import Equations
from tdcheck.oracles.errors import DivergenceError
from tdcheck.oracles.linear import chain_values

TOLERANCE = 1e-8
_SWEEPS_PER_LOOK = 8


class Optimum(NamedTuple):
    v: Floats
    rows: Indices
    error_bound: float


class _Endless(Exception):
    """Carries a state from which the episode does not end."""


def optimise(equations: Equations, guess: Floats | None = None) -> Optimum:
    if np.isfinite(equations.duration):
        return _discounted(equations, guess)
    merged = endings.merge_idle_regions(equations)
    cause = "its episode never ends and the rewards never stop"
    try:
        steps = endings.steps_to_end(merged.equations)
        _require_ending(steps)
        cause = "a loop whose rewards add up or cancel can be followed for ever"
        v, rows = _warm_up(merged.equations)
        stuck = np.isinf(endings.steps_to_end(merged.equations.select(rows)))
        if stuck.any():
            rows = np.where(stuck, endings.rows_towards(merged.equations, steps), rows)
        v, rows = _improve(merged.equations, v, rows)
        bound = _bound_by_duration(merged.equations, v, rows)
    except _Endless as endless:
        state = int(np.argmax(merged.labels == endless.args[0]))
        raise DivergenceError(
            f"at γ = 1 state {state} has no finite value: {cause}. Use γ < 1 or a horizon"
        ) from None
    return Optimum(v[merged.labels], merged.original_rows(rows), bound)


def _discounted(equations: Equations, guess: Floats | None) -> Optimum:
    v, rows = _warm_up(equations, guess)
    if not np.array_equal(v, equations.best(equations.backup(v))):
        v, rows = _improve(equations, v, rows)
    advantages, rounding = equations.advantages(v)
    residual = max((advantages + rounding).max(), (rounding - advantages)[rows].max())
    # The last term covers the rounding of γ itself.
    bound = float(residual + EPS * abs(v).max()) * equations.duration
    if bound > TOLERANCE / 10:
        bound = min(bound, _bound_by_duration(equations, v, rows, EPS * abs(v).max()))
    return Optimum(v, rows, bound)


def _warm_up(equations: Equations, guess: Floats | None = None) -> tuple[Floats, Indices]:
    """Value iteration until the greedy policy settles, since sweeps are cheaper than solves."""
    v = np.zeros(equations.n_states) if guess is None else guess
    rows = equations.best_rows(equations.backup(v))
    if guess is not None or len(rows) == len(equations.rewards):
        return v, rows
    for _ in range(min(equations.n_states // _SWEEPS_PER_LOOK, 4 * int(len(v) ** 0.5))):
        for _ in range(_SWEEPS_PER_LOOK):
            scores = equations.backup(v)
            v = equations.best(scores)
        previous, rows = rows, equations.best_rows(scores)
        if (v - scores[previous] <= 1e-6 * abs(v)).all():
            break
    return v, rows


def _improve(equations: Equations, v: Floats, rows: Indices) -> tuple[Floats, Indices]:
    """Policy iteration from a policy that ends. Only a loop that pays can tempt it not to end."""
    tried = set()
    while True:
        v = chain_values(equations.select(rows), v)
        if not np.isfinite(v).all():
            raise ValueError("the values overflow floating point; scale the rewards down")
        advantages, rounding = equations.advantages(v)
        best = equations.best_rows(advantages - rounding)
        noise = rounding[best] + rounding[rows] + EPS * (abs(v) + EPS * abs(v).max())
        better = np.where(advantages[best] - advantages[rows] > noise, best, rows)
        # Any return to a policy, not just the last one, means that only rounding is left.
        tried.add(hash(rows.tobytes()))
        if hash(better.tobytes()) in tried:
            return v, rows
        rows = better
        if np.isinf(equations.duration):
            _require_ending(endings.steps_to_end(equations.select(rows)))


def _require_ending(steps: Floats) -> None:
    if np.isinf(steps).any():
        raise _Endless(int(steps.argmax()))


def _bound_by_duration(
    equations: Equations, v: Floats, rows: Indices, allowance: float = 0.0
) -> float:
    """A bound that needs no discount: the error in v is the value of collecting its residuals.

    If w ≥ residual + W·w on every row then v + w is above the solution, and likewise on the chosen
    rows from below. Such a w is solved for with a margin added, and then checked.
    """
    advantages, rounding = equations.advantages(v)
    rounding = rounding + allowance
    residuals = advantages + rounding
    residuals[rows] = abs(advantages[rows]) + rounding[rows]
    exact = replace(equations, rewards=residuals, reward_errors=np.zeros_like(residuals))
    margin = max(1e-4 * residuals[rows].max(), float(np.finfo(float).tiny) / EPS)
    for _ in range(3):
        w, rows = _improve(replace(exact, rewards=residuals + margin), np.zeros_like(v), rows)
        excess, rounding = exact.advantages(w)
        if (excess + rounding).max() <= 0 <= w.min():
            return float(w.max())
        margin *= 1e3
    return np.inf
