import numpy as np


def double_q_learning(env, num_episodes, alpha, gamma, epsilon):
    Q1 = np.zeros((env.observation_space.n, env.action_space.n))
    Q2 = np.zeros_like(Q1)
    for _ in range(num_episodes):
        s, _ = env.reset()
        done = False
        while not done:
            if np.random.rand() < epsilon:
                a = env.action_space.sample()
            else:
                a = int(np.argmax(Q1[s] + Q2[s]))
            s2, r, terminated, truncated, _ = env.step(a)
            live = 0.0 if terminated else 1.0
            if np.random.rand() < 0.5:
                best = np.argmax(Q1[s2])
                Q1[s, a] += alpha * (r + gamma * live * Q2[s2, best] - Q1[s, a])
            else:
                best = np.argmax(Q2[s2])
                Q2[s, a] += alpha * (r + gamma * live * Q1[s2, best] - Q2[s, a])
            s = s2
            done = terminated or truncated
    return Q1, Q2
