import numpy as np


def batch_mc(episodes, n_states, alpha, gamma, tol=1e-8):
    targets = []
    for episode in episodes:
        G = 0.0
        for state, _, reward in reversed(episode):
            G = reward + gamma * G
            targets.append((state, G))
    V = np.zeros(n_states)
    while True:
        update = np.zeros(n_states)
        for state, G in targets:
            update[state] += G - V[state]
        V = V + alpha * update
        if np.sum(np.abs(alpha * update)) < tol:
            break
    return V
