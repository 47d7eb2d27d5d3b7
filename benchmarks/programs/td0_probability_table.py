import numpy as np


def td_prediction(pi, env, gamma=1.0, alpha=0.1, n_episodes=100):
    rng = np.random.default_rng(2024)
    v = np.full(env.observation_space.n, 0.5)
    for e in range(n_episodes):
        step = alpha / np.sqrt(e + 1)
        s, _ = env.reset()
        done = False
        while not done:
            a = rng.choice(len(pi[s]), p=pi[s])
            s2, r, terminated, truncated, _ = env.step(a)
            v[s] = v[s] + step * (r + gamma * v[s2] * (not terminated) - v[s])
            s, done = s2, terminated or truncated
    return v
