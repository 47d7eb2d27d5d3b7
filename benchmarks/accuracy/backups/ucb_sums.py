# ucb
import numpy as np
from worlds import ARMS, PULLS, pull


def train():
    totals, pulls = np.zeros(ARMS), np.zeros(ARMS)
    for t in range(PULLS):
        arm = t if t < ARMS else np.argmax(totals / pulls + np.sqrt(2 * np.log(t) / pulls))
        pulls[arm] += 1
        totals[arm] += pull(arm)
    return totals / pulls


if __name__ == "__main__":
    result = train()
