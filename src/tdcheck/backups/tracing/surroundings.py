"""What the program compared and was told. Each learner asks for what came after its last backup."""

from __future__ import annotations

from collections import deque
from itertools import count, takewhile
from typing import Any

import numpy as np

from tdcheck.backups.tracing.expressions import EXPONENTIAL, Expression, Holding
from tdcheck.backups.tracing.homes import WIDEST_ROW, Entries

_Log = deque[tuple[int, Any]]


class Surroundings:
    def __init__(self) -> None:
        self._clock = count()
        self._choices: _Log = deque(maxlen=6)
        self._compared: _Log = deque(maxlen=2 * WIDEST_ROW)
        self._heard: _Log = deque(maxlen=32)

    def now(self) -> int:
        return next(self._clock)

    def choose(self, candidates: Any) -> None:
        if isinstance(candidates, Expression) and EXPONENTIAL not in candidates.sources:
            is_row = np.size(candidates.value) > 1
            (self._choices if is_row else self._compared).append((self.now(), candidates))

    def hear(self, number: Any, *, is_returned: bool = False) -> None:
        """It `is_returned` by the user's own code, or else by a library."""
        self._heard.append((self.now(), (number, is_returned)))

    def heard(self, since: int) -> list[tuple[Any, bool]]:
        return _after(self._heard, since)

    def choices(self, since: int) -> list[Expression]:
        """The arrays whose best element was looked for, the last first."""
        return _after(self._choices, since)

    def choice(self, weights: Holding, since: int) -> tuple[float, ...]:
        for choice in self.choices(since):
            if weights in choice.sources and np.size(choice.value) <= WIDEST_ROW:
                return tuple(np.ravel(choice.value).tolist())
        return tuple(float(np.sum(each.value)) for each in self.rivals(weights, since))

    def rivals(self, weights: Holding, since: int) -> list[Expression]:
        """The numbers compared one by one. A loop that looks for the best may read one twice."""
        own = {
            int(np.sum(each.cells())) if _is_entry(each, weights) else -id(each): each
            for each in reversed(_after(self._compared, since))
            if weights in each.sources
        }
        return list(own.values())


def _after(log: _Log, since: int) -> list[Any]:
    return [item for _, item in takewhile(lambda each: each[0] > since, reversed(log))]


def _is_entry(node: Expression, weights: Holding) -> bool:
    return isinstance(node, Entries) and node.holding is weights
