from collections import defaultdict


def blackjack_values(env, num_episodes):
    V, N = defaultdict(float), defaultdict(int)
    for _ in range(num_episodes):
        hand, _ = env.reset()
        hands, rewards, done = [], [], False
        while not done:
            player, dealer, ace = hand
            hands.append(hand)
            hand, reward, terminated, truncated, _ = env.step(0 if player >= 20 else 1)
            rewards.append(reward)
            done = terminated or truncated
        for hand in set(hands):
            N[hand] += 1
            V[hand] += (sum(rewards[hands.index(hand) :]) - V[hand]) / N[hand]
    return V
