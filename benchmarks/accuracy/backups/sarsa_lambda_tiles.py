# sarsa-lambda
import random

import numpy as np

from worlds import ALPHA, EPISODES, EPSILON, GAMMA, LAMBDA, Slope, tiles


def active(x, action):
    return [18 * action + tile for tile in tiles(x)]


def choose(w, x):
    if random.random() < EPSILON:
        return random.randrange(3)
    return int(np.argmax([np.sum(w[active(x, a)]) for a in range(3)]))


def train(env):
    w = np.zeros(54)
    for _ in range(EPISODES):
        z, x = np.zeros(54), env.reset()[0]
        action = choose(w, x)
        while True:
            after, delta, ended, _, _ = env.step(action)
            for i in active(x, action):
                delta -= w[i]
                z[i] = 1
            if ended:
                w += ALPHA / 3 * delta * z
                break
            action = choose(w, after)
            for i in active(after, action):
                delta += GAMMA * w[i]
            w += ALPHA / 3 * delta * z
            z *= GAMMA * LAMBDA
            x = after
    return w


if __name__ == "__main__":
    result = train(Slope())
