import numpy as np


def on_policy_mc(env, epochs):
    nS, nA = env.observation_space.n, env.action_space.n
    pi = np.full((nS, nA), 1 / nA)
    Q, C = np.zeros((nS, nA)), np.zeros((nS, nA))
    for _ in range(epochs):
        s, _ = env.reset()
        trajectory = []
        while True:
            a = np.random.choice(nA, p=pi[s])
            s2, r, terminated, truncated, _ = env.step(a)
            trajectory.append([s, a, r])
            s = s2
            if terminated or truncated:
                break
        if terminated:
            G = 0
            for s, a, r in reversed(trajectory):
                G = 0.9 * G + r
                C[s, a] += 1
                Q[s, a] += (G - Q[s, a]) / C[s, a]
                pi[s] = 0.3 / nA
                pi[s, Q[s].argmax()] += 0.7
    return Q, pi
