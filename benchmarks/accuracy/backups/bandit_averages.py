# bandit
import numpy as np

from worlds import ARMS, EPSILON, PULLS, pull


def train():
    Q, N = np.zeros(ARMS), np.zeros(ARMS)
    for _ in range(PULLS):
        arm = np.random.randint(ARMS) if np.random.rand() < EPSILON else np.argmax(Q)
        reward = pull(arm)
        N[arm] += 1
        Q[arm] += (reward - Q[arm]) / N[arm]
    return Q


if __name__ == "__main__":
    result = train()
