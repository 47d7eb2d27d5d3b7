import numpy as np


def double_q(env, episodes, step_size, discount, eps, seed=None):
    rng = np.random.default_rng(seed)
    Q = np.zeros((2, env.observation_space.n, env.action_space.n))

    def argmax(row):
        return int(rng.choice(np.flatnonzero(row == row.max())))

    for _ in range(episodes):
        s, _ = env.reset()
        while True:
            a = int(rng.integers(Q.shape[2])) if rng.random() < eps else argmax(Q[:, s].sum(axis=0))
            ns, target, terminated, truncated, _ = env.step(a)
            i = rng.integers(2)
            if not terminated:
                target += discount * Q[1 - i, ns, argmax(Q[i, ns])]
            Q[i, s, a] += step_size * (target - Q[i, s, a])
            if terminated or truncated:
                break
            s = ns
    return Q.sum(axis=0)
