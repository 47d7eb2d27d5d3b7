"""Prediction and control with linear features (chapters 9 and 10).

Each returns the weights w. The default features are one-hot, and then w is the table, flattened.
"""

import numpy as np
from numpy.random import Generator

from tdcheck.reference.arguments import checked
from tdcheck.reference.envs import Env, episodic
from tdcheck.reference.episodes import play, returns
from tdcheck.reference.features import PerState
from tdcheck.reference.policies import epsilon_greedy
from tdcheck.reference.rules import Vector, gradient_step, greedy_value, n_step_return, td_target
from tdcheck.reference.schedules import Schedule, at


@checked
def gradient_mc(
    env: Env,
    policy: PerState,
    features: PerState = None,
    *,
    episodes: int,
    alpha: Schedule,
    gamma: float,
    rng: Generator,
    initial: float | Vector = 0.0,
    max_steps: int | None = None,
) -> Vector:
    """Gradient descent on the error to each return (section 9.3)."""
    env = episodic(env, rng, max_steps)
    w = env.weights(initial)
    for episode in range(episodes):
        for state, _, g in returns(play(env, policy, rng), gamma):
            w += gradient_step(w, features[state], g, at(alpha, episode))
    return w


@checked
def semi_gradient_td0(
    env: Env,
    policy: PerState,
    features: PerState = None,
    *,
    episodes: int,
    alpha: Schedule,
    gamma: float,
    rng: Generator,
    initial: float | Vector = 0.0,
    max_steps: int | None = None,
) -> Vector:
    """From the target R + γ·v̂(S′) (section 9.3)."""
    env = episodic(env, rng, max_steps)
    w = env.weights(initial)
    for episode in range(episodes):
        for state, _, reward, next_state, terminated in play(env, policy, rng):
            target = td_target(reward, gamma, 0.0 if terminated else features[next_state] @ w)
            w += gradient_step(w, features[state], target, at(alpha, episode))
    return w


@checked
def off_policy_semi_gradient_td0(
    env: Env,
    target_policy: PerState,
    behaviour_policy: PerState,
    features: PerState = None,
    *,
    episodes: int,
    alpha: Schedule,
    gamma: float,
    rng: Generator,
    initial: float | Vector = 0.0,
    max_steps: int | None = None,
) -> Vector:
    """Semi-gradient TD(0) with each step weighted by ρ. It can diverge (sections 11.1, 11.2)."""
    env = episodic(env, rng, max_steps)
    w = env.weights(initial)
    for episode in range(episodes):
        for state, action, reward, next_state, terminated in play(env, behaviour_policy, rng):
            rho = target_policy[state][action] / behaviour_policy[state][action]
            target = td_target(reward, gamma, 0.0 if terminated else features[next_state] @ w)
            w += gradient_step(w, features[state], target, rho * at(alpha, episode))
    return w


@checked
def n_step_semi_gradient_td(
    env: Env,
    policy: PerState,
    features: PerState = None,
    *,
    episodes: int,
    n: int,
    alpha: Schedule,
    gamma: float,
    rng: Generator,
    initial: float | Vector = 0.0,
    max_steps: int | None = None,
) -> Vector:
    """From n rewards and then γⁿ·v̂(Sₙ) (section 9.4)."""
    env = episodic(env, rng, max_steps)
    w = env.weights(initial)
    for episode in range(episodes):
        steps = play(env, policy, rng)
        for t in range(len(steps)):
            window = steps[t : t + n]
            tail = 0.0 if window[-1].terminated else features[window[-1].next_state] @ w
            g = n_step_return([step.reward for step in window], gamma, tail)
            w += gradient_step(w, features[steps[t].state], g, at(alpha, episode))
    return w


@checked
def lstd(
    env: Env,
    policy: PerState,
    features: PerState = None,
    *,
    episodes: int,
    gamma: float,
    rng: Generator,
    ridge: float = 1e-6,
    initial: float | Vector = 0.0,
    max_steps: int | None = None,
) -> Vector:
    """Least-squares TD: w = Â⁻¹b̂, with the inverse kept by Sherman-Morrison (section 9.8).

    Â starts at `ridge`·I, the book's εI, which draws w a little toward `initial`.
    """
    env = episodic(env, rng, max_steps)
    w = env.weights(initial)
    inverse, b = np.eye(len(w)) / ridge, ridge * w
    for _ in range(episodes):
        for state, _, reward, next_state, terminated in play(env, policy, rng):
            x = features[state]
            v = (x if terminated else x - gamma * features[next_state]) @ inverse
            inverse -= np.outer(inverse @ x, v) / (1 + v @ x)
            b += reward * x
    return inverse @ b


@checked
def semi_gradient_sarsa(
    env: Env,
    features: PerState = None,
    *,
    episodes: int,
    alpha: Schedule,
    gamma: float,
    epsilon: Schedule,
    rng: Generator,
    initial: float | Vector = 0.0,
    max_steps: int | None = None,
) -> Vector:
    """On-policy control, from the target R + γ·q̂(S′, A′) (section 10.1)."""
    env = episodic(env, rng, max_steps)
    w = env.weights(initial)
    for episode in range(episodes):
        explore, step_size = at(epsilon, episode), at(alpha, episode)
        xs, done = features[env.reset()[0]], False
        action = epsilon_greedy(xs @ w, explore, rng)
        while not done:
            x = xs[action]
            state, reward, terminated, truncated, _info = env.step(action)
            xs = features[state]
            action = epsilon_greedy(xs @ w, explore, rng)
            target = td_target(reward, gamma, 0.0 if terminated else xs[action] @ w)
            w += gradient_step(w, x, target, step_size)
            done = terminated or truncated
    return w


@checked
def n_step_semi_gradient_sarsa(
    env: Env,
    features: PerState = None,
    *,
    episodes: int,
    n: int,
    alpha: Schedule,
    gamma: float,
    epsilon: Schedule,
    rng: Generator,
    initial: float | Vector = 0.0,
    max_steps: int | None = None,
) -> Vector:
    """On-policy control, from n rewards and then γⁿ·q̂(Sₙ, Aₙ) (section 10.2)."""
    env = episodic(env, rng, max_steps)
    w = env.weights(initial)
    waiting, rewards = [], []
    for episode in range(episodes):
        explore, step_size = at(epsilon, episode), at(alpha, episode)
        xs, done = features[env.reset()[0]], False
        action = epsilon_greedy(xs @ w, explore, rng)
        while not done:
            waiting.append(xs[action])
            state, reward, terminated, truncated, _info = env.step(action)
            rewards.append(reward)
            xs, done = features[state], terminated or truncated
            action = epsilon_greedy(xs @ w, explore, rng)
            while len(rewards) >= (1 if done else n):
                g = n_step_return(rewards, gamma, 0.0 if terminated else xs[action] @ w)
                w += gradient_step(w, waiting.pop(0), g, step_size)
                rewards.pop(0)
    return w


@checked
def semi_gradient_q_learning(
    env: Env,
    features: PerState = None,
    *,
    episodes: int,
    alpha: Schedule,
    gamma: float,
    epsilon: Schedule,
    rng: Generator,
    initial: float | Vector = 0.0,
    max_steps: int | None = None,
) -> Vector:
    """Control from the target R + γ·max q̂(S′, ·). It can diverge (sections 11.2, 16.5)."""
    env = episodic(env, rng, max_steps)
    w = env.weights(initial)
    for episode in range(episodes):
        explore, step_size = at(epsilon, episode), at(alpha, episode)
        xs, done = features[env.reset()[0]], False
        while not done:
            action = epsilon_greedy(xs @ w, explore, rng)
            state, reward, terminated, truncated, _info = env.step(action)
            x, xs = xs[action], features[state]
            target = td_target(reward, gamma, 0.0 if terminated else greedy_value(xs @ w))
            w += gradient_step(w, x, target, step_size)
            done = terminated or truncated
    return w
