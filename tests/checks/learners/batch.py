import numpy as np


def learn(episodes, n_states, alpha, gamma, theta):
    V = np.zeros(n_states)
    while True:
        old = V.copy()
        for episode in episodes:
            for state, _, reward, next_state, done in episode:
                V[state] += alpha * (reward + gamma * old[next_state] * (not done) - old[state])
        if np.abs(V - old).max() < theta:
            return V
