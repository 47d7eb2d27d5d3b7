"""Two learners for the cliff. Only one of them is right."""

import numpy as np


def epsilon_greedy(values, epsilon, rng):
    if rng.random() < epsilon:
        return int(rng.integers(len(values)))
    return int(np.argmax(values))


def q_learning(env, episodes=500, alpha=0.5, gamma=0.99, epsilon=0.1):
    rng = np.random.default_rng()
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(episodes):
        state, _ = env.reset()
        done = False
        while not done:
            action = epsilon_greedy(Q[state], epsilon, rng)
            next_state, reward, terminated, truncated, _ = env.step(action)
            future = 0.0 if terminated else Q[next_state].max()
            Q[state, action] += alpha * (reward + gamma * future - Q[state, action])
            state, done = next_state, terminated or truncated
    return Q


def sarsa(env, episodes=500, alpha=0.5, gamma=0.99, epsilon=0.1):
    rng = np.random.default_rng()
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(episodes):
        state, _ = env.reset()
        done = False
        while not done:
            action = epsilon_greedy(Q[state], epsilon, rng)
            next_state, reward, terminated, truncated, _ = env.step(action)
            next_action = epsilon_greedy(Q[next_state], epsilon, rng)
            future = 0.0 if terminated else Q[next_state, next_action]
            Q[state, action] += alpha * (reward + gamma * future - Q[state, action])
            state, done = next_state, terminated or truncated
    return Q
