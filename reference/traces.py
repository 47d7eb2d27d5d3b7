"""The λ-return and eligibility traces (chapter 12), over linear features as in `linear`.

With the default one-hot features these are the tabular methods. The trace z starts each episode
at 0, whether the last one terminated or was truncated.
"""

from typing import Literal

import numpy as np
from numpy.random import Generator

from tdcheck.reference import rules
from tdcheck.reference.arguments import checked
from tdcheck.reference.envs import Env, episodic
from tdcheck.reference.episodes import play
from tdcheck.reference.features import PerState
from tdcheck.reference.policies import epsilon_greedy
from tdcheck.reference.rules import Vector, td_error, td_target, trace_step
from tdcheck.reference.schedules import Schedule, at

Trace = Literal["accumulating", "replacing", "dutch"]


def traced(trace: Trace, z: Vector, x: Vector, decay: float, step_size: float) -> Vector:
    if trace == "accumulating":
        return rules.accumulating_trace(z, x, decay)
    if trace == "replacing":
        return rules.replacing_trace(z, x, decay)
    return rules.dutch_trace(z, x, decay, step_size)


@checked
def lambda_return(
    env: Env,
    policy: PerState,
    features: PerState = None,
    *,
    episodes: int,
    lam: float,
    alpha: Schedule,
    gamma: float,
    rng: Generator,
    initial: float | Vector = 0.0,
    max_steps: int | None = None,
) -> Vector:
    """The offline algorithm: after each episode, update toward its λ-returns (section 12.1)."""
    env = episodic(env, rng, max_steps)
    w = env.weights(initial)
    for episode in range(episodes):
        steps = play(env, policy, rng)
        g = np.zeros(len(steps))
        for t in range(len(steps) - 1, -1, -1):
            next_value = 0.0 if steps[t].terminated else features[steps[t].next_state] @ w
            later = g[t + 1] if t + 1 < len(steps) else next_value
            g[t] = td_target(steps[t].reward, gamma, rules.lambda_value(next_value, later, lam))
        for t, step in enumerate(steps):
            w += rules.gradient_step(w, features[step.state], g[t], at(alpha, episode))
    return w


@checked
def td_lambda(
    env: Env,
    policy: PerState,
    features: PerState = None,
    *,
    episodes: int,
    lam: float,
    alpha: Schedule,
    gamma: float,
    rng: Generator,
    trace: Trace = "accumulating",
    initial: float | Vector = 0.0,
    max_steps: int | None = None,
) -> Vector:
    """Each TD error updates all that the trace holds (section 12.2)."""
    env = episodic(env, rng, max_steps)
    w = env.weights(initial)
    for episode in range(episodes):
        z, step_size = np.zeros(len(w)), at(alpha, episode)
        for state, _, reward, next_state, terminated in play(env, policy, rng):
            x, next_value = features[state], 0.0 if terminated else features[next_state] @ w
            z = traced(trace, z, x, gamma * lam, step_size)
            w += trace_step(z, td_error(reward, gamma, next_value, x @ w), step_size)
    return w


@checked
def true_online_td_lambda(
    env: Env,
    policy: PerState,
    features: PerState = None,
    *,
    episodes: int,
    lam: float,
    alpha: Schedule,
    gamma: float,
    rng: Generator,
    initial: float | Vector = 0.0,
    max_steps: int | None = None,
) -> Vector:
    """The online λ-return algorithm, exactly, at the cost of TD(λ) (section 12.5)."""
    env = episodic(env, rng, max_steps)
    w = env.weights(initial)
    for episode in range(episodes):
        z, step_size, old_value = np.zeros(len(w)), at(alpha, episode), 0.0
        for state, _, reward, next_state, terminated in play(env, policy, rng):
            x = features[state]
            value, next_value = x @ w, 0.0 if terminated else features[next_state] @ w
            delta = td_error(reward, gamma, next_value, value)
            z = rules.dutch_trace(z, x, gamma * lam, step_size)
            w += rules.true_online_step(z, x, delta, value - old_value, step_size)
            old_value = next_value
    return w


@checked
def sarsa_lambda(
    env: Env,
    features: PerState = None,
    *,
    episodes: int,
    lam: float,
    alpha: Schedule,
    gamma: float,
    epsilon: Schedule,
    rng: Generator,
    trace: Trace = "accumulating",
    initial: float | Vector = 0.0,
    max_steps: int | None = None,
) -> Vector:
    """TD(λ) on pairs, acting ε-greedily (section 12.7)."""
    env = episodic(env, rng, max_steps)
    w = env.weights(initial)
    for episode in range(episodes):
        explore, step_size = at(epsilon, episode), at(alpha, episode)
        z, xs, done = np.zeros(len(w)), features[env.reset()[0]], False
        action = epsilon_greedy(xs @ w, explore, rng)
        while not done:
            state, reward, terminated, truncated, _info = env.step(action)
            x, xs, done = xs[action], features[state], terminated or truncated
            action = epsilon_greedy(xs @ w, explore, rng)
            next_value = 0.0 if terminated else xs[action] @ w
            z = traced(trace, z, x, gamma * lam, step_size)
            w += trace_step(z, td_error(reward, gamma, next_value, x @ w), step_size)
    return w


@checked
def true_online_sarsa_lambda(
    env: Env,
    features: PerState = None,
    *,
    episodes: int,
    lam: float,
    alpha: Schedule,
    gamma: float,
    epsilon: Schedule,
    rng: Generator,
    initial: float | Vector = 0.0,
    max_steps: int | None = None,
) -> Vector:
    """True online TD(λ) on pairs, acting ε-greedily (section 12.7)."""
    env = episodic(env, rng, max_steps)
    w = env.weights(initial)
    for episode in range(episodes):
        explore, step_size, old_value = at(epsilon, episode), at(alpha, episode), 0.0
        z, xs, done = np.zeros(len(w)), features[env.reset()[0]], False
        action = epsilon_greedy(xs @ w, explore, rng)
        while not done:
            state, reward, terminated, truncated, _info = env.step(action)
            x, xs, done = xs[action], features[state], terminated or truncated
            action = epsilon_greedy(xs @ w, explore, rng)
            value, next_value = x @ w, 0.0 if terminated else xs[action] @ w
            delta = td_error(reward, gamma, next_value, value)
            z = rules.dutch_trace(z, x, gamma * lam, step_size)
            w += rules.true_online_step(z, x, delta, value - old_value, step_size)
            old_value = next_value
    return w


@checked
def watkins_q_lambda(
    env: Env,
    features: PerState = None,
    *,
    episodes: int,
    lam: float,
    alpha: Schedule,
    gamma: float,
    epsilon: Schedule,
    rng: Generator,
    trace: Trace = "accumulating",
    initial: float | Vector = 0.0,
    max_steps: int | None = None,
) -> Vector:
    """Q-learning's error, with a trace that any action but a greedy one cuts (section 12.10)."""
    env = episodic(env, rng, max_steps)
    w = env.weights(initial)
    for episode in range(episodes):
        explore, step_size = at(epsilon, episode), at(alpha, episode)
        z, xs, done = np.zeros(len(w)), features[env.reset()[0]], False
        while not done:
            action = epsilon_greedy(xs @ w, explore, rng)
            decay = rules.watkins_decay(xs @ w, action, gamma * lam)
            state, reward, terminated, truncated, _info = env.step(action)
            x, xs, done = xs[action], features[state], terminated or truncated
            next_value = 0.0 if terminated else rules.greedy_value(xs @ w)
            z = traced(trace, z, x, decay, step_size)
            w += trace_step(z, td_error(reward, gamma, next_value, x @ w), step_size)
    return w
