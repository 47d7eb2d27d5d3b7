# replay
import random
from collections import deque

import numpy as np

from worlds import ALPHA, EPISODES, EPSILON, GAMMA, PLANNING_STEPS, Grid


def learn(Q, s, a, r, s2, ended):
    Q[s, a] += ALPHA * (r + GAMMA * Q[s2].max() * (1 - ended) - Q[s, a])


def train(env):
    Q, replay = np.zeros((12, 4)), deque(maxlen=200)
    for _ in range(EPISODES):
        s, done = env.reset()[0], False
        while not done:
            a = random.randrange(4) if random.random() < EPSILON else Q[s].argmax()
            s2, r, ended, cut, _ = env.step(a)
            learn(Q, s, a, r, s2, ended)
            replay.append((s, a, r, s2, ended))
            s, done = s2, ended or cut
        for step in random.sample(replay, min(len(replay), PLANNING_STEPS)):
            learn(Q, *step)
    return Q


if __name__ == "__main__":
    result = train(Grid(0.3))
