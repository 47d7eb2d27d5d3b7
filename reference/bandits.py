"""Multi-armed bandits (chapter 2).

An episode is one pull. A bandit is an env with one state, so its table has one row; with more
states, each is a bandit of its own (section 2.9).
"""

import numpy as np
from numpy.random import Generator

from tdcheck.reference.arguments import checked
from tdcheck.reference.envs import Env, tabular
from tdcheck.reference.policies import draw, epsilon_greedy, greedy
from tdcheck.reference.rules import preference_step, softmax, upper_bound
from tdcheck.reference.schedules import SAMPLE_AVERAGE, Schedule, Table, at, update


@checked
def epsilon_greedy_bandit(
    env: Env,
    *,
    episodes: int,
    epsilon: Schedule,
    rng: Generator,
    alpha: Schedule = SAMPLE_AVERAGE,
    initial: float | Table = 0.0,
) -> Table:
    """Q ≈ q*, by sample averages (section 2.4).

    A number for α weights recent rewards more (2.5), and a high `initial` is optimistic (2.6).
    """
    env = tabular(env, rng, 1)
    q = env.action_table(initial)
    pulls = np.zeros(q.shape, np.int64)
    for t in range(episodes):
        state = env.reset()[0]
        action = epsilon_greedy(env.row(q, state), at(epsilon, t), rng)
        update(q, pulls, (state, action), env.step(action)[1], alpha)
    return q


@checked
def ucb(
    env: Env,
    *,
    episodes: int,
    c: float,
    rng: Generator,
    alpha: Schedule = SAMPLE_AVERAGE,
    initial: float | Table = 0.0,
) -> Table:
    """Q ≈ q*, pulling the arm whose upper confidence bound is highest (section 2.7)."""
    env = tabular(env, rng, 1)
    q = env.action_table(initial)
    pulls = np.zeros(q.shape, np.int64)
    for _ in range(episodes):
        state = env.reset()[0]
        t, row = pulls[state].sum() + 1, env.row(q, state)
        action = greedy([upper_bound(row[a], pulls[state, a], t, c) for a in range(len(row))], rng)
        update(q, pulls, (state, action), env.step(action)[1], alpha)
    return q


@checked
def gradient_bandit(
    env: Env,
    *,
    episodes: int,
    alpha: Schedule,
    rng: Generator,
    baseline: bool = True,
    initial: float | Table = 0.0,
) -> Table:
    """The preferences H, by gradient ascent on the expected reward (section 2.8).

    The baseline R̄ is the mean of the earlier rewards or, at first, the reward itself.
    """
    env = tabular(env, rng, 1)
    h = env.action_table(initial)
    mean, pulls = np.zeros(len(h)), np.zeros(len(h), np.int64)
    for _ in range(episodes):
        state = env.reset()[0]
        policy = softmax(env.row(h, state))
        action = draw(policy, rng)
        reward = env.step(action)[1]
        usual = (mean[state] if pulls[state] else reward) if baseline else 0.0
        step_size = at(alpha, pulls[state])
        h[state, : len(policy)] += preference_step(policy, action, reward - usual, step_size)
        update(mean, pulls, state, reward, SAMPLE_AVERAGE)
    return h
