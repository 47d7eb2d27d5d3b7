"""Schedules of α and ε: measured update by update, and held to what a schedule may do."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

SAME = 1e-4  # relative difference below which two measurements are one value


class Measurement(NamedTuple):
    value: float
    order: int  # how many updates came before
    key: Hashable
    episode: int
    visit: int


Clock = Callable[[int, int], int]
CLOCKS: tuple[Clock, ...] = (lambda episode, visit: episode, lambda episode, visit: visit)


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
        return any(not same(m.value, self.measured[0].value) for m in self.measured)

    def starts_at(self, given: float) -> bool:
        """Code may advance its schedule once before first use, and we may miss a few updates."""
        if not self.measured or same(self.measured[0].value, given):
            return True
        first = self.measured[0]
        later = [m.value for m in self.measured if m.value < first.value * (1 - SAME)]
        if not later:
            return False
        # For a schedule per entry, the next lower value may lie anywhere in the run.
        tick = max(later) / first.value
        return bool(first.value / given >= tick ** (2 + first.order) * (1 - SAME))

    def is_schedule(self) -> bool:
        """A different constant for each entry also never rises, but is no schedule."""
        if not self.per_entry:
            return True
        by_key = defaultdict(list)
        for measurement in self.measured:
            by_key[measurement.key].append(measurement.value)
        top = max(self.values, default=0.0)
        early = [v for v in by_key.values() if len(v) > 1 and v[0] > min(self.values) * (1 + SAME)]
        return top > 0 and 2 * sum(not same(v[0], v[-1]) for v in early) > len(early)

    def keeps_time(self) -> bool:
        rises = self.falls and self.values == sorted(self.values)
        return rises or any(self.timetable(clock) for clock in CLOCKS)

    def timetable(self, clock: Clock) -> dict[int, float] | None:
        """The value at each time, if the measurements show that it depends on that clock alone."""
        table: dict[int, float] = {}
        agreements = 0
        floor = min(self.values, default=0.0)
        for measurement in self.measured:
            time = clock(measurement.episode, measurement.visit)
            if time in table and not same(table[time], measurement.value):
                return None
            agreements += time in table and not (self.falls and same(measurement.value, floor))
            table[time] = measurement.value
        return table if agreements >= 3 else None


def same(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=SAME, abs_tol=1e-9)
