"""Comparisons of sparse vectors, to the precision of float32."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from tdcheck.model.backups import Backup, Sparse

TOLERANCE = 1e-4


def is_near(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=TOLERANCE, abs_tol=1e-9)


def dot(one: Sparse, other: Sparse) -> float:
    return sum(each * other.get(cell, 0.0) for cell, each in one.items())


def combined(*scaled: tuple[float, Sparse]) -> Sparse:
    total: Sparse = {}
    for scale, vector in scaled:
        for cell, each in vector.items():
            total[cell] = total.get(cell, 0.0) + scale * each
    return total


def change(backup: Backup) -> Sparse:
    return combined((backup.error, backup.direction), (1.0, backup.remainder))


def largest(vector: Sparse) -> float:
    return max(map(abs, vector.values()), default=0.0)


def ratio(one: Sparse, other: Sparse) -> float | None:
    """The k, other than 0, for which one = k·other."""
    if len(one) == 1 == len(other):  # as in a table
        ((cell, each),) = one.items()
        return each / other[cell] if each and other.get(cell) else None
    if not (inner := dot(other, one)):
        return None
    scale = inner / dot(other, other)
    is_multiple = largest(combined((1.0, one), (-scale, other))) <= TOLERANCE * largest(one)
    return scale if is_multiple else None


def is_same(one: Sparse, other: Sparse) -> bool:
    if one == other:
        return bool(one)
    return len(one) > 1 and is_near(ratio(one, other) or 0.0, 1.0)


def is_shifted(one: Sparse, other: Sparse) -> bool:
    """Whether one is a multiple of the other, in another block of the weights."""
    if not 1 < len(one) == len(other):
        return False
    offset = min(other) - min(one)
    return ratio({cell + offset: each for cell, each in one.items()}, other) is not None


def numbering(vectors: Iterable[Sparse]) -> dict[int, int]:
    cells = dict.fromkeys(cell for vector in vectors for cell in vector)
    return {cell: column for column, cell in enumerate(cells)}


def dense(vectors: Sequence[Sparse], columns: dict[int, int]) -> NDArray[np.float64]:
    rows = np.zeros((len(vectors), len(columns)))
    for row, vector in zip(rows, vectors, strict=True):
        row[[columns[cell] for cell in vector]] = list(vector.values())
    return rows
