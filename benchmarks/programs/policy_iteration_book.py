import numpy as np


def backup(P, V, s, a, gamma):
    return sum(p * (r + gamma * V[s2] * (not done)) for p, s2, r, done in P[s][a])


def policy_iteration(env, gamma=0.9, theta=1e-10):
    P = env.unwrapped.P
    nS, nA = env.observation_space.n, env.action_space.n
    V = np.zeros(nS)
    policy = np.zeros(nS, dtype=int)
    stable = False
    while not stable:
        while True:
            delta = 0.0
            for s in range(nS):
                v = V[s]
                V[s] = backup(P, V, s, policy[s], gamma)
                delta = max(delta, abs(v - V[s]))
            if delta < theta:
                break
        stable = True
        for s in range(nS):
            q = [backup(P, V, s, a, gamma) for a in range(nA)]
            if max(q) > q[policy[s]] + 1e-12:
                policy[s] = np.argmax(q)
                stable = False
    return policy, V
