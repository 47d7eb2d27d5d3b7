import numpy as np


class Sarsa:
    def __init__(self, env, lr=0.1, gamma=0.99, eps=0.1):
        self.env = env
        self.lr = lr
        self.gamma = gamma
        self.eps = eps
        self.Q = np.ones((env.observation_space.n, env.action_space.n))

    def choose_action(self, state):
        if np.random.uniform() < self.eps:
            return self.env.action_space.sample()
        row = self.Q[state]
        return np.random.choice(np.where(row == row.max())[0])

    def train(self, num_episodes):
        for _ in range(num_episodes):
            state, _ = self.env.reset()
            action = self.choose_action(state)
            running = True
            while running:
                state2, reward, terminated, truncated, _ = self.env.step(action)
                action2 = self.choose_action(state2)
                tail = 0 if terminated else self.gamma * self.Q[state2, action2]
                self.Q[state, action] += self.lr * (reward + tail - self.Q[state, action])
                state, action = state2, action2
                running = not (terminated or truncated)
