import numpy as np


def evaluate_policy(env, policy, gamma):
    model = env.unwrapped.P
    n = env.observation_space.n
    T, R = np.zeros((n, n)), np.zeros(n)
    for s in range(n):
        for a in range(env.action_space.n):
            for p, s2, r, terminated in model[s][a]:
                R[s] += policy[s][a] * p * r
                if not terminated:
                    T[s, s2] += policy[s][a] * p
    return np.linalg.solve(np.eye(n) - gamma * T, R)
