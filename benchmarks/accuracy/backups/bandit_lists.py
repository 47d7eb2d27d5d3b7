# bandit
import random

from worlds import EPSILON, PULLS, Arms, pull


class EpsilonGreedy:
    def __init__(self, n_arms):
        self.counts, self.values = [0] * n_arms, [0.0] * n_arms

    def select_arm(self):
        if random.random() > EPSILON:
            return self.values.index(max(self.values))
        return random.randrange(len(self.values))

    def update(self, arm, reward):
        self.counts[arm] += 1
        n = self.counts[arm]
        self.values[arm] = ((n - 1) / n) * self.values[arm] + (1 / n) * reward


def train(env):
    agent = EpsilonGreedy(env.n_actions)
    for _ in range(PULLS):
        arm = agent.select_arm()
        agent.update(arm, pull(env, arm))
    return agent.values


if __name__ == "__main__":
    result = train(Arms())
