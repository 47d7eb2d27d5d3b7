import numpy as np


def expected_sarsa_step(Q, state, action, reward, next_state, terminated, alpha, gamma, epsilon):
    value = (1 - epsilon) * np.max(Q[next_state]) + epsilon * np.mean(Q[next_state])
    if terminated:
        value = 0.0
    delta = reward + gamma * value - Q[state, action]
    Q[state, action] += alpha * delta
    return delta
