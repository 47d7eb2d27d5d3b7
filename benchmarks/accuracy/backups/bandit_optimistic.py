# bandit
from worlds import ALPHA, ARMS, PULLS, pull


def train():
    estimates = dict.fromkeys(range(ARMS), 5.0)
    for _ in range(PULLS):
        arm = max(estimates, key=estimates.get)
        estimates[arm] = estimates[arm] + ALPHA * (pull(arm) - estimates[arm])
    return estimates


if __name__ == "__main__":
    result = train()
