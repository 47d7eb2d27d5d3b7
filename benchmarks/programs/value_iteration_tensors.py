import numpy as np


def solve(P, nS, nA, gamma=0.9, tol=1e-9):
    T = np.zeros((nS, nA, nS))
    R = np.zeros((nS, nA))
    for s, a in np.ndindex(nS, nA):
        for p, nxt, r, terminal in P[s][a]:
            R[s, a] += p * r
            T[s, a, nxt] += p * (1 - terminal)
    V = np.zeros(nS)
    gap = np.inf
    while gap > tol:
        Q = R + gamma * T @ V
        gap = np.abs(Q.max(axis=1) - V).max()
        V = Q.max(axis=1)
    return V, Q.argmax(axis=1)
