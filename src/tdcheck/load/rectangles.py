"""The rectangles of pygame, in which games keep their state."""

from __future__ import annotations

import contextlib
from collections.abc import Sized
from typing import Any

import numpy as np

from tdcheck.load.errors import MissingImport
from tdcheck.load.placeholders import Inert, is_placeholder

# By name: the index, and the share of the size that lies before it.
_EDGES = {"left": (0, 0), "centerx": (0, 0.5), "right": (0, 1), "width": (2, 0), "w": (2, 0)}
_EDGES |= {"top": (1, 0), "centery": (1, 0.5), "bottom": (1, 1), "height": (3, 0), "h": (3, 0)}
_EDGES |= {"x": (0, 0), "y": (1, 0)}
_PAIRS = {y + x: (x, y) for x in ("left", "right") for y in ("top", "bottom")}
_PAIRS |= {"midleft": ("x", "centery"), "midright": ("right", "centery"), "size": ("w", "h")}
_PAIRS |= {"midtop": ("centerx", "y"), "midbottom": ("centerx", "bottom")}
_PAIRS |= {"center": ("centerx", "centery")}


def _flat(parts: Any) -> list[Any]:
    """pygame takes numbers alone or in sequences, and an object for its `rect`."""
    numbers = []
    for part in parts:
        is_number = isinstance(part, int | float) or np.isscalar(part) or is_placeholder(part)
        numbers += [part] if is_number else _flat(part if isinstance(part, Sized) else part.rect)
    return numbers


def _inside(place: int, size: int, start: int, room: int) -> int:
    offset = min(max(place - start, 0), room - size) if size < room else room // 2 - size // 2
    return start + offset


class Rect(list[Any]):
    """One that is made from what has no number, such as the size of a text, is inert."""

    def __init__(self, *parts: Any) -> None:
        try:
            self[:] = map(int, (_flat(parts) * 4)[:4])
        except MissingImport:
            self[:] = [Inert("pygame")] * 4

    def __getattr__(self, name: str) -> Any:
        if name in _EDGES and not is_placeholder(self[-1]):
            index, share = _EDGES[name]
            return self[index] + int(share * self[index + 2]) if share else self[index]
        if name in _PAIRS:
            return tuple(getattr(self, each) for each in _PAIRS[name])
        if name.endswith("_ip"):
            return lambda *given: self.update(getattr(self, name[:-3])(*given))
        return getattr(Inert("pygame"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _PAIRS:
            for part, number in zip(_PAIRS[name], value, strict=False):
                setattr(self, part, number)
        elif name in _EDGES:
            index = _EDGES[name][0]
            number = value if is_placeholder(value) else int(value)
            self[index] = number - (getattr(self, name) - self[index])
        else:
            vars(self)[name] = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple | list) and [*self] == [*other]

    __ne__, update = object.__ne__, __init__

    def copy(self) -> Any:
        return Rect(self)

    def move(self, *by: Any) -> Rect:
        x, y, _, _ = Rect(*by)
        return Rect(self.x + x, self.y + y, self.size)

    def clamp(self, *area: Any) -> Rect:
        outer = Rect(*area)
        return Rect(*map(_inside, self, self.size, outer, outer.size), self.size)

    def colliderect(self, *area: Any) -> bool:
        (x, y, w, h), (u, v, across, down) = self, Rect(*area)
        with contextlib.suppress(MissingImport):
            return bool(max(x, u) < min(x + w, u + across) and max(y, v) < min(y + h, v + down))
        return False

    def collidepoint(self, *point: Any) -> bool:
        return self.colliderect(*point, 1, 1)
