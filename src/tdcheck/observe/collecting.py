"""Returns may be collected in a list for each entry, and averaged only when all are played."""

from __future__ import annotations

from collections import defaultdict
from itertools import pairwise
from typing import Any

from tdcheck.observe.graph import Container, Key
from tdcheck.observe.memory import NUMBERS, Memory

_TRIALS = 30  # of a line's first items


class Collections:
    """Keeps a table of sums in the place of such lists."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._sums: defaultdict[Container, defaultdict[Key, float]] = defaultdict(_zeros)
        self._tried: defaultdict[int, list[Key]] = defaultdict(list)
        self._stores = 0  # that the program had made after the latest item
        self.given_up: set[int] = set()  # lines that fill rows, or whose lists are used at once

    def admit(self, site: int, holder: Any, item: Any, stores: int) -> tuple[Any, Key] | None:
        """The table and the entry to add the item to."""
        if site in self.given_up or type(holder) is not list or type(item) not in NUMBERS:
            return None
        container, key = self._memory.address(holder)
        if len(tried := self._tried[site]) < _TRIALS:
            is_filling = sum(a == b for a, b in pairwise(tried)) > 0.4 * _TRIALS
            if not key or is_filling or (tried and stores > self._stores):
                self.given_up.add(site)
                return None
            tried.append(key)
        self._stores = stores + 1
        return self._sums[container], key


def _zeros() -> defaultdict[Key, float]:
    return defaultdict(float)
