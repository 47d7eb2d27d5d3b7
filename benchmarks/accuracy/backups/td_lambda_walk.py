# td-lambda
import numpy as np

from worlds import ALPHA, EPISODES, GAMMA, LAMBDA, walk


def train():
    V = np.zeros(9)
    for _ in range(EPISODES):
        state, trace = 4, np.zeros(9)
        while state not in (0, 8):
            after, reward = walk(state)
            trace *= GAMMA * LAMBDA
            trace[state] += 1
            V += ALPHA * (reward + GAMMA * V[after] - V[state]) * trace
            state = after
    return V


if __name__ == "__main__":
    result = train()
