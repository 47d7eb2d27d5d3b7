import numpy as np


def policy_evaluation(policy, env, discount_factor=1.0, theta=1e-8):
    V = np.zeros(env.nS)
    while True:
        delta = 0
        for s in range(env.nS):
            v = 0
            for a, action_prob in enumerate(policy[s]):
                for prob, next_state, reward, done in env.P[s][a]:
                    v += (
                        action_prob * prob * (reward + discount_factor * V[next_state] * (not done))
                    )
            delta = max(delta, abs(v - V[s]))
            V[s] = v
        if delta < theta:
            break
    return V
