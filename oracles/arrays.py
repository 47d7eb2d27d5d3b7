"""Array types, and the layout of ragged rows: row i is `offsets[i]:offsets[i + 1]`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.signedinteger[Any]]
Mask = NDArray[np.bool_]

EPS = float(np.finfo(np.float64).eps)
TINY = float(np.finfo(np.float64).tiny)  # more than underflow can take from any sum


def offsets_of(counts: ArrayLike) -> Indices:
    return np.concatenate(([0], np.cumsum(counts, dtype=np.int64)))


def owners_of(offsets: Indices) -> Indices:
    """The row that each entry belongs to."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def take_rows(offsets: Indices, rows: Indices) -> tuple[Indices, Indices]:
    """The offsets of a table made of just these rows, and the entries that fill it."""
    counts = offsets[rows + 1] - offsets[rows]
    taken = offsets_of(counts)
    return taken, np.repeat(offsets[rows] - taken[:-1], counts) + np.arange(taken[-1])
