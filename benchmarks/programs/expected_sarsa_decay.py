import random

import numpy as np


def train(env, episodes, lr, discount, epsilon, epsilon_decay=0.95, min_epsilon=0.01):
    k = env.action_space.n
    Q = np.zeros((env.observation_space.n, k))

    def draw(s):
        return random.randrange(k) if random.random() < epsilon else int(Q[s].argmax())

    for _ in range(episodes):
        s, _ = env.reset()
        a = draw(s)
        while True:
            ns, r, term, trunc, _ = env.step(a)
            na = draw(ns)
            v = epsilon / k * Q[ns].sum() + (1 - epsilon) * Q[ns].max()
            Q[s, a] += lr * (r + (0 if term else discount * v) - Q[s, a])
            if term or trunc:
                break
            s, a = ns, na
        epsilon = max(min_epsilon, epsilon * epsilon_decay)
    return Q
