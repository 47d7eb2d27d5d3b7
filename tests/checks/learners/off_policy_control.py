import numpy as np


def learn(env, episodes, gamma, epsilon):
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    C, k = np.zeros_like(Q), env.action_space.n
    for _ in range(episodes):
        steps, (s, _), done = [], env.reset(), False
        while not done:
            a = np.random.randint(k) if np.random.random() < epsilon else np.argmax(Q[s])
            s2, r, ended, cut, _ = env.step(a)
            steps.append((s, a, r, epsilon / k + (1 - epsilon) * (a == np.argmax(Q[s]))))
            s, done = s2, ended or cut
        G, W = 0.0, 1.0
        for s, a, r, chance in reversed(steps):
            G = r + gamma * G
            C[s, a] += W
            Q[s, a] += W / C[s, a] * (G - Q[s, a])
            if a != np.argmax(Q[s]):
                break
            W /= chance
    return Q
