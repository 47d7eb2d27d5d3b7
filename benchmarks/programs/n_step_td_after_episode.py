from collections import defaultdict


def td_n(env, pi, n_episodes, alpha, gamma):
    V = defaultdict(float)
    for _ in range(n_episodes):
        path, gains = [env.reset()[0]], []
        terminated = truncated = False
        while not terminated and not truncated:
            s, r, terminated, truncated, _ = env.step(pi(path[-1]))
            path.append(s)
            gains.append(r)
        for t in range(len(gains)):
            window = gains[t : t + 4]
            last = t + len(window)
            G = 0.0 if terminated and last == len(gains) else V[path[last]]
            for r in reversed(window):
                G = r + gamma * G
            V[path[t]] += alpha * (G - V[path[t]])
    return V
