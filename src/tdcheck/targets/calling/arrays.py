"""Turns plain numbers into a library's arrays, through the array API, and results back."""

from __future__ import annotations

import dataclasses
import importlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tdcheck.targets.protocol import Array, Storage

_NAMESPACES = {"numpy": "numpy", "torch": "torch", "jax": "jax.numpy"}
_MOST_OUTPUTS = 8
_MOST_NUMBERS = 100_000


def given(array: Array, storage: Storage) -> Any:
    """Networks give single precision, so PyTorch and JAX get that."""
    numbers = np.reshape(array.numbers, array.shape).astype(array.element).tolist()
    if storage.arrays == "python":
        return numbers
    xp = importlib.import_module(_NAMESPACES[storage.arrays])
    real = xp.float64 if xp is np else xp.float32
    made = xp.asarray(numbers, dtype=real if array.element == "float" else None)
    return list(made) if storage.listed and array.over_time else made[()]


def outputs(result: Any) -> dict[str, Array]:
    """The arrays of numbers in a result, by their place in it."""
    found = {}
    for place, part in _parts(result):
        try:
            numbers = np.array(_listed(part))
        except (TypeError, ValueError):
            continue
        if numbers.dtype.kind in "fiu" and numbers.size <= _MOST_NUMBERS:
            found[place] = Array(numbers.shape, numbers.astype(float).ravel().tolist())
    return dict(list(found.items())[:_MOST_OUTPUTS])


def _parts(result: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(result, Mapping):
        yield from ((f"[{key!r}]", part) for key, part in result.items())
    elif hasattr(result, "_fields"):
        yield from ((f".{name}", getattr(result, name)) for name in result._fields)
    elif dataclasses.is_dataclass(result):
        yield from ((f".{f.name}", getattr(result, f.name)) for f in dataclasses.fields(result))
    elif isinstance(result, tuple):
        yield from ((f"[{index}]", part) for index, part in enumerate(result))
    else:
        yield "", result


def _listed(part: Any) -> Any:
    """`tolist` also reads a tensor that has a gradient or lies on another device."""
    if hasattr(part, "tolist"):
        return part.tolist()
    is_sequence = hasattr(part, "__reversed__") and not isinstance(part, Mapping)
    return [_listed(item) for item in part] if is_sequence else part
