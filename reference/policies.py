"""Choosing actions. A policy is a table of probabilities, `policy[state, action]`."""

import math

from numpy.random import Generator

from tdcheck.reference.rules import Row, greedy_value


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
    return _any_worth(greedy_value(row), row, rng)


def epsilon_greedy(row: Row, epsilon: float, rng: Generator) -> int:
    """With probability ε any action, the greedy ones included, and else a greedy one."""
    return _any_worth(-math.inf if rng.random() < epsilon else greedy_value(row), row, rng)


def _any_worth(least: float, row: Row, rng: Generator) -> int:
    """One of the actions worth `least` or more, each equally likely."""
    candidates = 0.0
    for action in range(len(row)):
        if row[action] >= least:
            candidates += 1
    remaining, choice = rng.random() * candidates, 0
    for action in range(len(row) - 1):
        if row[action] >= least:
            remaining -= 1
        if remaining >= 0:
            choice += 1
    return choice
