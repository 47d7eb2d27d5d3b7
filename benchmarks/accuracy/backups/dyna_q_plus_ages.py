# dyna-q-plus
import random

import numpy as np

from worlds import ALPHA, EPISODES, EPSILON, GAMMA, KAPPA, PLANNING_STEPS, Grid


def back_up(Q, s, a, reward, after, ended):
    future = 0.0 if ended else np.max(Q[after, :])
    Q[s, a] = Q[s, a] + ALPHA * (reward + GAMMA * future - Q[s, a])


def train(env):
    Q, tau, model = np.zeros((12, 4)), np.zeros((12, 4)), {}
    for _ in range(EPISODES):
        s, done = env.reset()[0], False
        while not done:
            a = random.randrange(4) if random.random() < EPSILON else Q[s].argmax()
            after, reward, ended, cut, _ = env.step(a)
            tau += 1
            tau[s, a] = 0
            back_up(Q, s, a, reward, after, ended)
            model[s, a] = reward, after, ended
            for (x, u), (r, x2, over) in random.choices(list(model.items()), k=PLANNING_STEPS):
                back_up(Q, x, u, r + KAPPA * tau[x, u] ** 0.5, x2, over)
            s, done = after, ended or cut
    return Q


if __name__ == "__main__":
    result = train(Grid(0.1))
