"""α and ε are each a number, or a function of a count.

α's count is the number of earlier updates to the same table entry. ε's is the episode's number,
and so is α's where features share the weights.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdcheck.reference.rules import move_toward

Table = NDArray[np.float64]


class Decay(NamedTuple):
    """max(floor, start / (1 + count / scale)^power). The defaults give 1, 1/2, 1/3, …

    A power in (0.5, 1] with no floor meets the Robbins-Monro conditions (equation 2.7).
    """

    start: float = 1.0
    power: float = 1.0
    scale: float = 1.0
    floor: float = 0.0

    def __call__(self, count: int) -> float:
        return decayed(self, count)


Schedule = float | Decay | Callable[[int], float]
SAMPLE_AVERAGE = Decay()


def decayed(decay: Decay, count: int) -> float:
    if decay.power == 0:
        return decay.start
    shrink: float = (1 + count / decay.scale) ** decay.power
    return max(decay.floor, decay.start / shrink)


def at(schedule: Schedule, count: int) -> float:
    return schedule(count) if callable(schedule) else schedule


def update(
    table: Table,
    visits: NDArray[np.int64],
    entry: Any,
    target: float,
    alpha: Schedule,
    rho: float = 1.0,
) -> None:
    """Move one entry, a state or a (state, action) pair, toward its target, with the weight ρ."""
    table[entry] = move_toward(table[entry], target, rho * at(alpha, visits[entry]))
    visits[entry] += 1
