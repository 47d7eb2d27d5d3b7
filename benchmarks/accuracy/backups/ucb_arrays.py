# ucb
import numpy as np

from worlds import C, PULLS, Arms, pull


def train(env):
    Q, N = np.zeros(env.n_actions), np.zeros(env.n_actions)
    for t in range(1, PULLS + 1):
        arm = np.argmax(Q + C * np.sqrt(np.log(t) / (N + 1e-6)))
        N[arm] += 1
        Q[arm] += 1 / N[arm] * (pull(env, arm) - Q[arm])
    return Q


if __name__ == "__main__":
    result = train(Arms())
