import numpy as np


def action_probs(values, epsilon):
    probs = np.ones(len(values)) * epsilon / len(values)
    probs[np.argmax(values)] += 1 - epsilon
    return probs


def expected_sarsa(env, num_episodes, alpha, gamma, epsilon):
    rng = np.random.default_rng()
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(num_episodes):
        s, _ = env.reset()
        done = False
        while not done:
            a = rng.choice(env.action_space.n, p=action_probs(Q[s], epsilon))
            s2, r, terminated, truncated, _ = env.step(a)
            expected = np.dot(action_probs(Q[s2], epsilon), Q[s2])
            Q[s, a] += alpha * (r + gamma * expected * (not terminated) - Q[s, a])
            s = s2
            done = terminated or truncated
    return Q
