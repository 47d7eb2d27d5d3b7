import random


def learn(env, episodes=500):
    moves = range(env.action_space.n)
    table = [[0.0 for _ in moves] for _ in range(env.observation_space.n)]
    for _ in range(episodes):
        here = env.reset()[0]
        while True:
            if random.random() < 0.2:
                move = random.choice(moves)
            else:
                top = max(table[here])
                move = random.choice([m for m in moves if table[here][m] == top])
            there, pay, over, timeout, _ = env.step(move)
            future = 0.0 if over else max(table[there])
            table[here][move] = 0.85 * table[here][move] + 0.15 * (pay + 0.9 * future)
            if over or timeout:
                break
            here = there
    return table
