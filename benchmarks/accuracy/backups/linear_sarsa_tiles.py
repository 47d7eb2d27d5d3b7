# semi-gradient-sarsa
import random

import numpy as np

from worlds import ALPHA, EPISODES, EPSILON, GAMMA, Slope, tiles


class Estimator:
    def __init__(self):
        self.weights = np.zeros((3, 18))

    def value(self, x, action):
        return self.weights[action][tiles(x)].sum()

    def choose(self, x):
        values = np.zeros(3)
        for action in range(3):
            values[action] = self.value(x, action)
        return random.randrange(3) if random.random() < EPSILON else values.argmax()

    def learn(self, x, action, target):
        self.weights[action][tiles(x)] += ALPHA / 3 * (target - self.value(x, action))


def train(env):
    q = Estimator()
    for _ in range(EPISODES):
        x, ended = env.reset()[0], False
        action = q.choose(x)
        while not ended:
            after, reward, ended, _, _ = env.step(action)
            then = q.choose(after)
            q.learn(x, action, reward if ended else reward + GAMMA * q.value(after, then))
            x, action = after, then
    return q.weights


if __name__ == "__main__":
    result = train(Slope())
