# semi-gradient-q
import random

import numpy as np

from worlds import ALPHA, EPISODES, EPSILON, GAMMA, Slope, cosines


def train(env):
    W = np.zeros((4, 3))
    for _ in range(EPISODES):
        phi, ended = cosines(env.reset()[0]), False
        while not ended:
            q = phi.dot(W)
            action = random.randrange(3) if random.random() < EPSILON else np.argmax(q)
            x, reward, ended, _, _ = env.step(action)
            after = cosines(x)
            target = reward + GAMMA * np.max(after.dot(W)) * (1 - ended)
            W[:, action] += ALPHA * (target - q[action]) * phi
            phi = after
    return W


if __name__ == "__main__":
    result = train(Slope())
