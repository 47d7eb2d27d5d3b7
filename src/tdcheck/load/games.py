"""pygame without a screen: things move, collide and take their time, and nothing is drawn."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Callable
from functools import cache
from types import ModuleType, SimpleNamespace
from typing import Any

from tdcheck.load.errors import MissingImport
from tdcheck.load.placeholders import Inert, is_placeholder, overlay
from tdcheck.load.rectangles import Rect

_NOTHING = Inert("pygame")
_POLLS_TO_A_KEY = 20


class Surface(Inert):
    """It has a size, and no pixels."""

    def __init__(self, size: Any, *flags: object, **options: object) -> None:
        super().__init__("pygame")
        self._area = Rect(0, 0, size)

    def get_rect(self, **place: Any) -> Rect:
        area = Rect(self._area)
        for name, value in place.items():
            setattr(area, name, value)
        return area

    def __getattr__(self, name: str) -> Any:
        if name in ("get_size", "get_width", "get_height"):
            return lambda: getattr(self._area, name[4:])
        return self._same if name in ("convert", "convert_alpha", "copy") else _member(name)

    get_at = Inert._refuse


@cache  # games load their images anew for each episode, or each frame
def _load(file: Any, *hint: object) -> Any:
    try:
        with open(file, "rb") as stream:
            kind, *size = struct.unpack(">12x4sII", stream.read(24))
    except (OSError, TypeError, struct.error, MissingImport):  # most images only decorate
        return _NOTHING
    return Surface(size) if kind == b"IHDR" else _NOTHING  # of a PNG


def _rotate(surface: Any, angle: Any) -> Any:
    if is_placeholder(angle) or is_placeholder(surface.get_width()):
        return _NOTHING
    (w, h), turn = surface.get_size(), 1j ** (angle / 90)
    across, down = abs(turn.real), abs(turn.imag)
    return Surface((w * across + h * down, w * down + h * across))


class Console:
    """The clock and the keyboard. Time passes with each frame, and each look at it."""

    def __init__(self) -> None:
        self.is_user_awaited: Callable[[], bool] = bool
        self._now = self._polls = 0

    def tick(self, framerate: Any = 0) -> Any:
        self._now += (milliseconds := 1000 // (framerate or 60))
        return milliseconds

    def get_ticks(self) -> Any:
        self._now += 1
        return self._now

    def get(self, *types: object) -> list[Any]:
        self._polls += 1
        presses, rest = divmod(self._polls, _POLLS_TO_A_KEY)
        if rest or not self.is_user_awaited():
            return []
        key = _member("K_SPACE" if presses % 2 else "K_RETURN")
        return [SimpleNamespace(type=_member("KEYDOWN"), key=key, unicode="")]

    def __getattr__(self, name: str) -> Any:
        return getattr(_NOTHING, name)


console = Console()


def _member(name: str) -> Any:
    """Constants only need to differ."""
    is_constant = name.isupper() or name.startswith("K_")
    return zlib.crc32(name.encode()) if is_constant else getattr(_NOTHING, name)


@cache
def pygame() -> ModuleType:
    scaling = dict.fromkeys(("scale", "smoothscale"), lambda surface, size: Surface(size))
    parts: dict[str, dict[str, Any]] = {
        "display": {"set_mode": lambda size=_NOTHING, *_, **__: Surface(size)},
        "event": {"get": console.get},
        "image": {"load": _load},
        "locals": {"Rect": Rect},
        "time": {"Clock": lambda: console, "get_ticks": console.get_ticks},
        "transform": {**scaling, "rotate": _rotate, "flip": lambda surface, *_, **__: surface},
    }
    modules = {name: overlay(f"pygame.{name}", _member, **part) for name, part in parts.items()}
    return overlay("pygame", _member, **modules, Rect=Rect, Surface=Surface)
