# dyna-q
import random

from worlds import ALPHA, EPISODES, EPSILON, GAMMA, PLANNING_STEPS, Maze


class Model:
    def __init__(self):
        self.steps = {}

    def feed(self, state, action, reward, after):
        self.steps.setdefault(state, {})[action] = reward, after

    def sample(self):
        state = random.choice(list(self.steps))
        action = random.choice(list(self.steps[state]))
        return state, action, *self.steps[state][action]


class Agent:
    def __init__(self, actions):
        self.actions, self.q, self.model = actions, {}, Model()

    def row(self, state):
        return [self.q.get((state, action), 0.0) for action in self.actions]

    def choose(self, state):
        row = self.row(state)
        best = [a for a, value in zip(self.actions, row) if value == max(row)]
        return random.choice(self.actions if random.random() < EPSILON else best)

    def update(self, state, action, reward, after):
        old = self.q.get((state, action), 0.0)
        self.q[state, action] = (1 - ALPHA) * old + ALPHA * (reward + GAMMA * max(self.row(after)))


def train(env):
    agent = Agent(env.actions)
    for _ in range(EPISODES):
        state, done = env.reset(), False
        while not done:
            action = agent.choose(state)
            after, reward, done = env.step(action)
            agent.update(state, action, reward, after)
            agent.model.feed(state, action, reward, after)
            for _ in range(PLANNING_STEPS):
                agent.update(*agent.model.sample())
            state = after
    return agent.q


if __name__ == "__main__":
    result = train(Maze())
