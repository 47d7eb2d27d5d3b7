# bandit
import numpy as np

from worlds import ARMS, EPSILON, PULLS, pull


def run():
    means, pulls = np.zeros(ARMS), np.zeros(ARMS, int)
    for _ in range(PULLS // 2):
        best = np.flatnonzero(means == means.max())
        arm = np.random.choice(ARMS if np.random.random() < EPSILON else best)
        means[arm] = (means[arm] * pulls[arm] + pull(arm)) / (pulls[arm] + 1)
        pulls[arm] += 1
    return means


if __name__ == "__main__":
    result = [run() for _ in range(2)]
