"""Things that older code often uses, and that pandas and NumPy have since removed."""

from __future__ import annotations

import functools
import sys
from collections.abc import Generator
from typing import Any

import numpy as np

from tdcheck.load.errors import MissingImport
from tdcheck.load.patches import Patches
from tdcheck.load.placeholders import is_placeholder


class _Single(np.ndarray[Any, Any]):
    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())


def restore_old_numpy(patches: Patches) -> None:
    """`int(np.random.choice(actions, 1))` used to work."""

    def lenient(draw: Any) -> Any:
        @functools.wraps(draw)  # a coin is known by the name of its draw
        def drawing(*args: Any, **kwargs: Any) -> Any:
            drawn = draw(*args, **kwargs)
            return drawn.view(_Single) if getattr(drawn, "shape", ()) == (1,) else drawn

        return drawing

    for name in ("choice", "randint"):
        patches.attribute(np.random, name, lenient(getattr(np.random, name)))


def in_place_of(error: Exception, function: Any, args: Any, options: dict[str, Any]) -> Any:
    """What a library's call that failed would have given its author."""
    given = (*args, *options.values())
    if any(map(is_placeholder, given)) or "Inert" in str(error):
        raise MissingImport(next((e._stands_for for e in given if is_placeholder(e)), "a display"))
    if "allow_pickle=False" in str(error) and "allow_pickle" not in options:
        return function(*args, **options, allow_pickle=True)  # the default until NumPy 1.16.3
    if "inhomogeneous" not in str(error) or not args:
        raise error
    # Ragged lists used to give arrays of objects, or of numbers where each array held just one.
    items = [each.item() if getattr(each, "shape", ()) == (1,) else each for each in args[0]]
    is_flat = all(map(np.isscalar, items))
    return function(np.array(items, dtype=None if is_flat else object), *args[1:], **options)


@functools.wraps(np.sum)
def old_sum(a: Any, *args: Any, **options: Any) -> Any:
    return np.sum([*a] if isinstance(a, Generator) else a, *args, **options)


def restore_old_pandas(patches: Patches) -> None:
    pandas = sys.modules.get("pandas")
    if pandas is None or not hasattr(pandas, "DataFrame"):
        return

    def append(frame: Any, other: Any, ignore_index: bool = False) -> Any:
        rows = pandas.DataFrame([other]) if isinstance(other, pandas.Series | dict) else other
        return pandas.concat([frame, rows], ignore_index=ignore_index)

    for name, member in (("append", append), ("_append", append), ("ix", pandas.DataFrame.loc)):
        if not hasattr(pandas.DataFrame, name):
            patches.attribute(pandas.DataFrame, name, member)


def widen_old_pandas(indexer: Any) -> None:
    """A column of integers used to become one of floats when it was given one."""
    frame = indexer.obj if type(indexer).__name__.endswith("Indexer") else None
    if type(frame).__name__ == "DataFrame":
        for column, kind in frame.dtypes.items():  # type: ignore[union-attr]
            if kind.kind == "i":
                frame[column] = frame[column].astype(float)  # type: ignore[index]
