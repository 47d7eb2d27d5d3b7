import numpy as np


def td_zero(env, policy, initial_v, num_steps, step_size, gamma):
    V = np.array(initial_v, dtype=float)
    state = None
    for _ in range(num_steps):
        if state is None:
            state, _ = env.reset()
        following, reward, terminated, truncated, _ = env.step(policy.sample_action(state))
        if terminated:
            V[state] += step_size * (reward - V[state])
        else:
            V[state] += step_size * (reward + gamma * V[following] - V[state])
        state = None if terminated or truncated else following
    return V
