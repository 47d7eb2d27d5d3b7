# ucb
import numpy as np
from worlds import PULLS, Arms, pull


def train(env):
    totals, pulls = np.zeros(env.n_actions), np.zeros(env.n_actions)
    for t in range(PULLS):
        arm = t if t < env.n_actions else np.argmax(totals / pulls + np.sqrt(2 * np.log(t) / pulls))
        pulls[arm] += 1
        totals[arm] += pull(env, arm)
    return totals / pulls


if __name__ == "__main__":
    result = train(Arms())
