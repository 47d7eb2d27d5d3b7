"""Hooks that note nothing, for code that takes much time and makes no update."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from tdcheck.observe.formulas import OPERATORS
from tdcheck.observe.recorder import Recorder
from tdcheck.observe.rewriting import HOOKS

ARITHMETIC = OPERATORS | {
    f"i{name}": getattr(operator, f"i{function.__name__}") for name, function in OPERATORS.items()
}
ORDERINGS = {"Lt": operator.lt, "LtE": operator.le, "Gt": operator.gt, "GtE": operator.ge}
_MANY_CALLS = 400


class Mute:
    get = staticmethod(operator.getitem)

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._recorder, name)

    @contextlib.contextmanager
    def within(self, function: Callable[..., Any]) -> Iterator[None]:
        """All the files of a program share their builtins."""
        scope = getattr(function, "__builtins__", {})
        scope = scope if HOOKS in scope else {HOOKS: None}
        hooks, scope[HOOKS] = scope[HOOKS], self
        try:
            yield
        finally:
            scope[HOOKS] = hooks

    def operate(self, name: str, left: Any, right: Any, site: int) -> Any:
        if name in ARITHMETIC:
            return ARITHMETIC[name](left, right)
        return Recorder.operate(self._recorder, name, left, right, site)

    def compare(self, name: str, left: Any, right: Any) -> Any:
        return ORDERINGS[name](left, right)

    def call(self, site: int, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if function is int or function is float:  # old NumPy let them take an array
            return Recorder.call(self._recorder, site, function, *args, **kwargs)
        return function(*args, **kwargs)

    def loop(self, site: int, has_exit: bool, iterable: Iterable[Any] | None = None) -> Any:
        self._recorder.pace.stir()
        return iterable if isinstance(iterable, range) else self._recorder.pace.loop(iterable)

    def items(self, row: Any, site: int = 0) -> Any:
        return row

    def leave(self) -> None:
        """Its loops are not followed."""

    built = started = items


@dataclass
class Workload:
    """Of one call in the code. A score that is worked out after each episode may take most."""

    calls: int = 0  # that the program had made when this one last returned
    backups: int = 0
    is_aside: bool = False
    learns: bool = False

    def note(self, before: tuple[int, int], after: tuple[int, int]) -> None:
        """Each gives the number of calls and of backups so far."""
        inside, between = after[0] - before[0], before[0] - self.calls
        self.learns |= after[1] > before[1]
        is_seldom = self.calls > 0 and before[1] > self.backups + 1
        self.is_aside = is_seldom and not self.learns and inside > max(between, _MANY_CALLS)
        self.calls, self.backups = after
