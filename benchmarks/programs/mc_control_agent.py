import random

import numpy as np


class MonteCarloAgent:
    def __init__(self, n_states, n_actions, alpha=0.05, gamma=1.0, epsilon=0.1):
        self.Q = np.zeros((n_states, n_actions))
        self.alpha, self.gamma, self.epsilon = alpha, gamma, epsilon
        self.pairs, self.rewards = [], []

    def select_action(self, state):
        if random.random() < self.epsilon:
            return random.randrange(self.Q.shape[1])
        return int(np.argmax(self.Q[state]))

    def step(self, state, action, reward, next_state, done):
        self.pairs.append((state, action))
        self.rewards.append(reward)
        if done:
            for t, pair in enumerate(self.pairs):
                if self.pairs.index(pair) == t:
                    G = np.polyval(self.rewards[t:][::-1], self.gamma)
                    self.Q[pair] += self.alpha * (G - self.Q[pair])
            self.pairs.clear()
            self.rewards.clear()
