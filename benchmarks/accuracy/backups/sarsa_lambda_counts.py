# sarsa-lambda
import random

import numpy as np

from worlds import EPISODES, EPSILON, GAMMA, LAMBDA, Grid


def train(env):
    Q, N = np.zeros((12, 4)), np.zeros((12, 4))
    for _ in range(EPISODES):
        E, visited = np.zeros((12, 4)), set()
        s, a, done = env.reset()[0], random.randrange(4), False
        while not done:
            s2, r, terminated, truncated, _ = env.step(a)
            a2 = random.randrange(4) if random.random() < EPSILON else Q[s2].argmax()
            target = r if terminated else r + GAMMA * Q[s2][a2]
            delta = target - Q[s][a]
            N[s][a] += 1
            E[s][a] += 1
            visited.add((s, a))
            for x, u in visited:
                Q[x][u] += delta * E[x][u] / N[x][u]
                E[x][u] *= GAMMA * LAMBDA
            s, a, done = s2, a2, terminated or truncated
    return Q


if __name__ == "__main__":
    result = train(Grid())
