# gradient-bandit
import numpy as np

from worlds import ALPHA, PULLS, Arms, pull


def train(env):
    H, baseline = np.zeros(env.n_actions), 0.0
    for t in range(1, PULLS + 1):
        policy = np.exp(H) / np.sum(np.exp(H))
        arm = np.random.choice(env.n_actions, p=policy)
        reward = pull(env, arm)
        baseline += (reward - baseline) / t
        H += ALPHA * (reward - baseline) * (np.eye(env.n_actions)[arm] - policy)
    return H


if __name__ == "__main__":
    result = train(Arms())
