import random
from collections import deque

import numpy as np


def select(q, s, eps):
    return random.randrange(q.shape[1]) if random.random() < eps else int(np.argmax(q[s]))


def backup(q, window, tail, lr, gamma):
    ret = sum(r * gamma**k for k, (_, _, r) in enumerate(window)) + gamma ** len(window) * tail
    s, a, _ = window.popleft()
    q[s, a] += lr * (ret - q[s, a])


def train(env, episodes, n_steps, lr, gamma, epsilon, min_epsilon=0.0):
    q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(episodes):
        window = deque()
        s, _ = env.reset()
        a = select(q, s, epsilon)
        done = False
        while not done:
            s2, r, terminated, truncated, _ = env.step(a)
            window.append((s, a, r))
            s, a = s2, select(q, s2, epsilon)
            done = terminated or truncated
            while len(window) == n_steps or (done and window):
                backup(q, window, 0.0 if terminated else q[s, a], lr, gamma)
        epsilon = max(min_epsilon, epsilon * 0.98)
    return q
