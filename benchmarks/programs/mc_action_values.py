import random

import numpy as np


def mc_q_prediction(env, policy, num_episodes, discount_factor):
    nA = env.action_space.n
    Q = np.zeros((env.observation_space.n, nA))
    N = np.zeros_like(Q)
    for _ in range(num_episodes):
        s, _ = env.reset()
        steps, over = [], False
        while not over:
            a = random.choices(range(nA), weights=policy(s))[0]
            s2, r, term, trunc, _ = env.step(a)
            steps.append((s, a, r))
            s, over = s2, term or trunc
        G, earliest = 0.0, {}
        while steps:
            s, a, r = steps.pop()
            G = r + discount_factor * G
            earliest[s, a] = G
        for key, ret in earliest.items():
            N[key] += 1
            Q[key] += (ret - Q[key]) / N[key]
    return Q
