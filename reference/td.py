"""One-step temporal-difference learning (chapter 6).

A step that terminates has no next value. A step that is only truncated ends the episode but
still bootstraps, so these also learn tasks that never terminate: give `max_steps`.
"""

import numpy as np
from numpy.random import Generator

from tdcheck.reference.arguments import checked
from tdcheck.reference.envs import Env, tabular
from tdcheck.reference.policies import draw, epsilon_greedy, greedy
from tdcheck.reference.rules import epsilon_greedy_value, greedy_value, td_target
from tdcheck.reference.schedules import Schedule, Table, at, update


@checked
def td0(
    env: Env,
    policy: Table,
    *,
    episodes: int,
    alpha: Schedule,
    gamma: float,
    rng: Generator,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> Table:
    """V ≈ v_π, from the target R + γ·V(S′) (section 6.1)."""
    env = tabular(env, rng, max_steps)
    v = env.state_table(initial)
    visits = np.zeros(v.shape, np.int64)
    for _ in range(episodes):
        state, done = env.reset()[0], False
        while not done:
            action = draw(policy[state], rng)
            next_state, reward, terminated, truncated, _info = env.step(action)
            next_value = 0.0 if terminated else v[next_state]
            update(v, visits, state, td_target(reward, gamma, next_value), alpha)
            state, done = next_state, terminated or truncated
    return v


@checked
def sarsa(
    env: Env,
    *,
    episodes: int,
    alpha: Schedule,
    gamma: float,
    epsilon: Schedule,
    rng: Generator,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> Table:
    """On-policy control, from the target R + γ·Q(S′, A′) (section 6.4)."""
    env = tabular(env, rng, max_steps)
    q = env.action_table(initial)
    visits = np.zeros(q.shape, np.int64)
    for episode in range(episodes):
        explore = at(epsilon, episode)
        state, done = env.reset()[0], False
        action = epsilon_greedy(env.row(q, state), explore, rng)
        while not done:
            next_state, reward, terminated, truncated, _info = env.step(action)
            next_action = epsilon_greedy(env.row(q, next_state), explore, rng)
            next_value = 0.0 if terminated else q[next_state, next_action]
            update(q, visits, (state, action), td_target(reward, gamma, next_value), alpha)
            state, action, done = next_state, next_action, terminated or truncated
    return q


@checked
def q_learning(
    env: Env,
    *,
    episodes: int,
    alpha: Schedule,
    gamma: float,
    epsilon: Schedule,
    rng: Generator,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> Table:
    """Q ≈ q*, from the target R + γ·max Q(S′, ·) (section 6.5)."""
    env = tabular(env, rng, max_steps)
    q = env.action_table(initial)
    visits = np.zeros(q.shape, np.int64)
    for episode in range(episodes):
        explore = at(epsilon, episode)
        state, done = env.reset()[0], False
        while not done:
            action = epsilon_greedy(env.row(q, state), explore, rng)
            next_state, reward, terminated, truncated, _info = env.step(action)
            next_value = 0.0 if terminated else greedy_value(env.row(q, next_state))
            update(q, visits, (state, action), td_target(reward, gamma, next_value), alpha)
            state, done = next_state, terminated or truncated
    return q


@checked
def expected_sarsa(
    env: Env,
    *,
    episodes: int,
    alpha: Schedule,
    gamma: float,
    epsilon: Schedule,
    rng: Generator,
    greedy_target: bool = False,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> Table:
    """Control from the target R + γ·Σ π(a|S′)·Q(S′, a) (section 6.6).

    π is the ε-greedy policy that acts or, with `greedy_target`, the greedy one.
    """
    env = tabular(env, rng, max_steps)
    q = env.action_table(initial)
    visits = np.zeros(q.shape, np.int64)
    for episode in range(episodes):
        explore = at(epsilon, episode)
        softness = 0.0 if greedy_target else explore
        state, done = env.reset()[0], False
        while not done:
            action = epsilon_greedy(env.row(q, state), explore, rng)
            next_state, reward, terminated, truncated, _info = env.step(action)
            expected = epsilon_greedy_value(env.row(q, next_state), softness)
            next_value = 0.0 if terminated else expected
            update(q, visits, (state, action), td_target(reward, gamma, next_value), alpha)
            state, done = next_state, terminated or truncated
    return q


@checked
def double_q(
    env: Env,
    *,
    episodes: int,
    alpha: Schedule,
    gamma: float,
    epsilon: Schedule,
    rng: Generator,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> tuple[Table, Table]:
    """Q₁ ≈ Q₂ ≈ q*: one table picks the next action and the other values it (section 6.7)."""
    env = tabular(env, rng, max_steps)
    q1, q2 = env.action_table(initial), env.action_table(initial)
    visits1, visits2 = np.zeros(q1.shape, np.int64), np.zeros(q2.shape, np.int64)
    for episode in range(episodes):
        explore = at(epsilon, episode)
        state, done = env.reset()[0], False
        while not done:
            action = epsilon_greedy(env.row(q1, state) + env.row(q2, state), explore, rng)
            next_state, reward, terminated, truncated, _info = env.step(action)
            q, other, visits = (q1, q2, visits1) if rng.random() < 0.5 else (q2, q1, visits2)
            best = greedy(env.row(q, next_state), rng)
            next_value = 0.0 if terminated else other[next_state, best]
            update(q, visits, (state, action), td_target(reward, gamma, next_value), alpha)
            state, done = next_state, terminated or truncated
    return q1, q2
