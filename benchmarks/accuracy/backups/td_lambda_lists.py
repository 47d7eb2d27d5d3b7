# td-lambda
import random

from worlds import ALPHA, EPISODES, GAMMA, LAMBDA, Grid


def train(env):
    values = [0.0] * 12
    for episode in range(EPISODES):
        traces, step_size = [0.0] * 12, ALPHA / (1 + episode / 10)
        state, done = env.reset()[0], False
        while not done:
            after, reward, ended, cut, _ = env.step(random.randrange(4))
            error = reward + (0 if ended else GAMMA * values[after]) - values[state]
            traces[state] = 1.0
            for s, trace in enumerate(traces):
                values[s] += step_size * error * trace
            traces = [GAMMA * LAMBDA * trace for trace in traces]
            state, done = after, ended or cut
    return values


if __name__ == "__main__":
    result = train(Grid())
