from collections import defaultdict


def batch_monte_carlo(data, step_size, discount, threshold=1e-9):
    values = defaultdict(float)
    for _ in range(1_000_000):
        deltas = defaultdict(float)
        for run in data:
            rewards = [r for _, r in run]
            for t, (s, _) in enumerate(run):
                ret = sum(r * discount**i for i, r in enumerate(rewards[t:]))
                deltas[s] += step_size * (ret - values[s])
        for s, d in deltas.items():
            values[s] += d
        if all(abs(d) < threshold for d in deltas.values()):
            break
    return values
