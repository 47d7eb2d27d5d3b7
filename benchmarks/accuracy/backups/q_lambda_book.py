# q-lambda
import random

import numpy as np

from worlds import ALPHA, EPISODES, EPSILON, GAMMA, LAMBDA, Grid


def train(env):
    Q = np.zeros((12, 4))
    for _ in range(EPISODES):
        e = np.zeros((12, 4))
        s, a, done = env.reset()[0], random.randrange(4), False
        while not done:
            s2, r, terminated, truncated, _ = env.step(a)
            best = np.argmax(Q[s2])
            a2 = random.randrange(4) if random.random() < EPSILON else best
            if Q[s2, a2] == Q[s2, best]:
                best = a2
            delta = r + GAMMA * Q[s2, best] * (not terminated) - Q[s, a]
            e[s, a] += 1
            Q += ALPHA * delta * e
            if a2 == best:
                e *= GAMMA * LAMBDA
            else:
                e[:] = 0
            s, a, done = s2, a2, terminated or truncated
    return Q


if __name__ == "__main__":
    result = train(Grid())
