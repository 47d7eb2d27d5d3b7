# bandit
import numpy as np

from worlds import EPSILON, PULLS, Arms, pull


def train(env):
    Q, N = np.zeros(env.n_actions), np.zeros(env.n_actions)
    for _ in range(PULLS):
        arm = np.random.randint(env.n_actions) if np.random.rand() < EPSILON else np.argmax(Q)
        reward = pull(env, arm)
        N[arm] += 1
        Q[arm] += (reward - Q[arm]) / N[arm]
    return Q


if __name__ == "__main__":
    result = train(Arms())
