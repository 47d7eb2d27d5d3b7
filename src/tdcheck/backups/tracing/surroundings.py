"""What the program compared and was told. Each learner asks for what came after its last backup."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from itertools import count, groupby, takewhile
from operator import itemgetter
from typing import Any

import numpy as np

from tdcheck.backups.tracing.expressions import EXPONENTIAL, Expression, Holding
from tdcheck.backups.tracing.homes import WIDEST_ROW, Entries
from tdcheck.observe.loops import Loops

_Log = deque[tuple[int, Any]]


class Surroundings:
    def __init__(self, loops: Loops) -> None:
        self._loops, self._clock = loops, count()
        self._choices: _Log = deque(maxlen=6)
        self._compared: _Log = deque(maxlen=2 * WIDEST_ROW)
        self._heard: _Log = deque(maxlen=32)

    def now(self) -> int:
        return next(self._clock)

    def laps(self) -> dict[int, int]:
        running = (lap for lap in self._loops.latest.values() if not lap.ended)
        return {lap.site: lap.began for lap in running if lap.can_end_early}

    def choose(self, candidates: Any) -> None:
        if isinstance(candidates, Expression) and EXPONENTIAL not in candidates.sources:
            if np.size(candidates.value) > 1:
                self._choices.append((self.now(), candidates))
            else:
                self._compared.append((self.now(), (self._loops.innermost, candidates)))

    def hear(self, number: Any, *, is_returned: bool = False) -> None:
        """It `is_returned` by the user's own code, or else by a library."""
        self._heard.append((self.now(), (number, is_returned)))

    def heard(self, since: int) -> list[tuple[Any, bool]]:
        return _after(self._heard, since)

    def choices(self, weights: Holding, since: int) -> Iterator[Expression]:
        """The arrays whose best was looked for, the last first; then what each loop compared."""
        yield from (each for each in _after(self._choices, since) if weights in each.sources)
        own = (each for each in _after(self._compared, since) if weights in each[1].sources)
        for _, compared in groupby(own, itemgetter(0)):
            nodes = [node for _, node in compared][::-1]
            # A loop that looks for the best may read an entry twice.
            if len(rivals := [*{_identity(n, weights): n for n in nodes}.values()]) > 1:
                yield Expression("stack", np.array([_single(each) for each in rivals]), rivals)

    def choice(self, weights: Holding, since: int) -> tuple[float, ...]:
        rows = (np.ravel(each.value) for each in self.choices(weights, since))
        return next((tuple(row.tolist()) for row in rows if len(row) <= WIDEST_ROW), ())


def _after(log: _Log, since: int) -> list[Any]:
    return [item for _, item in takewhile(lambda each: each[0] > since, reversed(log))]


def _single(node: Expression) -> float:
    return float(node.value.item() if isinstance(node.value, np.ndarray) else node.value)


def _identity(node: Expression, weights: Holding) -> int:
    is_entry = isinstance(node, Entries) and node.holding is weights
    return int(np.ravel(node.cells())[0]) if is_entry else -id(node)  # type: ignore[attr-defined]
