# dyna-q-plus
import random

import numpy as np

from worlds import ALPHA, EPISODES, EPSILON, GAMMA, KAPPA, PLANNING_STEPS, Grid


def train(env):
    Q, model, now = np.zeros((12, 4)), {}, 0
    for _ in range(EPISODES):
        s, done = env.reset()[0], False
        while not done:
            a = random.randrange(4) if random.random() < EPSILON else Q[s].argmax()
            s2, r, ended, cut, _ = env.step(a)
            now += 1
            Q[s, a] += ALPHA * (r + GAMMA * Q[s2].max() - Q[s, a])
            if s not in model:
                model[s] = {u: (0.0, s, 0) for u in range(4)}
            model[s][a] = r, s2, now
            for _ in range(PLANNING_STEPS):
                x, u = random.choice(list(model)), random.randrange(4)
                paid, x2, then = model[x][u]
                paid += KAPPA * np.sqrt(now - then)
                Q[x, u] += ALPHA * (paid + GAMMA * Q[x2].max() - Q[x, u])
            s, done = s2, ended or cut
    return Q


if __name__ == "__main__":
    result = train(Grid())
