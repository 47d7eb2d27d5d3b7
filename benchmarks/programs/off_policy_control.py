from collections import defaultdict

import numpy as np


def mc_control_importance_sampling(env, num_episodes, behavior_policy, discount_factor=1.0):
    Q = defaultdict(lambda: np.zeros(env.action_space.n))
    C = defaultdict(lambda: np.zeros(env.action_space.n))
    for _ in range(num_episodes):
        record = []
        state, _ = env.reset()
        finished = False
        while not finished:
            probs = behavior_policy(state)
            action = np.random.choice(len(probs), p=probs)
            nxt, reward, terminated, truncated, _ = env.step(action)
            record.append((state, action, reward, probs[action]))
            state, finished = nxt, terminated or truncated
        G, W = 0.0, 1.0
        for state, action, reward, prob in reversed(record):
            G = discount_factor * G + reward
            C[state][action] += W
            Q[state][action] += (W / C[state][action]) * (G - Q[state][action])
            if action != np.argmax(Q[state]):
                break
            W /= prob
    return Q
