"""n-step bootstrapping (chapter 7).

`waiting` holds what has been visited but not yet updated, and `rewards` the reward after each.
The oldest is updated once n rewards follow it, and all the rest when the episode ends. After a
truncation those shorter returns bootstrap from the last state.
"""

import numpy as np
from numpy.random import Generator

from tdcheck.reference.arguments import checked
from tdcheck.reference.envs import Env, tabular
from tdcheck.reference.policies import draw, epsilon_greedy
from tdcheck.reference.rules import epsilon_greedy_value, greedy_value, n_step_return
from tdcheck.reference.schedules import Schedule, Table, at, update


@checked
def n_step_td(
    env: Env,
    policy: Table,
    *,
    episodes: int,
    n: int,
    alpha: Schedule,
    gamma: float,
    rng: Generator,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> Table:
    """V ≈ v_π, from n rewards and then γⁿ·V(Sₙ) (section 7.1)."""
    env = tabular(env, rng, max_steps)
    v = env.state_table(initial)
    visits = np.zeros(v.shape, np.int64)
    waiting, rewards = [], []
    for _ in range(episodes):
        state, done = env.reset()[0], False
        while not done:
            action = draw(policy[state], rng)
            waiting.append(state)
            state, reward, terminated, truncated, _info = env.step(action)
            rewards.append(reward)
            done = terminated or truncated
            while len(rewards) >= (1 if done else n):
                tail = 0.0 if terminated else v[state]
                update(v, visits, waiting.pop(0), n_step_return(rewards, gamma, tail), alpha)
                rewards.pop(0)
    return v


@checked
def n_step_sarsa(
    env: Env,
    *,
    episodes: int,
    n: int,
    alpha: Schedule,
    gamma: float,
    epsilon: Schedule,
    rng: Generator,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> Table:
    """On-policy control, from n rewards and then γⁿ·Q(Sₙ, Aₙ) (section 7.2)."""
    env = tabular(env, rng, max_steps)
    q = env.action_table(initial)
    visits = np.zeros(q.shape, np.int64)
    waiting, rewards = [], []
    for episode in range(episodes):
        explore = at(epsilon, episode)
        state, done = env.reset()[0], False
        action = epsilon_greedy(env.row(q, state), explore, rng)
        while not done:
            waiting.append((state, action))
            state, reward, terminated, truncated, _info = env.step(action)
            rewards.append(reward)
            action = epsilon_greedy(env.row(q, state), explore, rng)
            done = terminated or truncated
            while len(rewards) >= (1 if done else n):
                tail = 0.0 if terminated else q[state, action]
                update(q, visits, waiting.pop(0), n_step_return(rewards, gamma, tail), alpha)
                rewards.pop(0)
    return q


@checked
def n_step_q(
    env: Env,
    *,
    episodes: int,
    n: int,
    alpha: Schedule,
    gamma: float,
    epsilon: Schedule,
    rng: Generator,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> Table:
    """Control from n rewards and then γⁿ·max Q(Sₙ, ·), with no off-policy correction.

    The rewards in between come from exploring, so Q ≈ q* only if n = 1 or ε → 0.
    """
    env = tabular(env, rng, max_steps)
    q = env.action_table(initial)
    visits = np.zeros(q.shape, np.int64)
    waiting, rewards = [], []
    for episode in range(episodes):
        explore = at(epsilon, episode)
        state, done = env.reset()[0], False
        while not done:
            action = epsilon_greedy(env.row(q, state), explore, rng)
            waiting.append((state, action))
            state, reward, terminated, truncated, _info = env.step(action)
            rewards.append(reward)
            done = terminated or truncated
            while len(rewards) >= (1 if done else n):
                tail = 0.0 if terminated else greedy_value(env.row(q, state))
                update(q, visits, waiting.pop(0), n_step_return(rewards, gamma, tail), alpha)
                rewards.pop(0)
    return q


@checked
def n_step_expected_sarsa(
    env: Env,
    *,
    episodes: int,
    n: int,
    alpha: Schedule,
    gamma: float,
    epsilon: Schedule,
    rng: Generator,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> Table:
    """On-policy control, from n rewards and then γⁿ·Σ π(a|Sₙ)·Q(Sₙ, a) (equation 7.7)."""
    env = tabular(env, rng, max_steps)
    q = env.action_table(initial)
    visits = np.zeros(q.shape, np.int64)
    waiting, rewards = [], []
    for episode in range(episodes):
        explore = at(epsilon, episode)
        state, done = env.reset()[0], False
        while not done:
            action = epsilon_greedy(env.row(q, state), explore, rng)
            waiting.append((state, action))
            state, reward, terminated, truncated, _info = env.step(action)
            rewards.append(reward)
            done = terminated or truncated
            while len(rewards) >= (1 if done else n):
                tail = 0.0 if terminated else epsilon_greedy_value(env.row(q, state), explore)
                update(q, visits, waiting.pop(0), n_step_return(rewards, gamma, tail), alpha)
                rewards.pop(0)
    return q
