# sarsa-lambda
import numpy as np

from worlds import ALPHA, EPISODES, EPSILON, GAMMA, LAMBDA, Grid


def soft(row):
    policy = np.full(len(row), EPSILON / len(row))
    policy[row.argmax()] += 1 - EPSILON
    return policy


def train(env):
    Q = np.zeros((12, 4))
    for _ in range(EPISODES):
        s, done, trace = env.reset()[0], False, np.zeros((12, 4))
        while not done:
            a = np.random.choice(4, p=soft(Q[s]))
            s2, r, terminated, truncated, _ = env.step(a)
            expected = np.dot(soft(Q[s2]), Q[s2])
            delta = r + (1 - terminated) * GAMMA * expected - Q[s, a]
            trace *= LAMBDA * GAMMA
            trace[s, a] += 1.0
            Q += ALPHA * trace * delta
            s, done = s2, terminated or truncated
    return Q


if __name__ == "__main__":
    result = train(Grid())
