"""Looks into the arrays, lists and dicts that a program stores to, without noting anything."""

from __future__ import annotations

from itertools import islice
from typing import Any

import numpy as np

from tdcheck.observe.memory import FLOATS, INTEGERS, NUMBERS


def is_single(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.size == 1


def of_one_entry(array: np.ndarray[Any, Any], index: Any, value: Any) -> Any:
    """The index of a store. Values may be a column, and a state or action an array of one."""
    if array.shape[1:] == (1,) and type(index) in INTEGERS and np.size(value) == 1:
        return index, 0
    if not (is_single(value) and np.size(array[index]) == 1):
        return index
    parts = index if isinstance(index, tuple) else (index,)
    are_whole = all(np.size(part) == 1 and np.asarray(part).dtype.kind in "iu" for part in parts)
    is_entry = are_whole and len(parts) == array.ndim
    return tuple(np.asarray(part).item() for part in parts) if is_entry else index


def is_uniform(holder: Any, start: float) -> bool:
    """Whether it holds only floats, zeros and one starting value, unlike a record with counts."""
    if not isinstance(holder, list | dict):
        return False
    values = islice(holder.values() if isinstance(holder, dict) else holder, 64)
    others = [v for v in values if not (type(v) in FLOATS or (type(v) is int and v in (0, start)))]
    # A grid's terminal states may hold their rewards.
    are_ends = len(holder) > 8 and len(others) <= 2 and all(type(v) is int for v in others)
    return len(holder) > 3 and (not others or are_ends)


def peek(holder: Any, index: Any) -> float | None:
    """The number in an entry, NaN if there is none, and None if it is no single entry."""
    if isinstance(holder, dict):
        old = dict.get(holder, index)
        return float(old) if type(old) in NUMBERS else float("nan")  # type: ignore[arg-type]
    try:
        old = holder[index]
    except (LookupError, TypeError):
        return float("nan")
    if type(old) in NUMBERS:
        return float(old)
    return float("nan") if old is None else None
