# n-step-semi-gradient-sarsa
import random

import numpy as np

from worlds import ALPHA, EPISODES, EPSILON, GAMMA, Slope, tiles


def choose(w, x):
    values = [w[a, tiles(x)].sum() for a in range(3)]
    return random.randrange(3) if random.random() < EPSILON else np.argmax(values)


def train(env, n=3):
    w = np.zeros((3, 18))
    for _ in range(EPISODES):
        xs, rewards, end, t = [env.reset()[0]], [0.0], float("inf"), 0
        actions = [choose(w, xs[0])]
        while t - n < end - 1:
            if t < end:
                x, reward, ended, _, _ = env.step(actions[t])
                xs.append(x)
                rewards.append(reward)
                actions.append(choose(w, x))
                end = t + 1 if ended else end
            tau = t - n + 1
            if tau >= 0:
                last = min(tau + n, end)
                G = sum(GAMMA ** (i - tau - 1) * rewards[i] for i in range(tau + 1, last + 1))
                if tau + n < end:
                    G += GAMMA**n * w[actions[last], tiles(xs[last])].sum()
                active = actions[tau], tiles(xs[tau])
                w[active] += ALPHA / 3 * (G - w[active].sum())
            t += 1
    return w


if __name__ == "__main__":
    result = train(Slope())
