# sarsa-lambda
import numpy as np


def sarsa_lambda(env, num_episodes, alpha, gamma, epsilon, lam=0.6):
    Q = np.zeros((env.observation_space.n, env.action_space.n), np.float32)

    def act(state):
        return env.action_space.sample() if np.random.random() < epsilon else Q[state].argmax()

    for _ in range(num_episodes):
        trace = np.zeros_like(Q)
        state, _ = env.reset()
        action, done = act(state), False
        while not done:
            next_state, reward, terminated, truncated, _ = env.step(action)
            next_action = act(next_state)
            target = reward + gamma * Q[next_state, next_action] * (1 - terminated)
            trace[state, action] += 1
            Q += alpha * (target - Q[state, action]) * trace
            trace *= gamma * lam
            state, action, done = next_state, next_action, terminated or truncated
    return Q
