import gymnasium as gym
import numpy as np


def run(episodes):
    env = gym.make("FrozenLake-v1", is_slippery=False)
    q = np.zeros((env.observation_space.n, env.action_space.n))
    learning_rate = 0.8
    discount_factor = 0.9
    epsilon = 1.0
    rng = np.random.default_rng()
    for _ in range(episodes):
        state = env.reset()[0]
        terminated, truncated = False, False
        while not terminated and not truncated:
            if rng.random() < epsilon:
                action = env.action_space.sample()
            else:
                action = int(rng.choice(np.flatnonzero(q[state] == q[state].max())))
            new_state, reward, terminated, truncated, _ = env.step(action)
            q[state, action] += learning_rate * (
                reward + discount_factor * np.max(q[new_state, :]) - q[state, action]
            )
            state = new_state
        epsilon = max(epsilon - 0.0005, 0)
    env.close()
    return q
