import numpy as np


def howard(P, discount):
    n, m = len(P), len(P[0])
    trans, rew = np.zeros((n, m, n)), np.zeros((n, m))
    for s in range(n):
        for a in range(m):
            for prob, to, r, end in P[s][a]:
                rew[s, a] += prob * r
                if not end:
                    trans[s, a, to] += prob
    rows = np.arange(n)
    pi = np.zeros(n, int)
    while True:
        v = np.linalg.solve(np.identity(n) - discount * trans[rows, pi], rew[rows, pi])
        q = rew + discount * trans.dot(v)
        if np.all(q.max(1) - q[rows, pi] < 1e-11):
            return v, pi
        pi = q.argmax(1)
