def batch_td(batch, gamma=1.0, alpha=0.1):
    V = {state: 0.0 for episode in batch for state, _ in episode}
    change = 1.0
    while change > 1e-10:
        errors = {state: [] for state in V}
        for episode in batch:
            for t, (state, reward) in enumerate(episode):
                ahead = V[episode[t + 1][0]] if t + 1 < len(episode) else 0.0
                errors[state].append(reward + gamma * ahead - V[state])
        change = 0.0
        for state, found in errors.items():
            move = alpha * sum(found) / len(found)
            V[state] += move
            change = max(change, abs(move))
    return V
