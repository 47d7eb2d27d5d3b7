# ucb
import math

from worlds import ARMS, PULLS, pull


def choose(means, counts):
    if 0 in counts:
        return counts.index(0)
    best, highest = None, -math.inf
    for arm in range(ARMS):
        bound = means[arm] + math.sqrt(2 * math.log(sum(counts)) / counts[arm])
        if bound > highest:
            best, highest = arm, bound
    return best


def train():
    means, counts = [0.0] * ARMS, [0] * ARMS
    for _ in range(PULLS):
        arm = choose(means, counts)
        counts[arm] += 1
        means[arm] += (pull(arm) - means[arm]) / counts[arm]
    return means


if __name__ == "__main__":
    result = train()
