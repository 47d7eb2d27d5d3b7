# semi-gradient-q
import random
from collections import defaultdict

from worlds import ALPHA, EPISODES, EPSILON, GAMMA, Slope


def features(x, action):
    return {f"bias {action}": 1.0, f"position {action}": x / 8, f"square {action}": x * x / 64}


def value(weights, x, action):
    return sum(weights[name] * feature for name, feature in features(x, action).items())


def train(env):
    weights = defaultdict(float)
    for _ in range(EPISODES):
        x, ended = env.reset()[0], False
        while not ended:
            action = max(range(3), key=lambda a: value(weights, x, a))
            if random.random() < EPSILON:
                action = random.randrange(3)
            after, reward, ended, _, _ = env.step(action)
            best = 0.0 if ended else max(value(weights, after, a) for a in range(3))
            difference = (reward + GAMMA * best) - value(weights, x, action)
            for name, feature in features(x, action).items():
                weights[name] += ALPHA * difference * feature
            x = after
    return dict(weights)


if __name__ == "__main__":
    result = train(Slope())
