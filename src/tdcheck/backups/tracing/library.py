"""Follows numbers through the functions of NumPy, pandas and Python itself."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tdcheck.backups.tracing.expressions import EXPONENTIAL, Expression, learners, value_of
from tdcheck.backups.tracing.homes import Home, is_pandas, root_of
from tdcheck.backups.tracing.lineage import SCALARS, Lineage, Whole
from tdcheck.backups.tracing.surroundings import Surroundings
from tdcheck.observe.formulas import EXTREMES
from tdcheck.observe.holders import is_single
from tdcheck.observe.memory import INTEGERS

_PRODUCTS = frozenset({"dot", "matmul", "inner", "vdot"})
_ARITHMETIC = {"multiply": "Mult", "add": "Add", "subtract": "Sub", "divide": "Div"}
_TOTALS = {"sum": "sum", "fsum": "sum", "mean": "mean", "average": "mean"}
_KINDS = (np.ndarray, np.generic, list)


class Library:
    def __init__(self, values: Lineage, around: Surroundings) -> None:
        self._values, self._around = values, around

    def call(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        name, values = getattr(function, "__name__", ""), self._values
        owner = getattr(function, "__self__", None)
        if isinstance(owner, dict):
            return self._of_dict(owner, name, function(*args, **kwargs), args)
        if (function is int or function is float) and args and is_single(args[0]):
            args = (self.call(args[0].item, (), {}),)  # as NumPy did before 2.4
        is_reduction = name in EXTREMES or name in _TOTALS
        if is_reduction and args and isinstance(args[0], Iterator):
            args = list(args[0]), *args[1:]
        if (name in EXTREMES or name == "sorted") and callable(rank := kwargs.get("key")):
            return self._ranked(function, rank, args, kwargs)
        value = function(*args, **kwargs)
        given = [owner, *args] if isinstance(owner, _KINDS) or is_pandas(owner) else list(args)
        if not given:
            return value
        if name in EXTREMES or name in ("idxmax", "argsort"):
            return self._extreme(name, value, given, kwargs)
        if is_pandas(value) and name in ("append", "_append", "concat"):
            frame = given[0][0] if isinstance(given[0], list | tuple) else given[0]
            values.homes.move(value, Home(values.homes.of(frame).holding))
            return value
        is_array = isinstance(value, np.ndarray) and value.dtype.kind == "f"
        if not (is_array or type(value) in SCALARS or (is_reduction and type(value) is int)):
            return value
        if is_array and isinstance(given[0], np.ndarray) and root_of(value) is root_of(given[0]):
            return value
        if name.endswith("_like") or isinstance(owner, list) or name == "choice":
            return value
        operands = [values.collection(each) for each in given]
        if not any(isinstance(each, Expression) and each.sources for each in operands):
            return value
        value = float(value) if type(value) is int and _is_of_floats(operands[0]) else value
        return self._followed(name, value, operands, kwargs)

    def _followed(self, name: str, value: Any, operands: list[Any], kwargs: dict[str, Any]) -> Any:
        result, shapes = self._values.result, [np.shape(value_of(each)) for each in operands[:2]]
        if name in _PRODUCTS and len(operands) == 2:
            is_scaling = not all(shapes)
            if is_scaling or name != "inner" or len(shapes[1]) == 1:
                return result("Mult" if is_scaling else "MatMult", value, operands)
        if name in _ARITHMETIC and len(operands) == 2:
            return result(_ARITHMETIC[name], value, operands)
        if name == "average" and "weights" in kwargs and len(shapes[0]) == 1:
            shares = np.divide(kwargs["weights"], np.sum(kwargs["weights"]))
            return result("MatMult", value, [operands[0], shares])
        if (
            name in _TOTALS
            and "weights" not in kwargs
            and (len(operands) == 1 or isinstance(value, np.ndarray))
        ):
            axis = operands[1] if len(operands) > 1 else kwargs.get("axis")
            return result(_TOTALS[name], value, operands[:1], axis)
        first = value_of(operands[0])
        is_alike = isinstance(operands[0], Expression) and np.size(first) == np.size(value)
        if name != "exp" and is_alike and _keeps(name, np.ravel(first), np.ravel(value)):
            if np.ndim(first) == 0 == np.ndim(value) and type(value) is type(first):
                return first
            return result("same", value, operands[:1])
        mark = Expression("?", 0.0, ())
        if name in ("exp", "softmax"):  # a soft way to choose the best
            mark.sources = frozenset([EXPONENTIAL])
            self._around.choose(operands[0])
        return result("?", value, [*operands, mark])

    def _of_dict(self, owner: dict[Any, Any], name: str, value: Any, args: Any) -> Any:
        read = self._values.read
        if name in ("get", "setdefault", "__getitem__"):
            return read(owner, args[0], value)
        home = self._values.homes.of(owner)
        if name == "values" and home.prefix and len(owner) <= 256:
            return [read(owner, key, item) for key, item in owner.items()]
        return value

    def _ranked(self, function: Any, rank: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        ranks = []

        def ranking(item: Any) -> Any:
            ranks.append(self.call(rank, (item,), {}))
            return ranks[-1]

        value = function(*args, **kwargs | {"key": ranking})
        self._around.choose(self._values.collection(tuple(ranks)))
        return value

    def _extreme(self, name: str, value: Any, given: list[Any], kwargs: dict[str, Any]) -> Any:
        is_spread = len(given) > 1 and np.isscalar(given[0])
        if isinstance(value, tuple) and value and isinstance(given[0], list):  # (value, action)
            self._around.choose(self._values.collection(tuple(each[0] for each in given[0])))
            return value
        candidates = self._values.collection(tuple(given) if is_spread else given[0])
        if not (isinstance(candidates, Expression) and candidates.sources):
            return value
        if not is_spread or len(given) > 2:  # two may be a running best, or a bound
            self._around.choose(candidates)
        if name.startswith(("arg", "idx")):
            return value
        is_entry = type(value) in INTEGERS and (not value or _is_of_floats(candidates))
        if type(value) in (int, Whole) or is_entry:
            return self._values.tag(Expression(EXTREMES[name], Whole(value), [candidates]))
        return self._values.result(EXTREMES[name], value, [candidates])


def _keeps(name: str, before: Any, after: Any) -> bool:
    """Whether a function handed its argument on, as a copy does, or a clip that did not bite."""
    if name in ("abs", "absolute", "fabs", "sqrt", "square", "tanh", "maximum", "log"):
        return False
    return bool(np.allclose(before, after, rtol=1e-6, atol=0.0, equal_nan=True))


def _is_of_floats(operand: Any) -> bool:
    """Whether these whole numbers are the entries of a table, and not counts or indexes."""
    return isinstance(operand, Expression) and bool(learners(operand.sources))
