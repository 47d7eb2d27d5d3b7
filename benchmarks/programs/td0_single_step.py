def td_update(V, state, reward, next_state, done, lr, gamma):
    bootstrap = 0.0 if done else V[next_state]
    V[state] += lr * (reward + gamma * bootstrap - V[state])
