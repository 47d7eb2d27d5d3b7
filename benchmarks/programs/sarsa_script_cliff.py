import random

import gymnasium as gym
import numpy as np

random.seed(1)
env = gym.make("CliffWalking-v1")
alpha = 0.3
gamma = 0.95
epsilon = 0.4
num_episodes = 1500
q_table = np.zeros([env.observation_space.n, env.action_space.n])


def choose(state):
    if random.random() < epsilon:
        return random.randrange(env.action_space.n)
    return int(np.argmax(q_table[state]))


for episode in range(num_episodes):
    state, _ = env.reset()
    action = choose(state)
    for t in range(300):
        state2, reward, terminated, truncated, _ = env.step(action)
        action2 = choose(state2)
        target = reward + gamma * q_table[state2, action2] * (not terminated)
        q_table[state, action] += alpha * (target - q_table[state, action])
        state, action = state2, action2
        if terminated or truncated:
            break
    epsilon *= 0.99
