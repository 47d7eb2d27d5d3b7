import random
from collections import Counter


class QLearningAgent:
    def __init__(self, alpha, epsilon, discount, get_legal_actions):
        self.alpha, self.epsilon, self.discount = alpha, epsilon, discount
        self.legal = get_legal_actions
        self.values = Counter()

    def getQValue(self, state, action):
        return self.values[state, action]

    def getValue(self, state):
        return max((self.getQValue(state, a) for a in self.legal(state)), default=0.0)

    def getAction(self, state):
        options = list(self.legal(state))
        if random.random() >= self.epsilon:
            options = [a for a in options if self.getQValue(state, a) == self.getValue(state)]
        return random.choice(options)

    def update(self, state, action, nextState, reward):
        sample = reward + self.discount * self.getValue(nextState)
        self.values[state, action] = (1 - self.alpha) * self.getQValue(
            state, action
        ) + self.alpha * sample
