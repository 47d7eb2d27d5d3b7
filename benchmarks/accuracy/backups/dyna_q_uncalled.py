# dyna-q
import random

import numpy as np


class DynaAgent:
    def __init__(self, n_states, n_actions, alpha, gamma, epsilon, planning_steps=3):
        self.q, self.model = np.zeros((n_states, n_actions)), {}
        self.alpha, self.gamma, self.epsilon = alpha, gamma, epsilon
        self.planning_steps = planning_steps

    def act(self, state):
        if random.random() < self.epsilon:
            return random.randrange(self.q.shape[1])
        return int(self.q[state].argmax())

    def _back_up(self, s, a, r, after, ended):
        target = r if ended else r + self.gamma * self.q[after].max()
        self.q[s, a] += self.alpha * (target - self.q[s, a])

    def update(self, state, action, reward, next_state, terminated):
        self._back_up(state, action, reward, next_state, terminated)
        self.model[state, action] = reward, next_state, terminated
        for pair in random.choices(list(self.model), k=self.planning_steps):
            self._back_up(*pair, *self.model[pair])
