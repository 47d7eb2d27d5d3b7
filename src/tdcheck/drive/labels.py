"""How states and actions look to the code: integers, Blackjack's tuples, grid cells or strings."""

from __future__ import annotations

import numbers
import re
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

Key = tuple[Any, ...]
KINDS = ("integers", "Blackjack's tuples", "grid cells", "strings")
_GRID_WIDTH = 3
_WHOLE = (int, np.integer)
_TOKEN = re.compile(r"-?\d+|True|False")


def atoms(key: object) -> Key:
    """A dict key as a flat tuple, so that `Q[s][a]`, `Q[s, a]` and `Q[f"{s}_{a}"]` agree."""
    if type(key) is int:
        return (key,)
    if hasattr(type(key), "tolist"):  # an array, a tensor, or one of their numbers
        key = key.tolist()  # type: ignore[attr-defined]
    if isinstance(key, tuple | list):
        return tuple(atom for part in key for atom in atoms(part))
    if isinstance(key, str):
        tokens = _TOKEN.findall(re.sub(r"np\.\w+\(", "", key))
        return tuple(int(t == "True" if t.isalpha() else t) for t in tokens) or (key,)
    if isinstance(key, numbers.Real) and float(key).is_integer():
        return (int(float(key)),)
    return (key,)


class Labels:
    """The names of the states, or of the actions, in the order of their indexes."""

    def __init__(self, names: Sequence[Any], space: spaces.Space[Any] | None = None) -> None:
        self.names = names
        self.space = spaces.Discrete(len(names)) if space is None else space
        self.width = len(atoms(names[0]))

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def index(self) -> dict[Key, int]:
        return {atoms(name): index for index, name in enumerate(self.names)}

    def find(self, name: object) -> int | None:
        try:
            return self.index.get((name,) if isinstance(name, _WHOLE) else atoms(name))
        except TypeError:  # unhashable
            return None


def _product(*sizes: int) -> spaces.Space[Any]:
    return spaces.Tuple([spaces.Discrete(size) for size in sizes])


@cache
def labels(kind: str, count: int) -> Labels:
    indexes = range(count)
    if kind == "Blackjack's tuples":
        hands = [
            ((12 + 3 * s % 10 - s // 200 * 10) % 32, 1 + (7 * s + s // 10) % 10, (s + s // 100) % 2)
            for s in indexes
        ]
        return Labels(hands, _product(32, 11, 2))
    if kind == "grid cells":
        cells = [divmod(s, _GRID_WIDTH) for s in indexes]
        return Labels(cells, _product(cells[-1][0] + 1, _GRID_WIDTH))
    return Labels([f"s{s}" for s in indexes] if kind == "strings" else indexes)
