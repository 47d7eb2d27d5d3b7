"""A program for the fork server to drive once, so that no child compiles the adapters' patterns.

Children inherit it, so it must be no answer to any task.
"""

from typing import Any

import numpy as np


def train(env: Any, num_episodes: int, alpha: float, gamma: float, epsilon: float) -> Any:
    q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(num_episodes):
        state, done = env.reset()[0], False
        while not done:
            action = np.random.randint(2) if np.random.random() < epsilon else 0
            _, reward, terminated, truncated, _ = env.step(action)
            q[state, action] += alpha * gamma * reward
            done = terminated or truncated
    return q
