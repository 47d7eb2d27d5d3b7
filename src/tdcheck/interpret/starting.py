"""Tries the ways to start a file in turn, until one shows a learner or its budget is spent."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

from msgspec.structs import replace

from tdcheck.model.own_run import Errand, OwnRun

_MOST_SLOW_RUNS = 2
_MOST_RUNS = 14


class Attempt(Protocol):
    """A run, and what was made of it."""

    @property
    def errand(self) -> Errand: ...

    @property
    def run(self) -> OwnRun: ...

    @property
    def size(self) -> int:
        """How many of its learners' updates were seen."""
        ...

    @property
    def is_decided(self) -> bool: ...

    @property
    def is_puzzling(self) -> bool: ...


A = TypeVar("A", bound=Attempt)


class Starter(Generic[A]):
    """Makes all the runs of one file, and so holds its budget."""

    def __init__(self, attempt: Callable[[Errand], A]) -> None:
        self._attempt = attempt
        self._runs = self._slow_runs = 0

    @property
    def is_spent(self) -> bool:
        return self._slow_runs >= _MOST_SLOW_RUNS or self._runs >= _MOST_RUNS

    def attempt(self, errand: Errand) -> A:
        attempt = self._attempt(errand)
        self._runs += 1
        self._slow_runs += attempt.run.out_of_time_at is not None
        return attempt

    def best(self, errand: Errand, pursue: Callable[[A], A]) -> A:
        """`pursue` may run a start again, for what it did not show."""
        first = self.attempt(errand)
        best = pursue(self._reread(first))
        for entry in first.run.further:
            # Another start would show the same code on much the same world.
            if best.is_decided or best.is_puzzling or best.size >= errand.writes or self.is_spent:
                break
            other = pursue(self._reread(self.attempt(replace(errand, entry=entry, adopts=False))))
            is_more_telling = other.run.mishap and not (best.run.mishap or entry.call)
            if other.is_decided or (not best.size and (other.size or is_more_telling)):
                best = other
        return best

    def _reread(self, attempt: A) -> A:
        """Try the other things that its author may have had, where the run gives a sign of them."""
        if attempt.run.may_be_python_2 and not attempt.is_decided:
            attempt = self.attempt(replace(attempt.errand, python_2=True))
        if attempt.run.was_answered and not attempt.is_decided:
            attempt = max(attempt, self.attempt(replace(attempt.errand, choice=1)), key=_progress)
        if attempt.run.mishap and attempt.run.made_gym_env and not attempt.is_decided:
            old = self.attempt(replace(attempt.errand, old_gym=True))
            attempt = max(attempt, old, key=_progress)
        if (mishap := attempt.run.mishap) and attempt.run.read_integers and mishap.within:
            attempt = self.attempt(replace(attempt.errand, keeps_integers=True))
        return attempt


def _progress(attempt: Attempt) -> tuple[int, bool, bool]:
    mishap = attempt.run.mishap
    return attempt.size, not mishap, bool(mishap and mishap.is_own)
