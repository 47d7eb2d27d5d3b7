# dyna-q
import numpy as np

from worlds import ALPHA, EPISODES, EPSILON, GAMMA, PLANNING_STEPS, Grid


def run(env, planning_steps):
    Q = np.zeros((12, 4))
    rewards, successors = np.zeros((12, 4)), np.full((12, 4), -1)
    for _ in range(EPISODES):
        s, done = env.reset()[0], False
        while not done:
            a = np.random.randint(4) if np.random.rand() < EPSILON else Q[s].argmax()
            s2, r, ended, cut, _ = env.step(a)
            Q[s][a] = Q[s][a] + ALPHA * (r + GAMMA * max(Q[s2]) - Q[s][a])
            rewards[s, a], successors[s, a] = r, s2
            tried = np.argwhere(successors >= 0)
            for x, u in tried[np.random.randint(len(tried), size=planning_steps)]:
                target = rewards[x, u] + GAMMA * max(Q[successors[x, u]])
                Q[x][u] = Q[x][u] + ALPHA * (target - Q[x][u])
            s, done = s2, ended or cut
    return Q


if __name__ == "__main__":
    result = [run(Grid(), steps) for steps in (0, PLANNING_STEPS)]
