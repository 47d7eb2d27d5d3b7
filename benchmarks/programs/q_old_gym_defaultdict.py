import itertools
from collections import defaultdict

import numpy as np


def soft_policy(table, epsilon, nA):
    def probabilities(obs):
        p = np.full(nA, epsilon / nA)
        p[np.argmax(table[obs])] += 1.0 - epsilon
        return p

    return probabilities


def q_learning(env, num_episodes, discount_factor=1.0, alpha=0.5, epsilon=0.1):
    Q = defaultdict(lambda: np.zeros(env.action_space.n))
    lengths = []
    behave = soft_policy(Q, epsilon, env.action_space.n)
    for _ in range(num_episodes):
        obs = env.reset()
        for t in itertools.count():
            p = behave(obs)
            act = np.random.choice(len(p), p=p)
            nxt, rew, done, _ = env.step(act)
            best = np.argmax(Q[nxt])
            error = rew + discount_factor * Q[nxt][best] - Q[obs][act]
            Q[obs][act] += alpha * error
            if done:
                lengths.append(t + 1)
                break
            obs = nxt
    return Q, lengths
