import random
from collections import defaultdict

import numpy as np


def play(env, Q, eps):
    state, done = env.reset(), False
    while not done:
        action = env.action_space.sample() if random.random() < eps else np.argmax(Q[state])
        after, reward, done, _ = env.step(action)
        yield state, action, reward
        state = after


def mc_control_alpha(
    env, num_episodes, alpha, gamma=1.0, eps_start=1.0, eps_decay=0.99, eps_min=0.05
):
    Q = defaultdict(lambda: np.zeros(env.action_space.n))
    eps = eps_start
    for _ in range(num_episodes):
        G = 0
        for state, action, reward in reversed(list(play(env, Q, eps))):
            G = reward + gamma * G
            Q[state][action] += alpha * (G - Q[state][action])
        eps = max(eps * eps_decay, eps_min)
    policy = {state: np.argmax(row) for state, row in Q.items()}
    return policy, Q
