import numpy as np


def td0(env, policy, num_episodes, alpha, gamma):
    V = np.zeros(env.observation_space.n)
    for _ in range(num_episodes):
        state, _ = env.reset()
        while True:
            next_state, reward, terminated, truncated, _ = env.step(policy(state))
            target = reward + (0.0 if terminated else gamma * V[next_state])
            V[state] += alpha * (target - V[state])
            if terminated or truncated:
                break
            state = next_state
    return V
