import random

import numpy as np


class Agent:
    def __init__(self, state_size, action_size, learning_rate, gamma, epsilon):
        self.table = np.zeros((state_size, action_size))
        self.action_size = action_size
        self.lr, self.gamma, self.epsilon = learning_rate, gamma, epsilon

    def act(self, state):
        if random.random() < self.epsilon:
            return random.randrange(self.action_size)
        return int(self.table[state].argmax())

    def learn(self, state, action, reward, next_state, next_action, done):
        predict = self.table[state, action]
        target = reward if done else reward + self.gamma * self.table[next_state, next_action]
        self.table[state, action] = predict + self.lr * (target - predict)
