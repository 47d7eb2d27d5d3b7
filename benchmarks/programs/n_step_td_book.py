import numpy as np


def n_step_td(env, policy, n, num_episodes, alpha, gamma):
    V = np.zeros(env.observation_space.n)
    for _ in range(num_episodes):
        states, rewards = [env.reset()[0]], [0.0]
        T, t, terminated = float("inf"), 0, False
        while True:
            if t < T:
                s, r, terminated, truncated, _ = env.step(policy(states[t]))
                states.append(s)
                rewards.append(r)
                if terminated or truncated:
                    T = t + 1
            tau = t - n + 1
            if tau >= 0:
                end = min(tau + n, T)
                G = sum(gamma ** (i - tau - 1) * rewards[i] for i in range(tau + 1, end + 1))
                if end < T or not terminated:
                    G += gamma ** (end - tau) * V[states[end]]
                V[states[tau]] += alpha * (G - V[states[tau]])
            if tau == T - 1:
                break
            t += 1
    return V
