import numpy as np


def boltzmann_q(env, num_ep, step_size, gamma):
    values = np.zeros((env.action_space.n, env.observation_space.n))
    for _ in range(num_ep):
        s, _ = env.reset()
        done = False
        while not done:
            weights = np.exp(values[:, s] - values[:, s].max())
            a = np.random.choice(len(weights), p=weights / weights.sum())
            s1, r, done, _, _ = env.step(a)
            ahead = 0 if done else gamma * values[:, s1].max()
            values[a, s] += step_size * (r + ahead - values[a, s])
            s = s1
    return values
