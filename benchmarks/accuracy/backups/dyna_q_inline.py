# dyna-q
import random

import numpy as np

from worlds import ALPHA, EPISODES, EPSILON, GAMMA, PLANNING_STEPS


def train():
    q, model = np.zeros((7, 2)), {}
    for _ in range(EPISODES):
        position = 0
        while position < 6:
            tied = q[position, 0] == q[position, 1]
            move = (
                random.randrange(2) if tied or random.random() < EPSILON else q[position].argmax()
            )
            reached = max(0, position + 2 * move - 1)
            model[position, move] = reached, float(reached == 6)
            pairs = [(position, move), *random.choices(list(model), k=PLANNING_STEPS)]
            for s, a in pairs:
                after, reward = model[s, a]
                q[s, a] += ALPHA * (reward + GAMMA * q[after].max() - q[s, a])
            position = reached
    return q


if __name__ == "__main__":
    result = train()
