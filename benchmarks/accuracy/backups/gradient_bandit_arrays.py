# gradient-bandit
import numpy as np

from worlds import ALPHA, ARMS, PULLS, pull


def train():
    H, baseline = np.zeros(ARMS), 0.0
    for t in range(1, PULLS + 1):
        policy = np.exp(H) / np.sum(np.exp(H))
        arm = np.random.choice(ARMS, p=policy)
        reward = pull(arm)
        baseline += (reward - baseline) / t
        H += ALPHA * (reward - baseline) * (np.eye(ARMS)[arm] - policy)
    return H


if __name__ == "__main__":
    result = train()
