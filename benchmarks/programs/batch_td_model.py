import numpy as np


def certainty_equivalence(episodes, num_states, discount):
    moves = np.zeros((num_states, num_states))
    reward_sum = np.zeros(num_states)
    visits = np.zeros(num_states)
    for episode in episodes:
        for state, action, reward, next_state, done in episode:
            visits[state] += 1
            reward_sum[state] += reward
            if not done:
                moves[state, next_state] += 1
    visits = np.maximum(visits, 1)
    return np.linalg.solve(
        np.eye(num_states) - discount * moves / visits[:, None], reward_sum / visits
    )
