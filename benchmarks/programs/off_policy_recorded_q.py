import numpy as np


def ordinary_is_q(trajectories, n_states, n_actions, pi, b, gamma):
    Q = np.zeros((n_states, n_actions))
    counts = np.zeros((n_states, n_actions))
    for trajectory in trajectories:
        ret, weight = 0.0, 1.0
        for s, a, r, _ in trajectory[::-1]:
            ret = r + gamma * ret
            counts[s, a] += 1
            Q[s, a] += (weight * ret - Q[s, a]) / counts[s, a]
            weight = weight * pi[s][a] / b[s][a]
    return Q
