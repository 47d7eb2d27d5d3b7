"""The update rules. Learners, the checker's replay and compiled experiments all call these."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Row = Sequence[float] | NDArray[np.float64]


def move_toward(estimate: float, target: float, step_size: float) -> float:
    """estimate + α·(target − estimate), the form of every update (section 2.4)."""
    return estimate + step_size * (target - estimate)


def td_target(reward: float, gamma: float, next_value: float) -> float:
    """R + γ·V(S′) (section 6.1). A terminal state's value is 0."""
    return reward + gamma * next_value


def n_step_return(rewards: Row, gamma: float, tail_value: float) -> float:
    """R₁ + γR₂ + … + γⁿ⁻¹Rₙ + γⁿ·tail_value (section 7.1)."""
    total = tail_value
    for k in range(len(rewards) - 1, -1, -1):
        total = td_target(rewards[k], gamma, total)
    return total


def greedy_value(row: Row) -> float:
    """max over a of Q(S′, a), which Q-learning bootstraps from (section 6.5)."""
    return max(row)


def epsilon_greedy_value(row: Row, epsilon: float) -> float:
    """Σ π(a|S′)·Q(S′, a) for ε-greedy π, which Expected SARSA bootstraps from (section 6.6)."""
    return (1 - epsilon) * greedy_value(row) + epsilon * sum(row) / len(row)
