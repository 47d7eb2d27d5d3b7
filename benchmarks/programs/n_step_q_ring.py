import itertools
import random

import numpy as np


def multistep_q(env, n_episodes, n, learning_rate, discount_factor, eps):
    q = np.zeros((env.observation_space.n, env.action_space.n), dtype=np.float32)
    m = n + 1

    def behave(s):
        return random.randrange(len(q[s])) if random.random() < eps else np.argmax(q[s])

    for _ in range(n_episodes):
        obs, acts, rews = np.zeros(m, int), np.zeros(m, int), np.zeros(m)
        obs[0] = env.reset()
        acts[0] = behave(obs[0])
        horizon = 10**9
        for t in itertools.count():
            if t < horizon:
                j = (t + 1) % m
                obs[j], rews[j], done, _ = env.step(acts[t % m])
                acts[j] = behave(obs[j])
                if done:
                    horizon = t + 1
            k = t + 1 - n
            if k >= horizon:
                break
            if k < 0:
                continue
            ret = sum(
                discount_factor**i * rews[(k + i + 1) % m] for i in range(min(n, horizon - k))
            )
            if k + n < horizon:
                ret += discount_factor**n * q[obs[(k + n) % m]].max()
            cell = obs[k % m], acts[k % m]
            q[cell] += learning_rate * (ret - q[cell])
    return q
