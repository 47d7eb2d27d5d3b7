"""Exact values of a finite MDP.

    v_π(s) = Σ_a π(a|s)·q_π(s, a)       q(s, a) = E[R + γ·v(S')], with v(S') = 0 on termination
    v*(s)  = max_a q*(s, a)
    v_ε(s) = (1 − ε)·max_a q_ε(s, a) + ε·mean_a q_ε(s, a)

Every entry of `v` and `q`, and `start_value`, is within `error_bound` of the truth, rounding
included. So NumPy's warnings are off: the bound allows for underflow, and overflow is refused.
"""

from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from tdcheck.oracles.arrays import EPS, TINY, Floats, Indices, Mask
from tdcheck.oracles.bellman import Equations
from tdcheck.oracles.bounds import TOLERANCE
from tdcheck.oracles.errors import PrecisionError, fraction
from tdcheck.oracles.layouts import numbers
from tdcheck.oracles.mdp import MDP, SUM_TOLERANCE
from tdcheck.oracles.optimum import optimise

# Models with fewer states never wait for numba to load or compile.
LARGE = 1000


@dataclass(frozen=True, eq=False)
class Values:
    mdp: MDP = field(repr=False)
    v: Floats
    q: Floats
    error_bound: float

    @property
    def start_value(self) -> float:
        """The expected return from the start distribution."""
        return float(np.sum(self.mdp.start * self.v))


@dataclass(frozen=True, eq=False)
class Solution(Values):
    """`policy[s]` is an action that attains `v`; at γ = 1, not every argmax of `q` does."""

    policy: Indices
    epsilon: float = 0.0

    @cached_property
    def optimal_actions(self) -> Mask:
        """[s, a]: whether a ties for the best action in s, as far as `error_bound` can tell."""
        cutoff = self.q.max(axis=1, keepdims=True) - 2 * self.error_bound
        optimal: Mask = (self.q >= cutoff) & self.mdp.available
        return optimal

    @cached_property
    def action_probabilities(self) -> Floats:
        """[s, a]: `policy`, with ε shared among all the actions of the state."""
        chosen = policy_matrix(self.mdp, self.policy)
        return (1 - self.epsilon) * chosen + self.epsilon * _uniform(self.mdp)


@np.errstate(all="ignore")
def solve(mdp: MDP, gamma: float, *, horizon: int | None = None) -> Solution:
    """v*, q* and an optimal policy. With a `horizon`, these are for that many steps left."""
    gamma = _discount(mdp, gamma)
    if horizon is None:
        return solve_soft(mdp, gamma, 0.0)
    equations = Equations.of(mdp, gamma)
    v, q, bound = _backward_induction(mdp, equations, equations, horizon)
    return Solution(mdp, v, q, bound, _actions(mdp, equations.best_rows(q.ravel())))


@np.errstate(all="ignore")
def solve_soft(mdp: MDP, gamma: float, epsilon: float) -> Solution:
    """The values of the best ε-soft policy, which are SARSA's fixed point at a constant ε."""
    gamma = _discount(mdp, gamma)
    epsilon = fraction("epsilon", epsilon)
    quick = _compiled(mdp, gamma, epsilon)
    if quick and quick.error_bound <= _tolerance(mdp):
        return quick
    guess = quick.v if quick and np.isfinite(quick.error_bound) else None
    soft = equations = Equations.of(mdp, gamma)
    if epsilon:
        detour = equations.blend(_uniform(mdp).ravel())
        soft = equations.diverted(epsilon, detour)
        guess = None if guess is None else np.append(guess, detour.backup(guess))
    v, rows, bound = optimise(soft, guess)
    v, rows = v[: mdp.n_states], rows[: mdp.n_states]
    q, bound = _look_ahead(mdp, equations, v, bound)
    if epsilon == 1:  # the choice has no effect on the equations, so they leave it open
        rows = equations.best_rows(q.ravel())
    return Solution(mdp, v, q, bound, _actions(mdp, rows), epsilon)


@np.errstate(all="ignore")
def evaluate(mdp: MDP, policy: ArrayLike, gamma: float, *, horizon: int | None = None) -> Values:
    """v_π and q_π, for a policy given as an action a state or as probabilities [s, a]."""
    gamma = _discount(mdp, gamma)
    equations = Equations.of(mdp, gamma)
    chain = equations.blend(policy_matrix(mdp, policy).ravel())
    if horizon is not None:
        return Values(mdp, *_backward_induction(mdp, equations, chain, horizon))
    v, _, bound = optimise(chain)
    return Values(mdp, v, *_look_ahead(mdp, equations, v, bound))


def policy_matrix(mdp: MDP, policy: ArrayLike) -> Floats:
    given, shape = numbers("the policy", policy), (mdp.n_states, mdp.n_actions)
    if given.shape == shape[:1]:
        given = (given[:, None] == np.arange(mdp.n_actions)).astype(np.float64)
    elif given.shape != shape:
        raise ValueError(f"the policy has shape {given.shape}, but needs {shape[:1]} or {shape}")
    totals: Floats = given.sum(axis=1, keepdims=True)
    valid = (given >= 0) & (abs(totals - 1) <= SUM_TOLERANCE)
    if not valid.all():
        raise ValueError(
            f"the policy in state {valid.all(axis=1).argmin()} should be one of the "
            f"{mdp.n_actions} actions, or a distribution on them"
        )
    return given / totals


def _discount(mdp: MDP, gamma: float) -> float:
    if not isinstance(mdp, MDP):
        raise TypeError(f"expected an MDP, not {type(mdp).__name__}; see MDP.from_env")
    return fraction("gamma", gamma)


def _tolerance(mdp: MDP) -> float:
    return TOLERANCE * min(1.0, mdp.largest_reward or 1.0)


def _compiled(mdp: MDP, gamma: float, epsilon: float) -> Solution | None:
    """What the compiled solvers make of a large discounted model, if numba is installed."""
    if gamma == 1 or mdp.n_states < LARGE:
        return None
    try:
        from tdcheck.oracles.large import solve_large
    except ImportError:  # numba also raises this beside a NumPy that is too new for it
        return None
    found = solve_large(mdp, gamma, _tolerance(mdp), epsilon)
    return found and Solution(mdp, *found[:3], _actions(mdp, found.policy), epsilon)


def _uniform(mdp: MDP) -> Floats:
    return mdp.available / mdp.action_counts[:, None].astype(np.float64)


def _actions(mdp: MDP, rows: Indices) -> Indices:
    return rows % mdp.n_actions % mdp.action_counts


def _look_ahead(mdp: MDP, equations: Equations, v: Floats, bound: float) -> tuple[Floats, float]:
    """q from v, and the bound widened by the rounding in that step and in `start_value`."""
    advantages, rounding = equations.advantages(v)
    q = v[:, None] + advantages.reshape(mdp.n_states, mdp.n_actions)
    if not np.isfinite(q + rounding.max()).all():
        raise PrecisionError.overflow()
    widened = float(bound + rounding.max() + 32 * EPS * abs(q).max())
    if not widened <= max(abs(v).max(), mdp.largest_reward, TOLERANCE):
        raise PrecisionError.no_digit()
    return q, widened


def _backward_induction(
    mdp: MDP, equations: Equations, followed: Equations, horizon: int
) -> tuple[Floats, Floats, float]:
    if not isinstance(horizon, Integral) or horizon < 1:
        raise ValueError(f"the horizon is {horizon}, but should be a whole number, at least 1")
    v, largest = np.zeros(mdp.n_states), 0.0
    for _ in range(horizon):
        later, v = v, followed.best(followed.backup(v))
        largest = max(largest, abs(v).max())
        if np.array_equal(later, v):
            break
    terms = np.diff(followed.offsets).max() + 4
    per_step = terms * EPS * (mdp.largest_reward + largest) + TINY
    return v, *_look_ahead(mdp, equations, later, per_step * min(horizon, followed.duration))
