# bandit
from worlds import ALPHA, PULLS, Arms, pull


def train(env):
    estimates = dict.fromkeys(range(env.n_actions), 5.0)
    for _ in range(PULLS):
        arm = max(estimates, key=estimates.get)
        estimates[arm] = estimates[arm] + ALPHA * (pull(env, arm) - estimates[arm])
    return estimates


if __name__ == "__main__":
    result = train(Arms())
