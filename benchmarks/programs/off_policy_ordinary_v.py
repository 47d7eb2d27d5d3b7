from collections import defaultdict

import numpy as np


def ordinary_importance_sampling(env, behaviour, target, n_episodes, discount):
    rng = np.random.default_rng()
    V, n = defaultdict(float), defaultdict(int)
    for _ in range(n_episodes):
        states, ratios, rewards = [], [], []
        s, _ = env.reset()
        while True:
            b = behaviour(s)
            a = rng.choice(len(b), p=b)
            states.append(s)
            ratios.append(target(s)[a] / b[a])
            s, r, terminated, truncated, _ = env.step(a)
            rewards.append(r)
            if terminated or truncated:
                break
        for s in dict.fromkeys(states):
            t = states.index(s)
            G = sum(discount**k * r for k, r in enumerate(rewards[t:]))
            n[s] += 1
            V[s] += (np.prod(ratios[t:]) * G - V[s]) / n[s]
    return V
