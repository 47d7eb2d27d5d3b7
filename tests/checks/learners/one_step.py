import random

import numpy as np


def learn(env, episodes, alpha, gamma, epsilon):
    Q = np.zeros((env.observation_space.n, env.action_space.n))

    def choose(row):
        if random.random() < epsilon:
            return random.randrange(len(row))
        return int(np.argmax(row))

    for _ in range(episodes):
        s, _ = env.reset()
        a, done = choose(Q[s]), False
        while not done:
            s2, r, ended, cut, _ = env.step(a)
            a2 = choose(Q[s2])
            ahead = 0.0 if ended else max(Q[s2])
            target = r + gamma * ahead
            Q[s][a] += alpha * (target - Q[s][a])
            s, a, done = s2, a2, ended or cut
    return Q
