# n-step-semi-gradient-td
import random
from collections import deque

import numpy as np
from worlds import ALPHA, EPISODES, GAMMA, Slope, cosines


def train(env, n=4):
    w = np.zeros(4)
    for _ in range(EPISODES):
        x, ended, window = env.reset()[0], False, deque()
        while window or not ended:
            if not ended:
                after, reward, ended, _, _ = env.step(random.randrange(3))
                window.append((cosines(x), reward))
                x = after
            if ended or len(window) == n:
                target = 0.0 if ended else np.inner(w, cosines(x))
                for _, paid in reversed(window):
                    target = paid + GAMMA * target
                features, _ = window.popleft()
                w += ALPHA * (target - np.inner(w, features)) * features
    return w


if __name__ == "__main__":
    result = train(Slope())
