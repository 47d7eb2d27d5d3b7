# n-step-expected-sarsa
import numpy as np
from worlds import ALPHA, EPISODES, EPSILON, GAMMA, Grid


def chances(row):
    return EPSILON / len(row) + (1 - EPSILON) * (np.arange(len(row)) == row.argmax())


def train(env, n=3):
    Q = np.zeros((env.n_states, env.n_actions))
    for _ in range(EPISODES):
        state, done, waiting = env.reset()[0], False, []
        while not done:
            action = np.random.choice(env.n_actions, p=chances(Q[state]))
            after, reward, ended, cut, _ = env.step(action)
            waiting.append((state, action, reward))
            state, done = after, ended or cut
            while len(waiting) == n or (done and waiting):
                G = sum(GAMMA**k * paid for k, (_, _, paid) in enumerate(waiting))
                if not ended:
                    G += GAMMA ** len(waiting) * chances(Q[state]) @ Q[state]
                s, a, _ = waiting.pop(0)
                Q[s, a] += ALPHA * (G - Q[s, a])
    return Q


if __name__ == "__main__":
    result = train(Grid())
