import numpy as np


class PolicyIteration:
    def __init__(self, env, gamma=0.95, theta=1e-9):
        self.P = env.unwrapped.P
        self.gamma, self.theta = gamma, theta
        self.nS, self.nA = env.observation_space.n, env.action_space.n
        self.V = np.zeros(self.nS)
        self.policy = np.ones((self.nS, self.nA)) / self.nA

    def action_values(self):
        q = np.zeros((self.nS, self.nA))
        for s, a in np.ndindex(q.shape):
            for p, t, r, done in self.P[s][a]:
                q[s, a] += p * r + (0 if done else p * self.gamma * self.V[t])
        return q

    def solve(self):
        while True:
            moved = np.inf
            while moved >= self.theta:
                fresh = (self.policy * self.action_values()).sum(axis=1)
                moved = np.abs(fresh - self.V).max()
                self.V = fresh
            improved = np.eye(self.nA)[self.action_values().argmax(axis=1)]
            if np.array_equal(improved, self.policy):
                return self.policy, self.V
            self.policy = improved
