"""Choosing actions. A policy is a table of probabilities, `policy[state, action]`."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from tdcheck.reference.rules import Row, Vector, greedy_value

T = TypeVar("T")


def epsilon_greedy(row: Row, epsilon: float, rng: Generator) -> int:
    """With probability ε any action, the greedy ones included, and else a greedy one."""
    if rng.random() < epsilon:
        return any_below(len(row), rng)
    return greedy(row, rng)


def greedy(row: Row, rng: Generator) -> int:
    """An action of highest value, with ties broken at random."""
    best = greedy_value(row)
    return any_of([action for action, value in enumerate(row) if not value < best], rng)


def greedy_policy(row: Vector) -> Vector:
    """The probabilities with which `greedy` chooses."""
    best = np.where(row == greedy_value(row), 1.0, 0.0)
    return best / float(best.sum())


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


def any_of(options: Sequence[T], rng: Generator) -> T:
    return options[any_below(len(options), rng)]


def any_below(count: int, rng: Generator) -> int:
    return int(rng.random() * count)
