# true-online-td-lambda
import random

import numpy as np

from worlds import ALPHA, EPISODES, GAMMA, LAMBDA, Slope, cosines


def train(env):
    w = np.zeros(4)
    for _ in range(EPISODES):
        x, z, old, ended = cosines(env.reset()[0]), np.zeros(4), 0, False
        while not ended:
            position, reward, ended, _, _ = env.step(random.randrange(3))
            after = np.zeros(4) if ended else cosines(position)
            v, v_next = w @ x, w @ after
            delta = reward + GAMMA * v_next - v
            z = GAMMA * LAMBDA * z + (1 - ALPHA * GAMMA * LAMBDA * z @ x) * x
            w += ALPHA * (delta + v - old) * z - ALPHA * (v - old) * x
            old, x = v_next, after
    return w


if __name__ == "__main__":
    result = train(Slope())
