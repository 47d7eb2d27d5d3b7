import numpy as np


def choose(row, epsilon):
    if np.random.random() < epsilon:
        return np.random.randint(len(row))
    return int(np.argmax(row))


def q_learning(env, num_episodes, alpha, gamma, epsilon):
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(num_episodes):
        state, _ = env.reset()
        done = False
        while not done:
            action = choose(Q[state], epsilon)
            next_state, reward, terminated, truncated, _ = env.step(action)
            future = 0.0 if terminated else Q[next_state].max()
            Q[state, action] += alpha * (reward + gamma * future - Q[state, action])
            state, done = next_state, terminated or truncated
    return Q


def sarsa(env, num_episodes, alpha, gamma, epsilon):
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(num_episodes):
        state, _ = env.reset()
        action, done = choose(Q[state], epsilon), False
        while not done:
            next_state, reward, terminated, truncated, _ = env.step(action)
            next_action = choose(Q[next_state], epsilon)
            future = 0.0 if terminated else Q[next_state].max()
            Q[state, action] += alpha * (reward + gamma * future - Q[state, action])
            state, action, done = next_state, next_action, terminated or truncated
    return Q
