# semi-gradient-td
import random

import numpy as np

from worlds import ALPHA, EPISODES, GAMMA, Slope, cosines


def train(env):
    w = np.zeros(4)
    for _ in range(EPISODES):
        x, ended = env.reset()[0], False
        while not ended:
            after, reward, ended, _, _ = env.step(random.randrange(3))
            target = reward + (0 if ended else GAMMA * np.sum(w * cosines(after)))
            w -= ALPHA * (np.sum(w * cosines(x)) - target) * cosines(x)
            x = after
    return w


if __name__ == "__main__":
    result = train(Slope())
