import random
import sys
from collections import defaultdict

import numpy as np


def moved(current, following, reward, alpha, gamma):
    return current + alpha * (reward + gamma * following - current)


def choose(row, eps):
    return np.argmax(row) if random.random() > eps else random.choice(np.arange(len(row)))


def sarsa(env, num_episodes, alpha, gamma=1.0):
    Q = defaultdict(lambda: np.zeros(env.nA))
    for i_episode in range(1, num_episodes + 1):
        if i_episode % 100 == 0:
            print(f"\rEpisode {i_episode}/{num_episodes}", end="")
            sys.stdout.flush()
        eps = 1.0 / i_episode
        S = env.reset()
        A = choose(Q[S], eps)
        done = False
        while not done:
            S2, R, done, _ = env.step(A)
            A2 = choose(Q[S2], eps)
            Q[S][A] = moved(Q[S][A], 0 if done else Q[S2][A2], R, alpha, gamma)
            S, A = S2, A2
    return Q
