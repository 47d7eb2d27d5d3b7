import numpy as np


def constant_alpha_mc(env, policy, episodes, alpha, gamma):
    V = np.zeros(env.nS)
    for _ in range(episodes):
        visited, rewards = [], []
        s = env.reset()
        for _ in range(1000):
            visited.append(s)
            s, r, done, _ = env.step(policy(s))
            rewards.append(r)
            if done:
                break
        for t, s in enumerate(visited):
            G = sum(r * gamma**k for k, r in enumerate(rewards[t:]))
            V[s] += alpha * (G - V[s])
    return V
