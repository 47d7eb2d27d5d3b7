import random


def on_policy_td(env, iterations):
    Q = {s: [0, 0, 0, 0] for s in range(env.observation_space.n)}

    def policy(s):
        if random.randint(1, 10) <= 3:
            return random.randint(0, 3)
        return Q[s].index(max(Q[s]))

    count = 0
    while count < iterations:
        s1, _ = env.reset()
        a1 = policy(s1)
        done = False
        while not done:
            s2, r, done, _, _ = env.step(a1)
            a2 = policy(s2)
            Q[s1][a1] += 0.1 * (r + 0.9 * Q[s2][a2] - Q[s1][a1])
            s1 = s2
            a1 = a2
        count += 1
    return Q
