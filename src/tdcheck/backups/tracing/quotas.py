"""Shares the backups that one line may record among the runs of an experiment."""

from __future__ import annotations

from tdcheck.backups.tracing.bookkeeper import Bookkeeper
from tdcheck.backups.tracing.expressions import Holding
from tdcheck.backups.tracing.surroundings import Surroundings
from tdcheck.drive.guessing.names import setting_role
from tdcheck.drive.guessing.settings import USUAL
from tdcheck.observe.journal import new_log
from tdcheck.observe.loops import Lap

_MOST_HOLDINGS = 4  # an experiment's first setting is often λ = 0, or no planning
_IDLE_SHARE, _IDLE_BACKUPS = 0.1, 30
_MANY_RUNS = 9
_SETTINGS = {*USUAL, "alpha", "gamma", "epsilon", "n"}


class Shelf:
    """The books of one line."""

    def __init__(self, writes: int, around: Surroundings, *, cuts_short: bool) -> None:
        self._writes, self._around, self._cuts_short = writes, around, cuts_short
        self.books: list[Bookkeeper] = []
        self._reruns: set[Bookkeeper] = set()
        self._laps: set[Lap] = set()  # that the last book was opened in
        self._settings: object = None

    def open(self, weights: Holding, lap: Lap) -> Bookkeeper:
        earlier = self.books
        used = sum(_IDLE_SHARE if b.is_idle or b in self._reruns else 1 for b in earlier[:100])
        is_first = all(book.is_idle for book in earlier[:100]) or not self._cuts_short
        quota = (1 + is_first) * self._writes * (used < _MOST_HOLDINGS)
        if is_rerun := bool(quota) and self._cuts_short and self._is_rerun(lap):
            # The second run shows what the first left behind, and the rest show nothing.
            quota = 0 if earlier[-1] in self._reruns else self._writes // 3
        patience = _IDLE_BACKUPS * (1 if earlier else 5) if self._cuts_short else quota
        book = Bookkeeper(weights, quota, self._around, patience)
        book.is_a_repeat = len(earlier) > 1 and earlier[-1].is_idle and earlier[-2].is_idle
        earlier.append(book)
        self._reruns.update([book] * is_rerun)
        return book

    def _is_rerun(self, lap: Lap) -> bool:
        """Whether a long loop has come round to the settings of a run that showed enough."""
        log, laps = new_log(0), list(lap.outwards())
        settings = log.callers, {name: v for name, v in log.held.items() if _is_setting(name)}
        shared = next((each for each in laps if each in self._laps), None)
        is_alike = settings == self._settings
        self._laps, self._settings = set(laps), settings
        if not (is_alike and shared and shared.length >= _MANY_RUNS):
            return False
        last = self.books[-1]
        is_ample = last.is_full or len(last.backups) >= self._writes // 3
        return last in self._reruns or (is_ample and not last.is_idle)


def _is_setting(name: str) -> bool:
    return name in _SETTINGS or setting_role(name) in _SETTINGS
