import random


def qlearn(env, n_episodes, gamma, eps):
    actions = list(range(env.action_space.n))
    q, seen = {}, {}
    for _ in range(n_episodes):
        s, _ = env.reset()
        finished = False
        while not finished:
            a = max(reversed(actions), key=lambda x: q.get((s, x), 0.0))
            if random.random() < eps:
                a = random.choice([x for x in actions if x != a])
            s2, r, terminal, cut, _ = env.step(a)
            seen[s, a] = seen.get((s, a), 0) + 1
            if not terminal:
                r += gamma * max(q.get((s2, x), 0.0) for x in actions)
            old = q.get((s, a), 0.0)
            q[s, a] = old + (r - old) / seen[s, a]
            s, finished = s2, terminal or cut
    return q
