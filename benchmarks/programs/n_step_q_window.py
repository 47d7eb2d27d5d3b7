import numpy as np


def n_step_q_learning(env, num_episodes, n, alpha, gamma, epsilon):
    rng = np.random.default_rng(5)
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(num_episodes):
        state, _ = env.reset()
        pending = []
        done = False
        while not done:
            greedy = rng.random() >= epsilon
            action = int(Q[state].argmax() if greedy else rng.integers(Q.shape[1]))
            next_state, reward, terminated, truncated, _ = env.step(action)
            pending.append((state, action, reward))
            state, done = next_state, terminated or truncated
            while pending and (done or len(pending) == n):
                G = 0.0 if terminated else Q[state].max()
                for _, _, r in reversed(pending):
                    G = r + gamma * G
                s, a, _ = pending.pop(0)
                Q[s, a] += alpha * (G - Q[s, a])
    return Q
