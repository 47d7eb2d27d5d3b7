import numpy as np


def mc_es(env, n_episodes, discount):
    rng = np.random.default_rng()
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    visits = np.zeros(Q.shape)
    known = []
    for _ in range(n_episodes):
        first, _ = env.reset()
        if first not in known:
            known.append(first)
        s = env.unwrapped.s = known[rng.integers(len(known))]
        a = int(rng.integers(Q.shape[1]))
        log = []
        for _ in range(200):
            s2, r, terminated, truncated, _ = env.step(a)
            log.append((s, a, r))
            if terminated or truncated:
                break
            s, a = s2, int(np.argmax(Q[s2]))
        G = 0.0
        for s, a, r in reversed(log):
            G = discount * G + r
            visits[s, a] += 1
            Q[s, a] += (G - Q[s, a]) / visits[s, a]
    return Q
