# sarsa-lambda
import numpy as np

from worlds import ALPHA, EPISODES, EPSILON, GAMMA, LAMBDA, Grid


def act(Q, s):
    return np.random.randint(4) if np.random.rand() < EPSILON else int(np.argmax(Q[s]))


def train(env):
    Q = np.zeros((env.n_states, env.n_actions))
    for _ in range(EPISODES):
        E = np.zeros_like(Q)
        s, _ = env.reset()
        a, done = act(Q, s), False
        while not done:
            s2, r, terminated, truncated, _ = env.step(a)
            a2 = act(Q, s2)
            delta = r + GAMMA * Q[s2, a2] * (not terminated) - Q[s, a]
            E[s, a] += 1
            Q += ALPHA * delta * E
            E *= GAMMA * LAMBDA
            s, a, done = s2, a2, terminated or truncated
    return Q


if __name__ == "__main__":
    result = train(Grid())
