# off-policy-n-step-sarsa
import numpy as np
from worlds import Grid, policies


def evaluate(env, target_policy, behavior_policy, num_episodes, alpha, gamma, n):
    Q = np.zeros((env.n_states, env.n_actions))
    for _ in range(num_episodes):
        S, R, T, t = [env.reset()[0]], [0.0], np.inf, 0
        A = [np.random.choice(env.n_actions, p=behavior_policy[S[0]])]
        while t - n + 1 < T:
            if t < T:
                state, reward, ended, cut, _ = env.step(A[t])
                S.append(state)
                R.append(reward)
                A.append(np.random.choice(env.n_actions, p=behavior_policy[state]))
                T = t + 1 if ended or cut else T
            tau = t - n + 1
            if tau >= 0:
                h = min(tau + n, T)
                goes_on = h < T or not ended
                G = sum(gamma ** (i - tau - 1) * R[i] for i in range(tau + 1, h + 1))
                G += goes_on * gamma ** (h - tau) * Q[S[h], A[h]]
                rho = 1.0
                for i in range(tau + 1, h + goes_on):
                    rho *= target_policy[S[i]][A[i]] / behavior_policy[S[i]][A[i]]
                Q[S[tau], A[tau]] += alpha * rho * (G - Q[S[tau], A[tau]])
            t += 1
    return Q


if __name__ == "__main__":
    result = evaluate(Grid(), *policies(), 40, 0.1, 0.9, 3)
