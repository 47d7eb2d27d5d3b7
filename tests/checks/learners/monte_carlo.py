import numpy as np


def learn(env, policy, episodes, gamma):
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    N = np.zeros_like(Q)
    for _ in range(episodes):
        pairs, rewards = [], []
        (s, _), done = env.reset(), False
        while not done:
            a = np.searchsorted(np.cumsum(policy[s]), np.random.random() * 0.999999)
            pairs.append((s, a))
            s, r, ended, cut, _ = env.step(a)
            rewards.append(r)
            done = ended or cut
        G, returns = 0.0, np.zeros(len(rewards))
        for t in reversed(range(len(rewards))):
            returns[t] = G = rewards[t] + gamma * G
        for t, pair in enumerate(pairs):
            if pair not in pairs[:t]:
                N[pair] += 1
                Q[pair] += (returns[t] - Q[pair]) / N[pair]
    return Q
