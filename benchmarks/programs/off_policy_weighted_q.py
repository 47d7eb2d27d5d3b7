import numpy as np


def off_policy_mc_prediction(env, target_policy, behavior_policy, num_episodes, gamma):
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    C = np.zeros_like(Q)
    for _ in range(num_episodes):
        episode = []
        s, _ = env.reset()
        done = False
        while not done:
            a = np.random.choice(env.action_space.n, p=behavior_policy[s])
            s2, r, terminated, truncated, _ = env.step(a)
            episode.append((s, a, r))
            s, done = s2, terminated or truncated
        G, W = 0.0, 1.0
        for s, a, r in reversed(episode):
            G = gamma * G + r
            C[s, a] += W
            Q[s, a] += W / C[s, a] * (G - Q[s, a])
            W *= target_policy[s][a] / behavior_policy[s][a]
            if W == 0:
                break
    return Q
