# sarsa-lambda
import random

from worlds import ALPHA, EPISODES, EPSILON, GAMMA, LAMBDA, Grid


def train(env):
    q = [[0] * 4 for _ in range(12)]

    def choose(state):
        if random.random() < EPSILON:
            return random.randrange(4)
        return q[state].index(max(q[state]))

    for _ in range(EPISODES):
        trace = [[0] * 4 for _ in range(12)]
        state = env.reset()[0]
        action = choose(state)
        while True:
            after, reward, ended, cut, _ = env.step(action)
            then = choose(after)
            error = reward - q[state][action]
            if not ended:
                error += GAMMA * q[after][then]
            trace[state][action] = 1
            for s in range(12):
                for a in range(4):
                    q[s][a] = q[s][a] + ALPHA * error * trace[s][a]
                    trace[s][a] = GAMMA * LAMBDA * trace[s][a]
            if ended or cut:
                break
            state, action = after, then
    return q


if __name__ == "__main__":
    result = train(Grid(0.1))
