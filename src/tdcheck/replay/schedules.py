"""Schedules of α and ε: measured update by update, and held to what a schedule may do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

SHARP = 1e-3  # a measurement with a larger relative margin is only a bound


class Measurement(NamedTuple):
    value: float
    margin: float
    order: int  # how many updates came before
    key: Hashable
    episode: int
    visit: int

    def differs(self, other: Measurement) -> bool:
        return abs(self.value - other.value) > self.margin + other.margin


Clock = Callable[[int, int], int]
CLOCKS: tuple[Clock, ...] = (lambda episode, visit: episode, lambda episode, visit: visit)


def unbiased(alpha: float, visits: float) -> float:
    """The book's exercise 2.7: a constant step size, with no weight on the initial value."""
    return alpha / (1 - (1 - alpha) ** visits) if 0 < alpha < 1 else alpha


def floored_average(alpha: float, visits: float) -> float:
    return max(alpha, 1 / visits)


@dataclass
class Falling:
    """A value that starts no higher than `start` and, for each key, never rises."""

    start: float
    per_entry: bool
    ceilings: dict[Hashable, float] = field(default_factory=dict)
    measured: list[Measurement] = field(default_factory=list)

    def copy(self) -> Falling:
        return Falling(self.start, self.per_entry, self.ceilings.copy(), self.measured.copy())

    def ceiling(self, key: Hashable) -> float:
        return self.ceilings.get(key if self.per_entry else None, self.start)

    def lower(self, key: Hashable, ceiling: float) -> None:
        self.ceilings[key if self.per_entry else None] = min(ceiling, self.ceiling(key))

    @property
    def values(self) -> list[float]:
        return [measurement.value for measurement in self.measured]

    @property
    def falls(self) -> bool:
        return any(measurement.differs(self.measured[0]) for measurement in self.measured)

    def starts_at(self, given: float) -> bool:
        """Code may advance its schedule once before first use, and we may miss a few updates."""
        if not self.measured:
            return True
        first = self.measured[0]
        if 0 < first.episode == self.measured[-1].episode:
            return True  # one late episode does not show how fast it has fallen
        later = [m.value for m in self.measured if m.value < first.value and m.differs(first)]
        tick = max(later, default=first.value) / first.value
        return bool((first.value + first.margin) / given >= tick ** (2 + first.order) - SHARP)

    def is_schedule(self) -> bool:
        """A different constant for each entry also never rises, but is no schedule."""
        if not self.per_entry:
            return True
        by_key = defaultdict(list)
        for measurement in self.measured:
            by_key[measurement.key].append(measurement)
        early = [
            each for each in by_key.values() if each[1:] and each[0].differs(min(self.measured))
        ]
        return 2 * sum(each[0].differs(each[-1]) for each in early) > len(early)

    def keeps_time(self) -> bool:
        rises = all(a.value < b.value or not a.differs(b) for a, b in pairwise(self.measured))
        return (rises and self.falls) or any(self.timetable(clock) for clock in CLOCKS)

    def contradicts_every_clock(self) -> bool:
        return all(self.timetable(clock, agreeing=0) is None for clock in CLOCKS)

    def timetable(self, clock: Clock, agreeing: int = 3) -> dict[int, float] | None:
        """The value at each time, if the measurements show that it depends on that clock alone."""
        table: dict[int, Measurement] = {}
        agreements, floor = 0, min(self.measured) if self.falls else None
        for measurement in sorted(self.measured, key=lambda each: each.margin):
            sharpest = table.setdefault(clock(measurement.episode, measurement.visit), measurement)
            if measurement.differs(sharpest):
                return None
            agreements += sharpest is not measurement and (not floor or measurement.differs(floor))
        if agreements < agreeing:
            return None
        return {time: each.value for time, each in table.items()}
