def update_q(Q, state, action, reward, next_state, done, alpha, gamma):
    target = reward
    if not done:
        target += gamma * max(Q[next_state])
    Q[state][action] += alpha * (target - Q[state][action])
