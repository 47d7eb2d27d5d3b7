# dyna-q
import random

import numpy as np

from worlds import ALPHA, EPISODES, EPSILON, GAMMA, PLANNING_STEPS, Grid


def train(env):
    Q, model = np.zeros((12, 4)), {}
    for _ in range(EPISODES):
        s, done = env.reset()[0], False
        while not done:
            a = random.randrange(4) if random.random() < EPSILON else np.argmax(Q[s])
            s2, r, ended, cut, _ = env.step(a)
            Q[s, a] += ALPHA * (r + GAMMA * np.max(Q[s2]) * (not ended) - Q[s, a])
            model[s, a] = r, s2, ended
            for _ in range(PLANNING_STEPS):
                x, u = random.choice(list(model))
                paid, x2, over = model[x, u]
                Q[x, u] += ALPHA * (paid + GAMMA * np.max(Q[x2]) * (not over) - Q[x, u])
            s, done = s2, ended or cut
    return Q


if __name__ == "__main__":
    result = train(Grid(0.2))
