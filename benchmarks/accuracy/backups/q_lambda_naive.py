# q-lambda
import random

import numpy as np

from worlds import ALPHA, EPISODES, EPSILON, GAMMA, LAMBDA, Grid


def train(env):
    table = np.zeros((12, 4))
    for _ in range(EPISODES):
        state, done = env.reset()[0], False
        traces = np.zeros(table.shape)
        while not done:
            greedy = table[state].argmax()
            action = greedy if random.random() > EPSILON else random.randint(0, 3)
            after, reward, ended, cut, _ = env.step(action)
            future = 0 if ended else np.amax(table[after, :])
            error = table[state, action] - (reward + GAMMA * future)
            traces[state, action] = 1
            table -= ALPHA * error * traces
            traces = traces * (GAMMA * LAMBDA)
            state, done = after, ended or cut
    return table


if __name__ == "__main__":
    result = train(Grid(0.1))
