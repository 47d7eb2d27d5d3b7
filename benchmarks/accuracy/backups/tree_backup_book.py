# tree-backup
import numpy as np
from worlds import ALPHA, EPISODES, EPSILON, GAMMA, Grid


def soft(row):
    policy = np.full(4, EPSILON / 4)
    policy[np.argmax(row)] += 1 - EPSILON
    return policy


def tree_backup(env, n=3):
    Q = np.zeros((12, 4))
    for _ in range(EPISODES):
        states, actions, rewards = [env.reset()[0]], [np.random.randint(4)], [0.0]
        end, t, ended = np.inf, 0, False
        while t - n + 1 < end:
            if t < end:
                state, reward, ended, cut, _ = env.step(actions[t])
                states.append(state)
                rewards.append(reward)
                actions.append(np.random.randint(4))
                end = t + 1 if ended or cut else end
            tau, last = t - n + 1, min(t + 1, end)
            if tau >= 0:
                G = rewards[last]
                if not (ended and last == end):
                    G += GAMMA * soft(Q[states[last]]) @ Q[states[last]]
                for k in range(last - 1, tau, -1):
                    policy, taken = soft(Q[states[k]]), actions[k]
                    leaves = sum(policy[a] * Q[states[k], a] for a in range(4) if a != taken)
                    G = rewards[k] + GAMMA * (leaves + policy[taken] * G)
                Q[states[tau], actions[tau]] += ALPHA * (G - Q[states[tau], actions[tau]])
            t += 1
    return Q


if __name__ == "__main__":
    result = tree_backup(Grid())
