import random

import numpy as np


def off_policy_control(env, n_episodes, gamma, epsilon):
    nS, nA = env.observation_space.n, env.action_space.n
    Q, C = np.zeros((nS, nA)), np.zeros((nS, nA))
    greedy = Q.argmax(axis=1)
    for _ in range(n_episodes):
        s, _ = env.reset()
        tape = []
        while True:
            a = random.randrange(nA) if random.random() < epsilon else int(greedy[s])
            chance = epsilon / nA + (1 - epsilon) * (a == greedy[s])
            s2, r, terminated, truncated, _ = env.step(a)
            tape.append((s, a, r, chance))
            if terminated or truncated:
                break
            s = s2
        G, W = 0, 1
        for s, a, r, chance in reversed(tape):
            G = gamma * G + r
            C[s, a] += W
            Q[s, a] += W * (G - Q[s, a]) / C[s, a]
            greedy[s] = Q[s].argmax()
            if a != greedy[s]:
                break
            W = W / chance
    return Q, greedy
