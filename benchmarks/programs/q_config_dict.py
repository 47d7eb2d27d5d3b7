import random


def run_q_learning(env, config):
    q_table = {
        s: dict.fromkeys(range(env.action_space.n), 0.0) for s in range(env.observation_space.n)
    }
    scores = []
    for _ in range(config["episodes"]):
        first = env.reset(seed=123)
        state = first[0] if isinstance(first, tuple) else first
        score, stop = 0.0, False
        while not stop:
            row = q_table[state]
            explore = random.random() < config["epsilon"]
            action = random.randrange(len(row)) if explore else max(row, key=row.get)
            state, reward, *flags, _ = env.step(action)
            best_next = 0.0 if flags[0] else max(q_table[state].values())
            row[action] += config["learning_rate"] * (
                reward + config["gamma"] * best_next - row[action]
            )
            score += reward
            stop = any(flags)
        scores.append(score)
    return scores, q_table
