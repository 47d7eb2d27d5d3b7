# td-lambda
import random

import numpy as np

from worlds import ALPHA, EPISODES, GAMMA, LAMBDA, Slope, cosines


def train(env):
    theta = np.zeros(4)
    for _ in range(EPISODES):
        x, ended, z = env.reset()[0], False, np.zeros(4)
        while not ended:
            after, reward, ended, _, _ = env.step(random.randrange(3))
            z = GAMMA * LAMBDA * z + cosines(x)
            future = 0.0 if ended else theta.dot(cosines(after))
            theta = theta + ALPHA * (reward + GAMMA * future - theta.dot(cosines(x))) * z
            x = after
    return theta


if __name__ == "__main__":
    result = train(Slope())
