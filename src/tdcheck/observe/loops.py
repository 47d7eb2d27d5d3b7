"""Which turn of which loop the program is in. One run of a loop is often one episode."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any


class Lap:
    """One run of a loop, from its first turn to its last."""

    __slots__ = ("can_end_early", "is_exhausted", "site", "turns")

    def __init__(self, site: int, can_end_early: bool) -> None:
        self.site, self.turns, self.can_end_early = site, 0, can_end_early
        self.is_exhausted = False  # it ran out of items


class Loops:
    def __init__(self) -> None:
        self.innermost = Lap(-1, can_end_early=False)
        self.outermost = -1  # the site of the latest

    def leave(self) -> None:
        """The turn of a `while` loop that only finds its test false is none."""
        self.innermost.turns -= 1

    def follow(self, site: int, has_exit: bool, items: Iterator[Any]) -> Iterator[Any]:
        outer = self.innermost
        lap = Lap(site, has_exit or outer.can_end_early)
        if outer.site < 0:
            self.outermost = site
        try:
            for item in items:
                lap.turns += 1
                self.innermost = lap
                yield item
            lap.is_exhausted = True
        finally:
            if self.innermost is lap:
                self.innermost = outer
