import sys

import numpy as np


def nstep_prediction(env, policy, episodes, n, lr, discount):
    V = np.zeros(env.nS)
    size = n + 1
    S, R = [0] * size, [0.0] * size
    for _ in range(episodes):
        S[0] = env.reset()
        T = sys.maxsize
        t = 0
        while t - n + 1 < T:
            if t < T:
                a = np.random.choice(env.nA, p=policy(S[t % size]))
                S[(t + 1) % size], R[(t + 1) % size], done, _ = env.step(a)
                if done:
                    T = t + 1
            tau = t - n + 1
            if tau >= 0:
                G = 0.0
                for i in range(tau + 1, min(tau + n, T) + 1):
                    G += discount ** (i - tau - 1) * R[i % size]
                if tau + n < T:
                    G += discount**n * V[S[(tau + n) % size]]
                V[S[tau % size]] += lr * (G - V[S[tau % size]])
            t += 1
    return V
