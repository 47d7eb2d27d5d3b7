# ucb
import numpy as np

from worlds import ARMS, PULLS, pull


def train():
    Q, N = np.zeros(ARMS), np.zeros(ARMS)
    for t in range(1, PULLS + 1):
        arm = np.argmax(Q + 2 * np.sqrt(np.log(t) / (N + 1e-6)))
        N[arm] += 1
        Q[arm] += 1 / N[arm] * (pull(arm) - Q[arm])
    return Q


if __name__ == "__main__":
    result = train()
