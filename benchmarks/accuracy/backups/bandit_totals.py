# bandit
import numpy as np

from worlds import EPSILON, PULLS, Arms, pull


def run(env):
    means, pulls = np.zeros(env.n_actions), np.zeros(env.n_actions, int)
    for _ in range(PULLS):
        best = np.flatnonzero(means == means.max())
        arm = np.random.choice(env.n_actions if np.random.random() < EPSILON else best)
        means[arm] = (means[arm] * pulls[arm] + pull(env, arm)) / (pulls[arm] + 1)
        pulls[arm] += 1
    return means


if __name__ == "__main__":
    result = [run(Arms()) for _ in range(2)]
