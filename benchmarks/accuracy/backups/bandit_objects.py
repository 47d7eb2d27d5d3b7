# bandit
import random

import numpy as np
from worlds import EPSILON, PULLS, Arms, pull


class Arm:
    def __init__(self):
        self.mean, self.n = 0, 0

    def update(self, reward):
        self.n += 1
        self.mean = (1 - 1.0 / self.n) * self.mean + 1.0 / self.n * reward


def train(env):
    arms = [Arm() for _ in range(env.n_actions)]
    for _ in range(PULLS):
        is_random = random.random() < EPSILON
        j = random.randrange(env.n_actions) if is_random else np.argmax([arm.mean for arm in arms])
        arms[j].update(pull(env, j))
    return [arm.mean for arm in arms]


if __name__ == "__main__":
    result = train(Arms())
