import numpy as np


def weighted_is(env, behavior_policy, target_policy, episodes, gamma):
    top, bottom = np.zeros(env.nS), np.zeros(env.nS)
    for _ in range(episodes):
        s, done, steps = env.reset(), False, []
        while not done:
            a = behavior_policy.sample_action(s)
            s2, r, done, _ = env.step(a)
            steps.insert(0, (s, a, r))
            s = s2
        G, rho = 0.0, 1.0
        for s, a, r in steps:
            G = r + gamma * G
            rho *= target_policy.action_prob(s, a) / behavior_policy.action_prob(s, a)
            top[s] += rho * G
            bottom[s] += rho
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)
