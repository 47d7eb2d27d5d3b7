# sarsa-lambda
import random

from worlds import ALPHA, EPISODES, EPSILON, GAMMA, LAMBDA, Maze


class Agent:
    def __init__(self, actions):
        self.actions, self.q, self.traces = actions, {}, {}

    def value(self, state, action):
        return self.q.get((state, action), 0)

    def choose(self, state):
        if random.random() < EPSILON:
            return random.choice(self.actions)
        return max(self.actions, key=lambda a: (self.value(state, a), random.random()))

    def learn(self, state, action, reward, after, then):
        error = reward + GAMMA * self.value(after, then) - self.value(state, action)
        self.traces[state, action] = self.traces.get((state, action), 0) + 1
        for pair, trace in list(self.traces.items()):
            self.q[pair] = self.value(*pair) + ALPHA * error * trace
            self.traces[pair] = trace * GAMMA * LAMBDA
            if self.traces[pair] < 0.01:
                del self.traces[pair]


def train(env):
    agent = Agent(env.actions)
    for _ in range(EPISODES):
        agent.traces.clear()
        state, done = env.reset(), False
        action = agent.choose(state)
        while not done:
            after, reward, done = env.step(action)
            then = agent.choose(after)
            agent.learn(state, action, reward, after, then)
            state, action = after, then
    return agent.q


if __name__ == "__main__":
    result = train(Maze())
