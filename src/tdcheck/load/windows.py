"""Tkinter without a screen. Mazes keep their state in a canvas, and train from `after`."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from tdcheck.load.placeholders import Inert, overlay

_pending: deque[Callable[[], object]] = deque()
_MOST_EVENTS = 200_000
# Anything else is an attribute that a subclass has not set yet.
_WIDGET_METHODS = (
    "title geometry update pack grid place bind destroy config resizable quit focus wm_ winfo_ "
    "item tag_ protocol icon attributes lift withdraw deiconify column row minsize maxsize delete "
    "after_ unbind postscript"
)


def later(callback: Callable[[], object]) -> None:
    _pending.append(callback)


def has_pending() -> bool:
    """Whether work that was put off might by now have been done on its author's machine."""
    return bool(_pending)


def run_pending() -> None:
    for _ in range(_MOST_EVENTS):
        if not _pending:
            return
        _pending.popleft()()


class Widget:
    def __init__(self, *args: object, **options: object) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        is_bare = type(self).__module__ == __name__ and not name.startswith("_")
        if is_bare or name.startswith(tuple(_WIDGET_METHODS.split())):
            return Inert("tkinter")
        raise AttributeError(name)

    def __setitem__(self, option: str, value: object) -> None:
        pass

    def after(self, delay: object, callback: Any = None, *args: object) -> None:
        if callback:
            later(partial(callback, *args))

    def mainloop(self, *unused: object) -> None:
        run_pending()


class Canvas(Widget):
    def __init__(self, *args: object, **options: object) -> None:
        self._shapes: list[list[float]] = [[]]

    def __getattr__(self, name: str) -> Any:
        return self._create if name.startswith("create_") else super().__getattr__(name)

    def _create(self, *corners: Any, **options: object) -> int:
        self._shapes.append([])
        self.coords(len(self._shapes) - 1, *corners)
        return len(self._shapes) - 1

    def coords(self, shape: Any, *corners: Any) -> Any:
        if not isinstance(shape, int):
            return Inert("tkinter")
        if corners:
            self._shapes[shape] = [float(x) for corner in corners for x in np.ravel(corner)]
        return self._shapes[shape][:]

    def move(self, shape: Any, across: float, down: float) -> None:
        if isinstance(shape, int):
            shifts = [float(across), float(down)] * len(self._shapes[shape])
            self._shapes[shape] = [x + d for x, d in zip(self._shapes[shape], shifts, strict=False)]


class Variable:
    """What a field of a form shows."""

    def __init__(self, master: object = None, value: Any = 0, name: object = None) -> None:
        self._value = value

    def get(self) -> Any:
        return self._value

    def set(self, value: object) -> None:
        self._value = value

    def __getattr__(self, name: str) -> Any:
        return getattr(Inert("tkinter"), name)


def tkinter() -> ModuleType:
    windows: dict[str, type] = dict.fromkeys(("Tk", "Toplevel", "Frame"), Widget)
    windows |= dict.fromkeys(("IntVar", "DoubleVar", "BooleanVar", "StringVar"), Variable)
    return overlay("tkinter", Inert("tkinter").__getattr__, **windows, Canvas=Canvas)
