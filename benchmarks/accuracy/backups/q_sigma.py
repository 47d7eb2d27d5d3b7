# q-sigma
import numpy as np
from worlds import SIGMA, Grid, policies


def q_sigma(env, target_policy, behavior_policy, num_episodes, alpha, gamma, n, sigma):
    Q = np.zeros((env.n_states, env.n_actions))
    for _ in range(num_episodes):
        s, done, window = env.reset()[0], False, []
        a = np.random.choice(env.n_actions, p=behavior_policy[s])
        while not done:
            s2, r, ended, cut, _ = env.step(a)
            a2 = np.random.choice(env.n_actions, p=behavior_policy[s2])
            window.append((s, a, r, s2, a2, ended))
            s, a, done = s2, a2, ended or cut
            while len(window) == n or (done and window):
                G = Q[s, a]
                for _, _, paid, x, u, over in reversed(window):
                    pi = target_policy[x]
                    weight = sigma * pi[u] / behavior_policy[x][u] + (1 - sigma) * pi[u]
                    G = paid if over else paid + gamma * (weight * (G - Q[x, u]) + np.dot(pi, Q[x]))
                pair = window.pop(0)[:2]
                Q[pair] += alpha * (G - Q[pair])
    return Q


if __name__ == "__main__":
    result = q_sigma(Grid(), *policies(), 40, 0.2, 0.9, 3, SIGMA)
