# q-lambda
import random
from collections import defaultdict

from worlds import ALPHA, EPISODES, EPSILON, GAMMA, LAMBDA, Maze


def train(env):
    q = defaultdict(lambda: dict.fromkeys(env.actions, 0.0))
    for _ in range(EPISODES):
        state, done, traces = env.reset(), False, {}
        while not done:
            top = max(q[state].values())
            action = random.choice([a for a in env.actions if q[state][a] == top])
            if random.random() < EPSILON:
                action = random.choice(env.actions)
                traces = {}
            after, reward, done = env.step(action)
            delta = reward + GAMMA * max(q[after].values()) - q[state][action]
            traces[state, action] = 1.0
            for s, a in traces:
                q[s][a] += ALPHA * delta * traces[s, a]
                traces[s, a] *= GAMMA * LAMBDA
            state = after
    return dict(q)


if __name__ == "__main__":
    result = train(Maze())
