# gradient-mc
import random

import numpy as np

from worlds import ALPHA, EPISODES, GAMMA, Slope, cosines


def train(env):
    w = np.zeros(4)
    for _ in range(EPISODES):
        x, ended, steps = env.reset()[0], False, []
        while not ended:
            after, reward, ended, _, _ = env.step(random.randrange(3))
            steps.append((x, reward))
            x = after
        total = 0.0
        for x, reward in reversed(steps):
            total = reward + GAMMA * total
            w += ALPHA * (total - w @ cosines(x)) * cosines(x)
    return w


if __name__ == "__main__":
    result = train(Slope())
