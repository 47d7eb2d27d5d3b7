# semi-gradient-sarsa
import random

import numpy as np

from worlds import ALPHA, EPISODES, EPSILON, GAMMA, Slope, cosines


def features(x, action):
    column = np.zeros((12, 1))
    column[4 * action : 4 * action + 4, 0] = cosines(x)
    return column


def choose(w, x):
    values = [(w.T @ features(x, a)).item() for a in range(3)]
    return random.randrange(3) if random.random() < EPSILON else int(np.argmax(values))


def train(env):
    w = np.random.randn(12, 1) * 0.01
    for _ in range(EPISODES):
        x, ended = env.reset()[0], False
        action = choose(w, x)
        while not ended:
            after, reward, ended, _, _ = env.step(action)
            then = choose(w, after)
            future = np.dot(w.T, features(after, then)) * (not ended)
            error = reward + GAMMA * future - np.dot(w.T, features(x, action))
            w += ALPHA * error * features(x, action)
            x, action = after, then
    return w


if __name__ == "__main__":
    result = train(Slope())
