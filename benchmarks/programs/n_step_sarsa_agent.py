import numpy as np


class NStepSarsa:
    def __init__(self, n_states, n_actions, n, alpha, gamma, epsilon):
        self.Q = np.zeros([n_states, n_actions])
        self.n_actions = n_actions
        self.n, self.alpha, self.gamma, self.epsilon = n, alpha, gamma, epsilon
        self.memory = []

    def get_action(self, state):
        if np.random.random() < self.epsilon:
            return np.random.randint(self.n_actions)
        return np.argmax(self.Q[state])

    def update(self, state, action, reward, next_state, next_action, done):
        self.memory.append((state, action, reward))
        while self.memory and (done or len(self.memory) >= self.n):
            G = 0.0 if done else self.Q[next_state, next_action]
            for _, _, r in self.memory[::-1]:
                G = self.gamma * G + r
            s, a, _ = self.memory.pop(0)
            self.Q[s, a] += self.alpha * (G - self.Q[s, a])
