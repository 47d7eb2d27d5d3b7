import numpy as np


class DoubleQAgent:
    def __init__(self, num_states, num_actions, alpha=0.1, gamma=0.99, epsilon=0.1):
        self.qa = np.zeros((num_states, num_actions), dtype="float32")
        self.qb = self.qa.copy()
        self.alpha = alpha
        self.gamma = gamma
        self.epsilon = epsilon

    def take_action(self, state):
        if np.random.random() < self.epsilon:
            return np.random.randint(0, self.qa.shape[1])
        return np.argmax(self.qa[state] + self.qb[state])

    def observe(self, state, action, reward, next_state, done):
        first, second = self.qa, self.qb
        if np.random.random() > 0.5:
            first, second = second, first
        estimate = second[next_state, np.argmax(first[next_state])]
        first[state, action] += self.alpha * (
            reward + self.gamma * estimate * (1 - done) - first[state, action]
        )
