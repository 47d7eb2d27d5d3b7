# prioritized-sweeping
import heapq
import random

import numpy as np
from worlds import ALPHA, EPISODES, EPSILON, GAMMA, PLANNING_STEPS, THETA, Grid


def target(Q, reward, after, ended):
    return reward + (0.0 if ended else GAMMA * Q[after].max())


def train(env):
    Q, model, queue = np.zeros((12, 4)), {}, []

    def offer(pair):
        priority = abs(target(Q, *model[pair]) - Q[pair])
        if priority > THETA and all(pair != queued for _, queued in queue):
            heapq.heappush(queue, (-priority, pair))

    for _ in range(EPISODES):
        s, done = env.reset()[0], False
        while not done:
            a = random.randrange(4) if random.random() < EPSILON else int(Q[s].argmax())
            s2, r, ended, cut, _ = env.step(a)
            model[s, a] = r, s2, ended
            offer((s, a))
            for _ in range(min(PLANNING_STEPS, len(queue))):
                _, pair = heapq.heappop(queue)
                Q[pair] += ALPHA * (target(Q, *model[pair]) - Q[pair])
                for earlier in [p for p, step in model.items() if step[1] == pair[0]]:
                    offer(earlier)
            s, done = s2, ended or cut
    return Q


if __name__ == "__main__":
    result = train(Grid())
