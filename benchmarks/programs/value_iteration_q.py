import numpy as np


def q_value_iteration(env, discount):
    P = env.unwrapped.P
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(100_000):
        before = Q.copy()
        for s, row in P.items():
            for a, outcomes in row.items():
                Q[s, a] = sum(
                    p * (r + discount * before[t].max() * (not d)) for p, t, r, d in outcomes
                )
        if np.max(np.abs(Q - before)) <= 1e-6:
            break
    return Q
