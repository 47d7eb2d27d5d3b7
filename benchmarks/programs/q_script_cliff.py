import gymnasium as gym
import numpy as np

ALPHA = 0.4
GAMMA = 0.95
EPSILON = 0.15
EPISODES = 400

env = gym.make("CliffWalking-v1")
Q = np.zeros((env.observation_space.n, env.action_space.n))

for episode in range(EPISODES):
    s, info = env.reset()
    done = False
    while not done:
        a = env.action_space.sample() if np.random.random() < EPSILON else int(np.argmax(Q[s]))
        s2, r, terminated, truncated, info = env.step(a)
        Q[s, a] = Q[s, a] + ALPHA * (r + GAMMA * np.max(Q[s2]) - Q[s, a])
        s = s2
        done = terminated or truncated

print(np.argmax(Q, axis=1).reshape(4, 12))
