import numpy as np


def every_visit_mc(env, policy, n_episodes, discount):
    total = np.zeros(env.observation_space.n)
    count = np.zeros(env.observation_space.n)
    for _ in range(n_episodes):
        s, _ = env.reset()
        trail = []
        terminated = truncated = False
        while not (terminated or truncated):
            a = np.random.choice(env.action_space.n, p=policy[s])
            s2, r, terminated, truncated, _ = env.step(a)
            trail.append((s, r))
            s = s2
        if not terminated:
            continue
        g = 0
        for s, r in trail[::-1]:
            g = r + discount * g
            total[s] += g
            count[s] += 1
    return total / np.maximum(count, 1)
