import numpy as np


def choose(values, epsilon):
    return np.random.randint(len(values)) if np.random.random() < epsilon else values.argmax()


def sarsa(env, episodes, alpha, gamma, epsilon):
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(episodes):
        state, done = env.reset()[0], False
        action = choose(Q[state], epsilon)
        while not done:
            next_state, reward, terminated, truncated, _ = env.step(action)
            next_action = choose(Q[next_state], epsilon)
            future = 0.0 if terminated else Q[next_state, next_action]
            Q[state, action] += alpha * (reward + gamma * future - Q[state, action])
            state, action, done = next_state, next_action, terminated or truncated
    return Q


class Agent:
    def __init__(self, n_states, n_actions, alpha, gamma, epsilon):
        self.Q = np.zeros((n_states, n_actions))
        self.alpha, self.gamma, self.epsilon = alpha, gamma, epsilon

    def act(self, state):
        return choose(self.Q[state], self.epsilon)

    def update(self, state, action, reward, next_state, terminated):
        target = reward + self.gamma * self.Q[next_state].max() * (not terminated)
        self.Q[state, action] += self.alpha * (target - self.Q[state, action])
