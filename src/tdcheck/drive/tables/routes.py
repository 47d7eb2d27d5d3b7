"""Routes: how to get from a running frame, or from an object of ours, to a possible table."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

import gymnasium
import numpy as np

from tdcheck.drive.code import closure
from tdcheck.drive.tables.cells import is_frame
from tdcheck.drive.tables.policies import Tabulated

_MAX_DEPTH = 4
_MAX_NAMED_ITEMS = 24


@dataclass(frozen=True)
class Route:
    # A function, for its variables; a module's name, for its globals; or "" for what a call holds.
    root: CodeType | str
    steps: tuple[tuple[str, Any], ...]  # each an "item", "attribute" or "cell", and its key

    def then(self, kind: str, key: object) -> Route:
        return Route(self.root, (*self.steps, (kind, key)))

    @property
    def name(self) -> str:
        """The last name on the way."""
        return next((key for _, key in reversed(self.steps) if isinstance(key, str)), "")

    def __str__(self) -> str:
        (_, root), *rest = self.steps
        return str(root) + "".join(
            f"[{key!r}]" if kind == "item" else f".{key}" for kind, key in rest
        )

    def follow(self, variables: Mapping[str, Any]) -> Any:
        """The object at the end, or None while there is none."""
        value: Any = variables
        try:
            for kind, key in self.steps:
                if kind == "item":
                    value = dict.get(value, key) if isinstance(value, dict) else value[key]
                else:
                    value = (
                        getattr(value, key)
                        if kind == "attribute"
                        else closure(value)[key].cell_contents
                    )
        except (LookupError, AttributeError, TypeError):
            return None
        return value

    def frame(self, caller: FrameType | None) -> FrameType | None:
        while caller is not None and not self._is_rooted_in(caller.f_code):
            caller = caller.f_back
        return caller

    def _is_rooted_in(self, code: CodeType) -> bool:
        """A copy of a function's code with other constants is still that function."""
        root = self.root
        return code is root or (
            isinstance(root, CodeType)
            and code.co_name == root.co_name
            and (code.co_filename, code.co_firstlineno) == (root.co_filename, root.co_firstlineno)
        )


@dataclass(frozen=True)
class TableFinder:
    """Holds an adapter's function for finding the table."""

    find: Callable[[], Any]

    @property
    def values(self) -> Any:
        return self.find()


def attributes(value: object) -> dict[str, Any]:
    """An object's data, without running any of its code."""
    found: dict[str, Any] = {}
    for kind in reversed(type(value).__mro__[:-1]):
        for name, member in vars(kind).items():
            if name in getattr(kind, "__slots__", ()):
                found[name] = getattr(value, name, None)
            elif not name.startswith("__") and not hasattr(type(member), "__get__"):
                found[name] = member
    return found | getattr(value, "__dict__", {})


def _is_opaque(value: object) -> bool:
    if isinstance(value, type | ModuleType | gymnasium.Env | gymnasium.Space):
        return True
    package = str(type(value).__module__).partition(".")[0]
    return package in ("builtins", "numpy", "random", "tqdm", "matplotlib", "logging", "torch")


def containers(value: Any, route: Route, depth: int = 0) -> Iterator[tuple[Route, Any]]:
    """Everything at or under a value that may be a table."""
    children: list[tuple[str, Any, Any]] = []
    if isinstance(value, np.ndarray) or is_frame(value) or type(value).__name__ == "Tensor":
        yield route, value
    elif isinstance(value, TableFinder):
        children = [("attribute", "values", value.values)]
    elif type(value).__module__.startswith("tdcheck.drive") and not isinstance(value, Tabulated):
        return
    elif isinstance(value, dict):
        yield route, value
        if len(value) <= _MAX_NAMED_ITEMS:
            named = (k for k in value if isinstance(k, str) and not re.match(r"s?[\d(\[]", k))
            children = [("item", key, dict.get(value, key)) for key in named]
    elif isinstance(value, list | tuple):
        if isinstance(value, list):
            yield route, value
        if len(value) <= (2 if isinstance(value, list) else 8):
            children = [("item", index, item) for index, item in enumerate(value)]
    elif isinstance(value, FunctionType):
        children = [("cell", name, cell.cell_contents) for name, cell in closure(value).items()]
    elif isinstance(value, MethodType):
        children = [("attribute", "__self__", value.__self__)]
    elif not _is_opaque(value):
        children = [("attribute", *item) for item in attributes(value).items()]
    if depth < _MAX_DEPTH:
        for kind, key, child in children:
            if not isinstance(child, int | float | str | None):
                yield from containers(child, route.then(kind, key), depth + 1)


def search(variables: Mapping[str, Any], root: CodeType | str = "") -> Iterator[tuple[Route, Any]]:
    for name, value in list(variables.items()):
        if not isinstance(value, int | float | str | None) and not name.startswith(("__", ".")):
            yield from containers(value, Route(root, (("item", name),)))
