from statistics import fmean


def first_visit_values(episodes, gamma):
    samples = {}
    for episode in episodes:
        seen = set()
        for t, (state, _, _) in enumerate(episode):
            if state in seen:
                continue
            seen.add(state)
            ret = sum(gamma**k * step[2] for k, step in enumerate(episode[t:]))
            samples.setdefault(state, []).append(ret)
    return {state: fmean(rets) for state, rets in samples.items()}
