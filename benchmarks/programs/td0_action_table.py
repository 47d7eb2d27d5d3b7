from collections import defaultdict


def evaluate(env, policy, episodes, discount):
    value = defaultdict(float)
    visits = defaultdict(int)
    for _ in range(episodes):
        s = env.reset()
        done = False
        while not done:
            nxt, r, done, _ = env.step(policy[s])
            visits[s] += 1
            value[s] += (r + discount * value[nxt] - value[s]) / visits[s]
            s = nxt
    return value
