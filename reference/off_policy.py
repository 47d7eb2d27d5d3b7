"""Off-policy Monte Carlo by importance sampling (sections 5.5 to 5.7).

Returns that follow the behaviour policy b are weighted by ρ = Π π(A|S) / b(A|S). Ordinary
sampling divides Σ ρG by the number of returns, and weighted sampling divides it by Σ ρ.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from tdcheck.reference.arguments import checked
from tdcheck.reference.envs import Env, tabular
from tdcheck.reference.episodes import Step, play, returns
from tdcheck.reference.policies import greedy
from tdcheck.reference.rules import move_toward
from tdcheck.reference.schedules import Table


def importance_ratios(steps: Sequence[Step], target: Table, behaviour: Table) -> Table:
    """ρ[t] is the ratio of the actions from step t on (equation 5.3), so ρ[T] is 1."""
    rho = np.ones(len(steps) + 1)
    for t in range(len(steps) - 1, -1, -1):
        pair = steps[t].state, steps[t].action
        rho[t] = rho[t + 1] * target[pair] / behaviour[pair]
    return rho


def _include(table: Table, mass: Table, entry: Any, g: float, rho: float, weighted: bool) -> None:
    """Add a return to an entry's running average (equation 5.8). `mass` is the book's C."""
    weight, target = (rho, g) if weighted else (1.0, rho * g)
    if weight > 0:
        mass[entry] += weight
        table[entry] = move_toward(table[entry], target, weight / mass[entry])


@checked
def off_policy_mc_v(
    env: Env,
    target_policy: Table,
    behaviour_policy: Table,
    *,
    episodes: int,
    gamma: float,
    rng: Generator,
    weighted: bool = True,
    first_visit: bool = True,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> Table:
    """V ≈ v_π for the target policy π (section 5.5)."""
    env = tabular(env, rng, max_steps)
    v = env.state_table(initial)
    mass, last_seen = np.zeros(v.shape), np.full(v.shape, -1)
    for episode in range(episodes):
        steps = play(env, behaviour_policy, rng)
        rho = importance_ratios(steps, target_policy, behaviour_policy)
        for t, (state, _, g) in enumerate(returns(steps, gamma)):
            if not (first_visit and last_seen[state] == episode):
                last_seen[state] = episode
                _include(v, mass, state, g, rho[t], weighted)
    return v


@checked
def off_policy_mc_q(
    env: Env,
    target_policy: Table,
    behaviour_policy: Table,
    *,
    episodes: int,
    gamma: float,
    rng: Generator,
    weighted: bool = True,
    first_visit: bool = True,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> Table:
    """Q ≈ q_π (section 5.6). A pair's own action is given, so its ratio starts a step later."""
    env = tabular(env, rng, max_steps)
    q = env.action_table(initial)
    mass, last_seen = np.zeros(q.shape), np.full(q.shape, -1)
    for episode in range(episodes):
        steps = play(env, behaviour_policy, rng)
        rho = importance_ratios(steps, target_policy, behaviour_policy)
        for t, (state, action, g) in enumerate(returns(steps, gamma)):
            if not (first_visit and last_seen[state, action] == episode):
                last_seen[state, action] = episode
                _include(q, mass, (state, action), g, rho[t + 1], weighted)
    return q


@checked
def off_policy_mc_control(
    env: Env,
    behaviour_policy: Table,
    *,
    episodes: int,
    gamma: float,
    rng: Generator,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> Table:
    """Q ≈ q*, by weighted sampling toward the greedy policy (section 5.7). b must be soft."""
    env = tabular(env, rng, max_steps)
    q = env.action_table(initial)
    mass = np.zeros(q.shape)
    for _ in range(episodes):
        rho = 1.0
        for state, action, g in returns(play(env, behaviour_policy, rng), gamma)[::-1]:
            _include(q, mass, (state, action), g, rho, True)
            if action != greedy(env.row(q, state), rng):
                break
            rho /= behaviour_policy[state, action]
    return q
