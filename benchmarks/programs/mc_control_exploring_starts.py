import random
from collections import defaultdict

import numpy as np


def monte_carlo_es(env, episodes, gamma):
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    returns = defaultdict(list)
    for _ in range(episodes):
        s, _ = env.reset()
        a = random.randrange(env.action_space.n)
        history = []
        while True:
            s2, r, terminated, truncated, _ = env.step(a)
            history.append((s, a, r))
            if terminated or truncated:
                break
            s, a = s2, int(Q[s2].argmax())
        G = 0
        while history:
            s, a, r = history.pop()
            G = gamma * G + r
            if all((s, a) != earlier[:2] for earlier in history):
                returns[s, a].append(G)
                Q[s, a] = np.mean(returns[s, a])
    return Q
