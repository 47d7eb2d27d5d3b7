"""Returns may be collected in a list for each entry, and averaged only when all are played."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from tdcheck.observe.graph import Container, Key
from tdcheck.observe.memory import NUMBERS, Memory

_FEWEST = 30  # in a row, with no store between them


class Collections:
    """Keeps a table of sums in the place of such lists, for a line that makes no use of them."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._sums: defaultdict[Container, defaultdict[Key, float]] = defaultdict(_zeros)
        self._waiting: dict[int, int] = {}  # how many each line has collected
        self._stores = 0  # that the program had made after the latest
        self._busy: set[int] = set()

    def admit(self, site: int, holder: Any, item: Any, stores: int) -> tuple[Any, Key] | None:
        """The table and the entry to add the item to."""
        if type(holder) is not list or type(item) not in NUMBERS or site in self._busy:
            return None
        container, key = self._memory.address(holder)
        count = self._waiting[site] = self._waiting.get(site, 0) + 1
        if not key or (1 < count < _FEWEST and stores > self._stores):
            self._busy.add(site)
            return None
        self._stores = stores + 1
        return self._sums[container], key

    def is_given_up(self, site: int) -> bool:
        return site in self._busy


def _zeros() -> defaultdict[Key, float]:
    return defaultdict(float)
