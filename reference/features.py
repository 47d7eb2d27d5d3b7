"""Linear features (section 9.5).

For V, `features[state]` is the vector x(S). For Q it is a matrix with the row x(S, a) for each
action, so that `features[state] @ w` is q̂(S, ·).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from tdcheck.reference.envs import filled, index_of, size
from tdcheck.reference.rules import Vector

# An array with an entry for each state, or a function of the observation. A learner indexes both.
PerState = Any


@dataclass(frozen=True)
class Lookup:
    """A function of the observation that is indexed as a table is."""

    function: Callable[[Any], ArrayLike]

    @classmethod
    def of_table(cls, table: Vector, space: spaces.Space[Any]) -> "Lookup":
        return cls(lambda observation: table[index_of(space, observation)])

    def __getitem__(self, observation: Any) -> Vector:
        return np.asarray(self.function(observation), dtype=np.float64)


def lookup_and_weights(
    features: PerState, initial: float | Vector, space: spaces.Space[Any], actions: tuple[int, ...]
) -> tuple[Lookup, Vector]:
    """The features, one-hot by default, and the first weights. `actions` is () for V."""
    if features is None:
        shape = size(space), *actions
        w, rows = (
            filled(shape if np.ndim(initial) > 1 else (math.prod(shape),), initial),
            math.prod(actions),
        )

        def one_hot(observation: Any) -> Vector:
            return np.eye(rows, w.size, rows * index_of(space, observation)).reshape(*actions, -1)

        return Lookup(one_hot), w.ravel()
    if not callable(features):
        table = np.asarray(features, dtype=np.float64)
        if table.shape[:-1] != (size(space), *actions) or not np.isfinite(table).all():
            raise ValueError(
                f"features must be finite vectors in the shape {size(space), *actions}"
            )
        return Lookup.of_table(table, space), filled(table.shape[-1:], initial)
    if np.ndim(initial) != 1:
        raise ValueError("with a function for features, initial must be a vector of weights")
    wanted = *actions, np.size(initial)

    def measured(observation: Any) -> Any:
        x = features(observation)
        if np.shape(x) != wanted:
            raise ValueError(f"features gave the shape {np.shape(x)}, but should give {wanted}")
        return x

    return Lookup(measured), filled(wanted[-1:], initial)


class TileCoding:
    """Binary features for a box of observations, one present in each tiling (section 9.5.4).

    A tile is 1/`tiles` of the box along each axis. The tilings are offset by 1, 3, 5, … times
    1/`tilings` of a tile along successive axes. A point outside the box counts as on its edge.
    """

    def __init__(
        self, low: ArrayLike, high: ArrayLike, *, tiles: int = 8, tilings: int = 8
    ) -> None:
        self.low, self.high = (np.ravel(edge).astype(np.float64) for edge in (low, high))
        widths = self.high - self.low
        if not (np.isfinite(widths) & (widths > 0)).all() or min(tiles, tilings) < 1:
            raise ValueError("tile coding needs finite bounds, low < high, a tile and a tiling")
        self.scale = tiles / widths
        odd = 1 + 2 * np.arange(len(widths))
        self.offsets = np.outer(np.arange(tilings), odd) % tilings / tilings
        self.shape = (tilings, *[tiles + 1] * len(widths))
        self.size = tilings * (tiles + 1) ** len(widths)

    def __call__(self, observation: ArrayLike) -> Vector:
        point = (np.clip(np.ravel(observation), self.low, self.high) - self.low) * self.scale
        x = np.zeros(self.shape)
        x[np.arange(len(x)), *(point + self.offsets).astype(int).T] = 1
        return x.ravel()


def per_action(features: Callable[[Any], ArrayLike], n_actions: int) -> Callable[[Any], Vector]:
    """Features for Q from those for V: each action has weights of its own."""
    return lambda observation: np.kron(np.eye(n_actions), np.ravel(features(observation)))
