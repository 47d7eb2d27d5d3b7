import numpy as np


def nstep_sarsa(env, iters, n, alpha, gamma, e):
    rng = np.random.default_rng()
    Q = np.zeros((env.nS, env.nA))
    powers = gamma ** np.arange(n + 1)
    for it in range(iters):
        pairs, rewards = [], []
        s, done = env.reset(), False
        while not done:
            a = rng.integers(env.nA) if rng.random() < e else Q[s].argmax()
            pairs.append((s, a))
            s, r, done, _ = env.step(a)
            rewards.append(r)
        for t, pair in enumerate(pairs):
            chunk = rewards[t : t + n]
            G = powers[: len(chunk)] @ chunk
            if t + n < len(pairs):
                G += powers[n] * Q[pairs[t + n]]
            Q[pair] += alpha * 50 / (50 + it) * (G - Q[pair])
    return Q
