# ucb
import math

from worlds import PULLS, Arms, pull


def choose(means, counts):
    if 0 in counts:
        return counts.index(0)
    best, highest = None, -math.inf
    for arm in range(len(means)):
        bound = means[arm] + math.sqrt(2 * math.log(sum(counts)) / counts[arm])
        if bound > highest:
            best, highest = arm, bound
    return best


def train(env):
    means, counts = [0.0] * env.n_actions, [0] * env.n_actions
    for _ in range(PULLS):
        arm = choose(means, counts)
        counts[arm] += 1
        means[arm] += (pull(env, arm) - means[arm]) / counts[arm]
    return means


if __name__ == "__main__":
    result = train(Arms())
