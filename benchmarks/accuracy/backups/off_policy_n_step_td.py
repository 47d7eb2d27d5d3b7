# off-policy-n-step-td
import numpy as np
from worlds import Grid, policies


def evaluate(env, target_policy, behavior_policy, num_episodes, alpha, gamma, n):
    V = np.zeros(env.n_states)
    for _ in range(num_episodes):
        state, done, window = env.reset()[0], False, []
        while window or not done:
            if not done:
                action = np.random.choice(env.n_actions, p=behavior_policy[state])
                ratio = target_policy[state][action] / behavior_policy[state][action]
                after, reward, ended, cut, _ = env.step(action)
                window.append((state, reward, ratio))
                state, done = after, ended or cut
            if done or len(window) == n:
                G, rho = 0.0 if ended else V[state], 1.0
                for _, paid, weight in reversed(window):
                    G, rho = paid + gamma * G, rho * weight
                first = window.pop(0)[0]
                V[first] += alpha * rho * (G - V[first])
    return V


if __name__ == "__main__":
    result = evaluate(Grid(), *policies(), 40, 0.1, 0.9, 3)
