# gradient-bandit
import math
import random

from worlds import ALPHA, ARMS, PULLS, pull


def train():
    preferences = [0.0] * ARMS
    for _ in range(PULLS):
        weights = [math.exp(preferences[a]) for a in range(ARMS)]
        policy = [weight / sum(weights) for weight in weights]
        (arm,) = random.choices(range(ARMS), policy)
        reward = pull(arm)
        for a in range(ARMS):
            if a == arm:
                preferences[a] += ALPHA * reward * (1 - policy[a])
            else:
                preferences[a] -= ALPHA * reward * policy[a]
    return preferences


if __name__ == "__main__":
    result = train()
