import numpy as np


def lookahead(env, V, s, gamma):
    q = np.zeros(env.nA)
    for a in range(env.nA):
        for prob, s2, reward, done in env.P[s][a]:
            q[a] += prob * (reward + (0.0 if done else gamma * V[s2]))
    return q


def value_iteration(env, theta=1e-8, gamma=0.99):
    V = np.zeros(env.nS)
    while True:
        delta = 0.0
        for s in range(env.nS):
            best = np.max(lookahead(env, V, s, gamma))
            delta = max(delta, np.abs(best - V[s]))
            V[s] = best
        if delta < theta:
            break
    policy = np.zeros((env.nS, env.nA))
    for s in range(env.nS):
        policy[s, np.argmax(lookahead(env, V, s, gamma))] = 1.0
    return policy, V
