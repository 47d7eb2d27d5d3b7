import numpy as np


def ucb_q_learning(env, num_episodes, alpha, gamma):
    shape = env.observation_space.n, env.action_space.n
    Q = np.full(shape, 2.0)
    N = np.zeros(shape)
    for _ in range(num_episodes):
        s, _ = env.reset()
        terminated = truncated = False
        while not (terminated or truncated):
            bonus = 4 * np.sqrt(np.log(N[s].sum() + 1) / (N[s] + 1e-6))
            a = int(np.argmax(Q[s] + bonus))
            s2, r, terminated, truncated, _ = env.step(a)
            N[s, a] += 1
            y = r + (0.0 if terminated else gamma * Q[s2].max())
            Q[s, a] += alpha / N[s, a] ** 0.7 * (y - Q[s, a])
            s = s2
    return {"visits": N, "Q": Q}
