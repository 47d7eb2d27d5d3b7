import numpy as np


def ε_greedy(row, ε):
    return np.random.randint(len(row)) if np.random.rand() < ε else int(row.argmax())


def Q学習(env, episodes, α, γ, ε):
    np.random.seed(42)
    Q = np.random.uniform(-1, 1, (env.observation_space.n, env.action_space.n))
    for _ in range(episodes):
        s, _ = env.reset()
        a = ε_greedy(Q[s], ε)
        while True:
            s_, r, terminated, truncated, _ = env.step(a)
            a_ = ε_greedy(Q[s_], ε)
            δ = r + γ * Q[s_].max() * (not terminated) - Q[s, a]
            Q[s, a] += α * δ
            if terminated or truncated:
                break
            s, a = s_, a_
        α *= 0.995
        ε *= 0.999
    return Q
