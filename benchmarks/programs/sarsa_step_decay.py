import numpy as np


def train_sarsa(
    env,
    max_episodes,
    init_alpha,
    gamma,
    init_epsilon,
    min_alpha=0.01,
    min_epsilon=0.01,
    max_steps=200,
):
    rs = np.random.RandomState(7)
    n_act = env.action_space.n
    table = np.zeros((env.observation_space.n, n_act), np.float32)
    alpha, epsilon = init_alpha, init_epsilon
    returns = np.zeros(max_episodes)

    def act(s):
        return rs.choice(n_act) if rs.binomial(1, epsilon) else table[s].argmax()

    for ep in range(max_episodes):
        s, _ = env.reset()
        a = act(s)
        for _ in range(max_steps):
            sp, r, term, trunc, _ = env.step(a)
            ap = act(sp)
            table[s, a] += alpha * (r + gamma * table[sp, ap] * (1.0 - float(term)) - table[s, a])
            returns[ep] += r
            alpha = max(min_alpha, alpha * 0.998)
            epsilon = max(min_epsilon, epsilon * 0.997)
            if term or trunc:
                break
            s, a = sp, ap
    return table, returns
