"""Next values that are expectations, under right weights and wrong ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from tdcheck.algorithms.bootstrapping import Bootstrap
from tdcheck.reference.rules import epsilon_greedy_value, greedy_value

NextValues = Callable[[Bootstrap], list[float]]


def best_actions(row: Sequence[float]) -> list[int]:
    return [action for action, value in enumerate(row) if not value < max(row) - 1e-12]


def expected_value(backup: Bootstrap) -> list[float]:
    return [epsilon_greedy_value(backup.next_row, backup.epsilon)]


def expected_apart_from_best(backup: Bootstrap) -> list[float]:
    actions = len(backup.next_row)
    return expected_value(backup.but(epsilon=backup.epsilon * actions / max(actions - 1, 1)))


def expected_apart_from_ties(backup: Bootstrap) -> list[float]:
    best = greedy_value(backup.next_row)
    rest = [value for value in backup.next_row if value < best] or [best]
    return [(1 - backup.epsilon) * best + backup.epsilon * sum(rest) / len(rest)]


def expected_under_softmax(temperature: float) -> NextValues:
    def value(backup: Bootstrap) -> list[float]:
        row = backup.next_row
        weights = [math.exp((each - max(row)) / temperature) for each in row]
        return [sum(w * each for w, each in zip(weights, row, strict=True)) / sum(weights)]

    return value


def expected_under_policy(backup: Bootstrap) -> list[float]:
    probe = backup.trace.probe
    shares = (probe.target_policy or probe.policy)[backup.next_state]
    return [sum(share * value for share, value in zip(shares, backup.next_row, strict=False))]


def weighted(
    best: Callable[[float, int], float], other: Callable[[float, int], float]
) -> NextValues:
    """An expectation with these weights, as functions of ε and the number of actions."""

    def value(backup: Bootstrap) -> list[float]:
        row, epsilon = backup.next_row, backup.epsilon
        return [
            best(epsilon, len(row)) * max(row) + other(epsilon, len(row)) * (sum(row) - max(row))
        ]

    return value


def weights_from_same_state(backup: Bootstrap) -> list[float]:
    row, epsilon, best = backup.next_row, backup.epsilon, best_actions(backup.row)
    greedy = [row[action] for action in best]
    return [
        (1 - epsilon) * value + epsilon * sum(row) / len(row)
        for value in (*greedy, sum(greedy) / len(greedy))
    ]


def every_tie_greedy(backup: Bootstrap) -> list[float]:
    row, epsilon = backup.next_row, backup.epsilon
    return [epsilon * sum(row) / len(row) + (1 - epsilon) * max(row) * len(best_actions(row))]
