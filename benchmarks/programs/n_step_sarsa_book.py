import math

import numpy as np


def n_step_sarsa(env, num_episodes, n, alpha, gamma, epsilon):
    Q = np.zeros((env.observation_space.n, env.action_space.n))

    def choose(s):
        return env.action_space.sample() if np.random.rand() < epsilon else int(Q[s].argmax())

    for _ in range(num_episodes):
        S = [env.reset()[0]]
        A = [choose(S[0])]
        R = [0]
        T = math.inf
        t = tau = -1
        while tau < T - 1:
            t += 1
            if t < T:
                s, r, done, _, _ = env.step(A[t])
                S.append(s)
                R.append(r)
                if done:
                    T = t + 1
                else:
                    A.append(choose(s))
            tau = t - n + 1
            if tau >= 0:
                G = 0
                for i in range(tau + 1, min(tau + n, T) + 1):
                    G += gamma ** (i - tau - 1) * R[i]
                if tau + n < T:
                    G += gamma**n * Q[S[tau + n], A[tau + n]]
                Q[S[tau], A[tau]] += alpha * (G - Q[S[tau], A[tau]])
    return Q
