import numpy as np


def sarsa_control(env, episodes, gamma, epsilon):
    gen = np.random.Generator(np.random.PCG64())
    nS, nA = env.observation_space.n, env.action_space.n
    q = np.zeros((nS, nA))
    n = np.zeros((nS, nA), dtype=int)

    def behave(s):
        if gen.random() < epsilon * 100 / (100 + n[s].sum()):
            return int(gen.integers(nA))
        return int(np.argmax(gen.random(nA) * (q[s] == q[s].max())))

    for _ in range(episodes):
        s, _ = env.reset()
        a = behave(s)
        over = False
        while not over:
            t, r, terminated, truncated, _ = env.step(a)
            b = behave(t)
            n[s, a] += 1
            boot = 0.0 if terminated else q[t, b]
            q[s, a] += (r + gamma * boot - q[s, a]) / n[s, a]
            s, a, over = t, b, terminated | truncated
    return q
