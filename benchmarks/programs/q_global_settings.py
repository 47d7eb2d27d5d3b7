import random

import numpy as np
from tqdm import tqdm

learning_rate = 0.7
gamma = 0.95


def pick(env, Qtable, state, epsilon):
    if random.uniform(0, 1) > epsilon:
        return np.argmax(Qtable[state][:])
    return env.action_space.sample()


def train(n_training_episodes, min_epsilon, max_epsilon, decay_rate, env, max_steps, Qtable):
    for episode in tqdm(range(n_training_episodes)):
        epsilon = min_epsilon + (max_epsilon - min_epsilon) * np.exp(-decay_rate * episode)
        state, info = env.reset()
        for step in range(max_steps):
            action = pick(env, Qtable, state, epsilon)
            new_state, reward, terminated, truncated, info = env.step(action)
            Qtable[state][action] = Qtable[state][action] + learning_rate * (
                reward + gamma * np.max(Qtable[new_state]) - Qtable[state][action]
            )
            if terminated or truncated:
                break
            state = new_state
    return Qtable
