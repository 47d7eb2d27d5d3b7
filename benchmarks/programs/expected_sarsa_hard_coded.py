import random
from collections import defaultdict


def weights(row):
    best = [a for a, v in enumerate(row) if v == max(row)]
    return [0.3 / len(row) + (0.7 / len(best) if a in best else 0) for a in range(len(row))]


def learn(env, n_episodes):
    n = env.action_space.n
    Q = defaultdict(lambda: [0.0] * n)
    for _ in range(n_episodes):
        s, _ = env.reset()
        term = trunc = False
        while not (term or trunc):
            (a,) = random.choices(range(n), weights(Q[s]))
            s2, g, term, trunc, _ = env.step(a)
            if not term:
                for p, v in zip(weights(Q[s2]), Q[s2]):
                    g += 0.9 * p * v
            Q[s][a] += 0.125 * (g - Q[s][a])
            s = s2
    return dict(Q)
