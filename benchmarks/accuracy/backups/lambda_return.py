# lambda-return
import random

import numpy as np
from worlds import ALPHA, EPISODES, GAMMA, LAMBDA, Grid


def train(env):
    V = np.zeros(env.n_states)
    for _ in range(EPISODES):
        state, done, steps = env.reset()[0], False, []
        while not done:
            after, reward, ended, cut, _ = env.step(random.randrange(env.n_actions))
            steps.append((state, reward, 0.0 if ended else V[after]))
            state, done = after, ended or cut
        G, targets = steps[-1][2], []
        for state, reward, next_value in reversed(steps):
            G = reward + GAMMA * ((1 - LAMBDA) * next_value + LAMBDA * G)
            targets.append((state, G))
        for state, G in reversed(targets):
            V[state] += ALPHA * (G - V[state])
    return V


if __name__ == "__main__":
    result = train(Grid())
