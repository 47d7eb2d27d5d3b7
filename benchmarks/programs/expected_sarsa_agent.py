from collections import defaultdict

import numpy as np


class Agent:
    def __init__(self, nA=6):
        self.nA = nA
        self.Q = defaultdict(lambda: np.zeros(self.nA))
        self.alpha = 0.1
        self.gamma = 0.9
        self.epsilon = 0.3

    def _policy(self, state):
        p = np.repeat(self.epsilon / self.nA, self.nA)
        p[self.Q[state].argmax()] = 1 - self.epsilon + self.epsilon / self.nA
        return p

    def select_action(self, state):
        return np.random.choice(self.nA, p=self._policy(state))

    def step(self, state, action, reward, next_state, done):
        value = 0.0 if done else np.sum(self._policy(next_state) * self.Q[next_state])
        self.Q[state][action] += self.alpha * (reward + self.gamma * value - self.Q[state][action])
