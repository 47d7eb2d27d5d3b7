import numpy as np


def learn(env, target_policy, behavior_policy, episodes, gamma):
    V = np.zeros(env.observation_space.n)
    N = np.zeros_like(V)
    for _ in range(episodes):
        steps, (s, _), done = [], env.reset(), False
        while not done:
            a = np.searchsorted(np.cumsum(behavior_policy[s]), np.random.random() * 0.999999)
            s2, r, ended, cut, _ = env.step(a)
            steps.append((s, r, target_policy[s][a] / behavior_policy[s][a]))
            s, done = s2, ended or cut
        G, W = 0.0, 1.0
        for s, r, ratio in reversed(steps):
            G, W = r + gamma * G, W * ratio
            N[s] += 1
            V[s] += (W * G - V[s]) / N[s]
    return V
