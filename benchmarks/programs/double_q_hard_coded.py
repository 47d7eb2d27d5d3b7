import random
from collections import defaultdict

import numpy as np


def dq(env, num_episodes):
    QA = defaultdict(lambda: np.zeros(env.nA))
    QB = defaultdict(lambda: np.zeros(env.nA))
    for _ in range(num_episodes):
        state = env.reset()
        done = False
        while not done:
            action = np.argmax(QA[state] + QB[state])
            if random.random() < 0.25:
                action = random.randint(0, env.nA - 1)
            after, reward, done, _ = env.step(action)
            mine, other = (QA, QB) if random.getrandbits(1) else (QB, QA)
            target = reward + 0.9 * other[after][np.argmax(mine[after])]
            mine[state][action] += 0.2 * (target - mine[state][action])
            state = after
    return QA, QB
