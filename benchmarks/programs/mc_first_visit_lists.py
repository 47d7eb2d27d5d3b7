from collections import defaultdict


def generate_episode(policy, env):
    episode = []
    state, _ = env.reset()
    while True:
        action = policy(state)
        next_state, reward, terminated, truncated, _ = env.step(action)
        episode.append((state, action, reward))
        if terminated or truncated:
            return episode
        state = next_state


def mc_prediction(policy, env, num_episodes, gamma=1.0):
    returns = defaultdict(list)
    V = defaultdict(float)
    for _ in range(num_episodes):
        episode = generate_episode(policy, env)
        states = [step[0] for step in episode]
        G = 0.0
        for t in reversed(range(len(episode))):
            state, _, reward = episode[t]
            G = gamma * G + reward
            if state not in states[:t]:
                returns[state].append(G)
                V[state] = sum(returns[state]) / len(returns[state])
    return V
