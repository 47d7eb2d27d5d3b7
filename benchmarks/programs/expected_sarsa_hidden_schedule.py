from collections import defaultdict

import numpy as np


def expected_sarsa(env, num_episodes, alpha, gamma=1.0):
    nA = env.action_space.n
    Q = defaultdict(lambda: np.zeros(nA))

    def pi(state, eps):
        return eps / nA + (1 - eps) * np.eye(nA)[np.argmax(Q[state])]

    for i in range(1, num_episodes + 1):
        eps = max(1.0 / i, 0.05)
        state, done = env.reset(), False
        while not done:
            action = np.random.choice(nA, p=pi(state, eps))
            next_state, reward, done, _ = env.step(action)
            backup = reward + gamma * (pi(next_state, eps) @ Q[next_state])
            Q[state][action] += alpha * (backup - Q[state][action])
            state = next_state
    return Q
