import numpy as np


def learn(P, gamma, theta):
    T, R = np.zeros((len(P), len(P[0]), len(P))), np.zeros((len(P), len(P[0])))
    for s, a in np.ndindex(R.shape):
        for p, s2, r, done in P[s][a]:
            T[s, a, s2] += p * (not done)
            R[s, a] += p * r
    V = np.zeros(len(P))
    while True:
        old, V = V, (R + gamma * T @ V).max(1)
        if np.abs(V - old).max() < theta:
            return V, np.argmax(R + gamma * T @ V, 1)
