import random

import numpy as np


def train(env, n_episodes, lr, gamma, epsilon):
    dims = (env.observation_space.n, env.action_space.n)
    learner, critic = np.zeros(dims), np.zeros(dims)
    for k in range(n_episodes):
        rate = epsilon / (1 + 0.002 * k)
        obs, _ = env.reset()
        ended = False
        while not ended:
            mean = (learner[obs] + critic[obs]) / 2
            act = random.randrange(dims[1]) if random.random() < rate else mean.argmax()
            nxt, rew, term, trunc, _ = env.step(act)
            boot = 0 if term else critic[nxt, learner[nxt].argmax()]
            learner[obs, act] += lr * (rew + gamma * boot - learner[obs, act])
            learner, critic = critic, learner
            obs, ended = nxt, term or trunc
    return (learner + critic) / 2
