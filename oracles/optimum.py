"""Solves Bellman equations to rounding, with a proof of how close the answer is."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tdcheck.oracles import endings
from tdcheck.oracles.arrays import EPS, Floats, Indices
from tdcheck.oracles.bellman import Equations
from tdcheck.oracles.bounds import TOLERANCE, bound_by_duration, bound_by_plateaus
from tdcheck.oracles.errors import DivergenceError
from tdcheck.oracles.policy_iteration import improve, warm_up

_CANCELLING = 1e-13  # a loop's rewards cancel if they sum to this share of their sizes, or less


class Optimum(NamedTuple):
    v: Floats
    rows: Indices
    error_bound: float


def optimise(equations: Equations, guess: Floats | None = None) -> Optimum:
    if np.isfinite(equations.duration):
        return _discounted(equations, guess)
    merged = endings.merge_idle_regions(equations)
    steps = endings.steps_to_end(merged.equations)
    if np.isinf(steps).any():
        state, cause = int(steps.argmax()), "its episode never ends and the rewards never stop"
    elif (looping := _in_loop_that_does_not_lose(merged.equations)) is not None:
        state, cause = looping, "a loop whose rewards add up or cancel can be followed for ever"
    else:
        v, rows, bound = _episodic(merged.equations, steps)
        return Optimum(v[merged.labels], merged.original_rows(rows), bound)
    raise DivergenceError(
        f"at γ = 1 state {np.argmax(merged.labels == state)} has no finite value: {cause}. "
        "Use γ < 1 or a horizon"
    )


def _discounted(equations: Equations, guess: Floats | None) -> Optimum:
    v, rows = warm_up(equations, guess)
    if not np.array_equal(v, equations.best(equations.backup(v))):
        v, rows, _ = improve(equations, v, rows)
    advantages, rounding = equations.advantages(v)
    residual = max((advantages + rounding).max(), (rounding - advantages)[rows].max())
    allowance = EPS * float(abs(v).max())  # for the rounding of γ itself
    bound = float(residual + allowance) * equations.duration
    if bound > TOLERANCE / 10 * min(1, abs(v).max()):
        bound = min(bound, bound_by_duration(equations, v, rows, allowance))
    return Optimum(v, rows, bound)


def _episodic(whole: Equations, steps: Floats) -> Optimum:
    """For γ = 1, where every state can end and every loop loses."""
    equations = endings.without_loitering(whole)
    v, rows = warm_up(equations)
    trapped = endings.trapped(equations.select(rows))
    if trapped.any():
        rows = np.where(trapped, endings.rows_towards(equations, steps), rows)
    v, rows, _ = improve(equations, v, rows)
    bound = bound_by_duration(equations, v, rows)
    if bound > TOLERANCE / 10 * abs(v).max():
        bound = min(bound, bound_by_plateaus(equations, v, rows))
    return Optimum(v, np.flatnonzero(~endings.loitering(whole))[rows], bound)


def _in_loop_that_does_not_lose(equations: Equations) -> int | None:
    """Judges the loops apart from the rest, whose rewards could drown theirs in rounding.

    An agent that may stop in any state goes on for ever only if a loop pays.
    """
    paying = (equations.leaks == 0) & (equations.rewards > 0)
    if not paying.any():
        return None
    looping, _ = endings.end_components(equations, equations.leaks == 0)
    if not (looping & paying).any():
        return None
    tilted = equations.rewards + _CANCELLING * abs(equations.rewards)
    loops, stops = replace(equations, rewards=tilted).stopping(~looping).with_stops()
    return improve(loops, np.zeros(loops.n_states), stops)[2]
