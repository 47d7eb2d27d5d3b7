"""Choosing actions. A policy is a table of probabilities, `policy[state, action]`."""

from numpy.random import Generator

from tdcheck.reference.rules import Row


def draw(probabilities: Row, rng: Generator) -> int:
    """An index, drawn with the given probabilities."""
    remaining, choice = rng.random(), 0
    for index in range(len(probabilities)):
        if probabilities[index] > 0:  # so that rounding cannot pick an impossible one
            choice = index
            remaining -= probabilities[index]
            if remaining < 0:
                break
    return choice


def greedy(row: Row, rng: Generator) -> int:
    """An action of highest value. Each of several such is equally likely."""
    choice, best, ties = 0, row[0], 1
    for action in range(1, len(row)):
        if row[action] >= best:
            ties = ties + 1 if row[action] == best else 1
            if ties == 1 or rng.random() * ties < 1:
                choice, best = action, row[action]
    return choice


def epsilon_greedy(row: Row, epsilon: float, rng: Generator) -> int:
    """With probability ε any action, the greedy ones included, and else a greedy one."""
    if rng.random() < epsilon:
        return int(rng.random() * len(row))
    return greedy(row, rng)
