# sarsa-lambda
import numpy as np

from worlds import ALPHA, EPISODES, EPSILON, GAMMA, LAMBDA, Grid


class Learner:
    def __init__(self):
        self.Q = np.ones((12, 4)) * 0.5
        self.z = np.zeros((12, 4))

    def policy(self, s):
        probabilities = np.full(4, EPSILON / 4)
        probabilities[np.argmax(self.Q[s, :])] += 1 - EPSILON
        return np.random.choice(4, p=probabilities)

    def episode(self, env):
        self.z.fill(0)
        s = env.reset()[0]
        a = self.policy(s)
        for _ in range(1000):
            s2, r, terminated, truncated, _ = env.step(a)
            a2 = self.policy(s2)
            self.z = GAMMA * LAMBDA * self.z
            self.z[s, :] = 0
            self.z[s, a] = 1
            future = 0.0 if terminated else self.Q[s2, a2]
            self.Q = self.Q + ALPHA * (r + GAMMA * future - self.Q[s, a]) * self.z
            if terminated or truncated:
                return
            s, a = s2, a2


def train(env):
    learner = Learner()
    for _ in range(EPISODES):
        learner.episode(env)
    return learner.Q


if __name__ == "__main__":
    result = train(Grid(0.1))
