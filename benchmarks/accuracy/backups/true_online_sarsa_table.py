# true-online-sarsa-lambda
import random

import numpy as np

from worlds import ALPHA, EPISODES, EPSILON, GAMMA, LAMBDA, Grid


def act(Q, s):
    return random.randrange(4) if random.random() < EPSILON else Q[s].argmax()


def train(env):
    Q = np.zeros((12, 4))
    for _ in range(EPISODES):
        s, z, q_old, done = env.reset()[0], np.zeros((12, 4)), 0.0, False
        a = act(Q, s)
        while not done:
            s2, r, ended, cut, _ = env.step(a)
            a2 = act(Q, s2)
            q, q_next = Q[s, a], 0.0 if ended else Q[s2, a2]
            delta = r + GAMMA * q_next - q
            z *= GAMMA * LAMBDA
            z[s, a] += 1 - ALPHA * z[s, a]
            Q += ALPHA * (delta + q - q_old) * z
            Q[s, a] -= ALPHA * (q - q_old)
            s, a, q_old, done = s2, a2, q_next, ended or cut
    return Q


if __name__ == "__main__":
    result = train(Grid())
