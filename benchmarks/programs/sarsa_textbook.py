import numpy as np


def epsilon_greedy(Q, state, epsilon):
    if np.random.rand() < epsilon:
        return np.random.randint(Q.shape[1])
    return int(np.argmax(Q[state]))


def sarsa(env, n_episodes, alpha, gamma, epsilon):
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(n_episodes):
        state, _ = env.reset()
        action = epsilon_greedy(Q, state, epsilon)
        while True:
            next_state, reward, terminated, truncated, _ = env.step(action)
            if terminated:
                Q[state, action] += alpha * (reward - Q[state, action])
                break
            next_action = epsilon_greedy(Q, next_state, epsilon)
            target = reward + gamma * Q[next_state, next_action]
            Q[state, action] += alpha * (target - Q[state, action])
            if truncated:
                break
            state, action = next_state, next_action
    return Q
