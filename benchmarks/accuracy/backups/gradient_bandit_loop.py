# gradient-bandit
import math
import random

from worlds import ALPHA, PULLS, Arms, pull


def train(env):
    preferences = [0.0] * env.n_actions
    for _ in range(PULLS):
        weights = [math.exp(preferences[a]) for a in range(env.n_actions)]
        policy = [weight / sum(weights) for weight in weights]
        (arm,) = random.choices(range(env.n_actions), policy)
        reward = pull(env, arm)
        for a in range(env.n_actions):
            if a == arm:
                preferences[a] += ALPHA * reward * (1 - policy[a])
            else:
                preferences[a] -= ALPHA * reward * policy[a]
    return preferences


if __name__ == "__main__":
    result = train(Arms())
