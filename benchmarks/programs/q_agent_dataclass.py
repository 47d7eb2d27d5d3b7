from collections import defaultdict
from dataclasses import dataclass

import numpy as np


@dataclass
class QAgent:
    n_actions: int
    learning_rate: float = 0.1
    discount_factor: float = 0.95
    epsilon: float = 1.0

    def __post_init__(self):
        self.rng = np.random.default_rng()
        self.q_values = defaultdict(lambda: np.zeros(self.n_actions))

    def get_action(self, obs):
        if self.rng.random() < self.epsilon:
            return int(self.rng.integers(self.n_actions))
        return int(self.q_values[obs].argmax())

    def update(self, obs, action, reward, terminated, next_obs):
        future = (not terminated) * self.q_values[next_obs].max()
        error = reward + self.discount_factor * future - self.q_values[obs][action]
        self.q_values[obs][action] += self.learning_rate * error

    def decay_epsilon(self):
        self.epsilon *= 0.999
