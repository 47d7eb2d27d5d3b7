from my_rl_toolkit import train


def q_learning(env, num_episodes, alpha, gamma, epsilon):
    return train(env, "q", num_episodes, alpha, gamma, epsilon)


def sarsa(env, num_episodes, alpha, gamma, epsilon):
    return train(env, "sarsa", num_episodes, alpha, gamma, epsilon)
