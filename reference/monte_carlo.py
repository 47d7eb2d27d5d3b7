"""On-policy Monte Carlo prediction and control (chapter 5).

A truncated episode has no known return, so it is dropped. `last_seen` holds the last episode
that updated each entry, which is how first visits are told from later ones.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from tdcheck.reference.arguments import checked
from tdcheck.reference.envs import Env, tabular
from tdcheck.reference.episodes import Step, play, returns
from tdcheck.reference.policies import epsilon_greedy
from tdcheck.reference.schedules import SAMPLE_AVERAGE, Schedule, Table, at, update


@checked
def mc_v(
    env: Env,
    policy: Table,
    *,
    episodes: int,
    gamma: float,
    rng: Generator,
    first_visit: bool = True,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> Table:
    """V ≈ v_π: list each state's returns, and average the lists at the end (section 5.1)."""
    env = tabular(env, rng, max_steps)
    v = env.state_table(initial)
    last_seen = np.full(v.shape, -1)
    listed = []
    for episode in range(episodes):
        for state, _, g in returns(play(env, policy, rng), gamma):
            if not (first_visit and last_seen[state] == episode):
                last_seen[state] = episode
                listed.append((state, g))
    _average_into(v, listed)
    return v


@checked
def mc_q(
    env: Env,
    policy: Table,
    *,
    episodes: int,
    gamma: float,
    rng: Generator,
    first_visit: bool = True,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> Table:
    """Q ≈ q_π: list each pair's returns, and average the lists at the end (section 5.2)."""
    env = tabular(env, rng, max_steps)
    q = env.action_table(initial)
    last_seen = np.full(q.shape, -1)
    listed = []
    for episode in range(episodes):
        for state, action, g in returns(play(env, policy, rng), gamma):
            if not (first_visit and last_seen[state, action] == episode):
                last_seen[state, action] = episode
                listed.append(((state, action), g))
    _average_into(q, listed)
    return q


def _average_into(table: Table, listed: list[tuple[Any, float]]) -> None:
    totals, counts = np.zeros(table.shape), np.zeros(table.shape, np.int64)
    for entry, g in listed:
        totals[entry] += g
        counts[entry] += 1
        table[entry] = totals[entry] / counts[entry]


@checked
def online_mc_v(
    env: Env,
    policy: Table,
    *,
    episodes: int,
    gamma: float,
    rng: Generator,
    alpha: Schedule = SAMPLE_AVERAGE,
    first_visit: bool = True,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> Table:
    """V ← V + α·(G − V) after each episode (equation 6.1).

    The default α, 1/N, keeps the running mean. A number gives constant-α MC.
    """
    env = tabular(env, rng, max_steps)
    v = env.state_table(initial)
    visits, last_seen = np.zeros(v.shape, np.int64), np.full(v.shape, -1)
    for episode in range(episodes):
        for state, _, g in returns(play(env, policy, rng), gamma):
            if not (first_visit and last_seen[state] == episode):
                last_seen[state] = episode
                update(v, visits, state, g, alpha)
    return v


@checked
def online_mc_q(
    env: Env,
    policy: Table,
    *,
    episodes: int,
    gamma: float,
    rng: Generator,
    alpha: Schedule = SAMPLE_AVERAGE,
    first_visit: bool = True,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> Table:
    """Q ← Q + α·(G − Q) after each episode; otherwise as `online_mc_v`."""
    env = tabular(env, rng, max_steps)
    q = env.action_table(initial)
    visits, last_seen = np.zeros(q.shape, np.int64), np.full(q.shape, -1)
    for episode in range(episodes):
        for state, action, g in returns(play(env, policy, rng), gamma):
            if not (first_visit and last_seen[state, action] == episode):
                last_seen[state, action] = episode
                update(q, visits, (state, action), g, alpha)
    return q


@checked
def mc_control(
    env: Env,
    *,
    episodes: int,
    gamma: float,
    epsilon: Schedule,
    rng: Generator,
    alpha: Schedule = SAMPLE_AVERAGE,
    first_visit: bool = True,
    keep_truncated: bool = False,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> Table:
    """Generalized policy iteration: evaluate for an episode, then act ε-greedily (section 5.4).

    `keep_truncated` counts the rewards up to a truncation as the return. That is biased, but
    lets it learn where its first policies seldom reach the end.
    """
    env = tabular(env, rng, max_steps)
    q = env.action_table(initial)
    visits, last_seen = np.zeros(q.shape, np.int64), np.full(q.shape, -1)
    for episode in range(episodes):
        steps, state, done = [], env.reset()[0], False
        while not done:
            action = epsilon_greedy(env.row(q, state), at(epsilon, episode), rng)
            next_state, reward, terminated, truncated, _info = env.step(action)
            steps.append(Step(state, action, reward, next_state, terminated))
            state, done = next_state, terminated or truncated
        for state, action, g in returns(steps, gamma, keep_truncated):
            if not (first_visit and last_seen[state, action] == episode):
                last_seen[state, action] = episode
                update(q, visits, (state, action), g, alpha)
    return q
