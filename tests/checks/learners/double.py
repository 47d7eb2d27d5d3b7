import random

import numpy as np


def learn(env, episodes, alpha, gamma, epsilon):
    A = np.zeros((env.observation_space.n, env.action_space.n))
    B = np.zeros_like(A)
    for _ in range(episodes):
        (s, _), done = env.reset(), False
        while not done:
            greedy = np.argmax(A[s] + B[s])
            a = env.action_space.sample() if random.random() < epsilon else greedy
            s2, r, ended, cut, _ = env.step(a)
            own, other = (A, B) if random.random() < 0.5 else (B, A)
            ahead = other[s2, np.argmax(own[s2])]
            own[s, a] += alpha * (r + gamma * ahead * (not ended) - own[s, a])
            s, done = s2, ended or cut
    return A, B
