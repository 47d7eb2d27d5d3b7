"""Follows numbers through the library functions that copy, sum or pick among them."""

from __future__ import annotations

from collections import deque
from typing import Any

import numpy as np

from tdcheck.observe.formulas import EXTREMES, LINEAR, PAIRWISE
from tdcheck.observe.graph import Node, Operation
from tdcheck.observe.journal import LEAST
from tdcheck.observe.memory import FLOATS, INTEGERS, NUMBERS, Memory
from tdcheck.observe.notes import Notes

Choices = deque[tuple[int, Node | list[Node]]]  # each with its time

# Library functions, by their own names, that hand on the same numbers.
_COPIES = frozenset(
    {"array", "asarray", "copy", "deepcopy", "list", "tuple", "values", "tolist", "astype"}
    | {"flatten", "ravel", "reshape", "squeeze", "item", "float", "float32", "float64"}
    | {"round", "around", "A", "A1", "asanyarray"}
)
_SOLVERS = {"solve": "solve", "lstsq": "solve", "inv": "inv", "pinv": "inv"}
FOLLOWED = _COPIES | LINEAR | EXTREMES.keys() | PAIRWISE.keys() | _SOLVERS.keys()
_REDUCTIONS = {"sum", "mean", *EXTREMES}
_MOST_ARRAYS = 32  # in a list, as one for each action


class Library:
    def __init__(
        self, memory: Memory, notes: Notes, choices: Choices, keeps_integers: bool
    ) -> None:
        self._memory, self._notes, self._choices = memory, notes, choices
        self._keeps_integers = keeps_integers
        self.read_integers = False
        # Whole numbers cannot be known by identity for long, so only the latest of each is kept.
        self.rounded: tuple[int, Node] | None = None  # with what it was
        self.index: tuple[Any, Node] | None = None  # an argmax, with what it is of

    def follow(self, site: int, name: Any, function: Any, args: Any, kwargs: Any) -> Any:
        memory = self._memory
        value = function(*args, **kwargs)
        owner = getattr(function, "__self__", None)
        is_method = isinstance(owner, np.ndarray | np.generic | list | dict) or _is_series(owner)
        given = [owner, *args] if is_method else list(args)
        options = {key: kwargs[key] for key in ("axis", "axes") if key in kwargs}
        if name in _COPIES:
            name, given = "same", given[:1]
        elif "weights" in kwargs:
            options["weights"] = np.array(kwargs["weights"], dtype=float)
        elif name in _REDUCTIONS and [*map(type, given)] == [np.ndarray, int]:
            options["axis"] = given.pop()
        operands = [self._whole(each, site) for each in given]
        if name in _SOLVERS and is_traceable(found := value[0] if name == "lstsq" else value):
            self._notes.computed(Operation(found, _SOLVERS[name], operands[:2], site))
            return value
        if not any(isinstance(operand, Node) for operand in operands):
            if name == "same" and given and _is_copy(value, given[0]):
                memory.address(value)[0].copy_of = memory.time, *memory.address(given[0])
            return value
        if name in EXTREMES:
            self._choices.append((memory.time, Operation(value, name, operands, site, options)))
        if (
            name == "max"
            and len(args) == 2
            and isinstance(args[0], int | float)
            and args[0] <= LEAST
        ):
            self._notes.test(*args)
        if name == "same" and type(value) is int and type(given[0]) in FLOATS:
            self.rounded = value, operands[0]
        if name.startswith("arg"):
            self.index = value, operands[0]
            return value
        if type(value) in INTEGERS and not self._keeps_integers and self._is_of_table(operands):
            self.read_integers = True
            value = float(value)
        if is_traceable(value):
            value = value * 1.0 if type(value) in FLOATS else value
            return self._notes.computed(Operation(value, name, operands, site, options))
        kind = type(value).__name__
        is_listing = kind == "dict_values" or (
            kind in ("list", "tuple") and not isinstance(given[0], dict)
        )
        # `tuple` hands a tuple back, which must not become its own origin.
        if name == "same" and is_listing and value is not given[0]:
            memory.derive(value, operands[0])
        return value

    def _whole(self, value: Any, site: int) -> Any:
        if type(value) in NUMBERS or isinstance(value, np.ndarray):
            return self._memory.operand(value, site)
        if type(value) is list and 0 < len(value) <= _MOST_ARRAYS and all(map(_is_floats, value)):
            blocks = [self._memory.operand(each, site) for each in value]
            return Operation([each.copy() for each in value], "arrays", blocks, site)
        return self._memory.block(value) or value

    def _is_of_table(self, operands: list[Any]) -> bool:
        holder, seen = getattr(operands[0], "container", None), set()
        while holder and not holder.depth and holder.origins and holder not in seen:
            seen.add(holder)
            holder = getattr(holder.origins[-1][1], "container", None)
        return bool(holder and holder.depth)


def _is_copy(made: Any, source: Any) -> bool:
    are_arrays = _is_floats(made) and _is_floats(source)
    return are_arrays and made is not source and made.base is None and made.shape == source.shape


def _is_series(value: Any) -> bool:
    return type(value).__name__ == "Series"


def _is_floats(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def is_traceable(value: Any) -> bool:
    return type(value) in FLOATS or _is_floats(value)
