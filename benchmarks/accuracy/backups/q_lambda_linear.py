# q-lambda
import random

import numpy as np

from worlds import ALPHA, EPISODES, EPSILON, GAMMA, LAMBDA, Slope, cosines


def train(env):
    W = np.zeros((3, 4))
    for _ in range(EPISODES):
        phi, ended, Z = cosines(env.reset()[0]), False, np.zeros((3, 4))
        while not ended:
            values = W @ phi
            action = random.randrange(3) if random.random() < EPSILON else values.argmax()
            Z *= GAMMA * LAMBDA * (values[action] == values.max())
            x, reward, ended, _, _ = env.step(action)
            after = cosines(x)
            Z[action] += phi
            target = reward if ended else reward + GAMMA * np.max(W @ after)
            W += ALPHA * (target - values[action]) * Z
            phi = after
    return W


if __name__ == "__main__":
    result = train(Slope())
