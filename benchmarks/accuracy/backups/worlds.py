"""The worlds and settings that the programs here share. No mutant changes this file."""

import random

import numpy as np

ALPHA, GAMMA, LAMBDA, EPSILON, EPISODES = 0.2, 0.9, 0.7, 0.3, 40
PLANNING_STEPS, KAPPA, SIGMA, C, THETA, PULLS = 4, 0.01, 0.4, 1.5, 0.01, 400


class Grid:
    """3 by 4, with a goal and a pit. It answers as gymnasium does."""

    n_states, n_actions = 12, 4

    def __init__(self, slip=0.0):
        self.slip = slip

    def reset(self):
        self.state, self.steps = random.choice([0, 4, 8]), 0
        return self.state, {}

    def step(self, action):
        if random.random() < self.slip:
            action = random.randrange(4)
        row, column = divmod(self.state, 4)
        down, right = [(0, -1), (1, 0), (0, 1), (-1, 0)][action]
        self.state = 4 * min(2, max(0, row + down)) + min(3, max(0, column + right))
        self.steps += 1
        reward = {3: 5.0, 7: -3.0}.get(self.state, -0.2)
        ended = self.state in (3, 7)
        return self.state, reward, ended, not ended and self.steps >= 14, {}


class Maze:
    """Its states are pairs, it pays only at the goal, and it has one flag."""

    actions = ("left", "right", "up", "down")

    def reset(self):
        self.at = (0, 0)
        return self.at

    def step(self, action):
        x, y = self.at
        x += {"left": -1, "right": 1}.get(action, 0)
        y += {"down": -1, "up": 1}.get(action, 0)
        self.at = min(2, max(0, x)), min(2, max(0, y))
        return self.at, int(self.at == (2, 2)), self.at == (2, 2)


def walk(state):
    """A random walk over 1 to 7. It has no flag: 0 and 8 are terminal."""
    state += random.choice([-1, 1])
    return state, {0: -1.0, 8: 1.0}.get(state, 0.0)


class Slope:
    """One continuous position, from 0 to the goal at 8. A probe's states are positions too."""

    def reset(self):
        self.x = random.uniform(0.0, 2.4)
        return self.x, {}

    def step(self, action):
        self.x = min(8.0, max(0.0, self.x + 0.8 * (action - 0.5) + random.gauss(0.16, 0.24)))
        return self.x, self.x / 8 - 1.2, self.x >= 8.0, False, {}


def tiles(x):
    """Three tilings of six tiles."""
    return [6 * k + int(0.6 * x + k / 3) for k in range(3)]


def cosines(x):
    return np.cos(np.pi * np.arange(4) * x / 8) / 2


class Arms:
    """Each pull is an episode."""

    n_actions = 5

    def reset(self):
        return 0, {}

    def step(self, arm):
        return 0, random.gauss([0.2, 1.0, -0.4, 0.6, 0.0][arm], 0.5), True, False, {}


def pull(env, arm):
    env.reset()
    _, reward, _, _, _ = env.step(arm)
    return reward


def policies():
    """A target and a behaviour policy for the grid."""
    return np.tile([0.1, 0.1, 0.5, 0.3], (12, 1)), np.tile([0.2, 0.2, 0.35, 0.25], (12, 1))
