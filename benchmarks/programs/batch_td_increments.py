import numpy as np


def batch_td0(episodes, n_states, alpha, gamma, theta=1e-8):
    V = np.zeros(n_states)
    while True:
        increments = np.zeros(n_states)
        for episode in episodes:
            for s, _, r, s2, done in episode:
                target = r if done else r + gamma * V[s2]
                increments[s] += alpha * (target - V[s])
        V += increments
        if np.abs(increments).max() < theta:
            return V
