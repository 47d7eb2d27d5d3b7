def sarsa_update(q, s, a, r, s_next, a_next, alpha=0.1, gamma=0.9):
    q[s, a] = (1 - alpha) * q[s, a] + alpha * (r + gamma * q[s_next, a_next])
    return q
