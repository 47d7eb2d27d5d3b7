import numpy as np


def mc_control(env, num_episodes, gamma, epsilon):
    nS, nA = env.observation_space.n, env.action_space.n
    Q = np.zeros((nS, nA))
    N = np.zeros((nS, nA))
    for _ in range(num_episodes):
        pairs, rewards = [], []
        s, _ = env.reset()
        done = False
        while not done:
            a = np.random.randint(nA) if np.random.rand() < epsilon else int(np.argmax(Q[s]))
            pairs.append((s, a))
            s, r, terminated, truncated, _ = env.step(a)
            rewards.append(r)
            done = terminated or truncated
        G = 0.0
        for t in range(len(pairs) - 1, -1, -1):
            G = gamma * G + rewards[t]
            s, a = pairs[t]
            if (s, a) not in pairs[:t]:
                N[s, a] += 1
                Q[s, a] += (G - Q[s, a]) / N[s, a]
    return Q
