"""Which turn of which loop the program is in. One run of a loop is often one episode."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tdcheck.observe.memory import Memory


class Lap:
    """One run of a loop, from its first turn to its last."""

    __slots__ = (
        "began",
        "can_end_early",
        "ended",
        "is_exhausted",
        "length",
        "outer",
        "site",
        "turns",
    )

    def __init__(self, site: int, can_end_early: bool) -> None:
        self.site, self.turns, self.can_end_early = site, 0, can_end_early
        self.is_exhausted = False  # it ran out of items
        self.began = self.ended = self.length = 0  # a length of 0 is one that is not known
        self.outer: Lap | None = None

    def outwards(self) -> Iterator[Lap]:
        """Itself, and the laps around it."""
        if self.outer:
            yield self
            yield from self.outer.outwards()


class Loops:
    def __init__(self, clock: Memory) -> None:
        self._clock = clock
        self.latest: dict[int, Lap] = {}  # by site
        self.innermost = Lap(-1, can_end_early=False)
        self.outermost = -1  # the site of the latest

    def leave(self) -> None:
        """The turn of a `while` loop that only finds its test false is none."""
        self.innermost.turns -= 1

    def follow(
        self, site: int, has_exit: bool, items: Iterator[Any], length: int = 0
    ) -> Iterator[Any]:
        outer = self.innermost
        lap = self.latest[site] = Lap(site, has_exit or outer.can_end_early)
        lap.began, lap.length, lap.outer = self._clock.time, length, outer
        if outer.site < 0:
            self.outermost = site
        try:
            for item in items:
                lap.turns += 1
                self.innermost = lap
                yield item
            lap.is_exhausted = True
        finally:
            self._clock.time += 1
            lap.ended = self._clock.time
            if self.innermost is lap:
                self.innermost = outer
