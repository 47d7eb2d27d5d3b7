# sarsa-lambda
import random
from collections import defaultdict

import numpy as np

from worlds import ALPHA, EPISODES, EPSILON, GAMMA, LAMBDA, Maze


def train(env):
    Q = defaultdict(lambda: np.zeros(4))
    for _ in range(EPISODES):
        eligibility = defaultdict(lambda: np.zeros(4))
        state, action, done = env.reset(), random.randrange(4), False
        while not done:
            after, reward, done = env.step(env.actions[action])
            best = np.flatnonzero(Q[after] == Q[after].max())
            then = random.randrange(4) if random.random() < EPSILON else random.choice(best)
            delta = reward + GAMMA * Q[after][then] - Q[state][action]
            eligibility[state][action] += 1
            for s in eligibility:
                Q[s] += ALPHA * delta * eligibility[s]
                eligibility[s] *= GAMMA * LAMBDA
            state, action = after, then
    return dict(Q)


if __name__ == "__main__":
    result = train(Maze())
