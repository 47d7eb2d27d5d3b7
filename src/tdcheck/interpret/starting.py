"""Tries the ways to start a file in turn, until one shows a learner or its budget is spent."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from msgspec.structs import replace

from tdcheck.model.own_run import Errand, OwnRun
from tdcheck.observe import entries

_SHORTEST_RUN = 1.2  # seconds
_MOST_RUNS = 20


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
        self._runs = 0
        self._stalls: list[tuple[str, str]] = []  # where runs were when their time ran out
        self.seconds_left = 0.0
        self._obstacles: set[str] = set()  # that no other version, answer or steering got past

    @property
    def is_spent(self) -> bool:
        is_stuck = len(self._stalls) > len(set(self._stalls))
        is_late = self.seconds_left <= 0 and self._runs > 1  # a slow start may yet be steered
        return is_stuck or is_late or self._runs >= _MOST_RUNS

    def attempt(self, errand: Errand, *, in_full: bool = False) -> A:
        seconds = min(errand.seconds, max(self.seconds_left, _SHORTEST_RUN))
        attempt = self._attempt(errand if in_full else replace(errand, seconds=seconds))
        self._runs += 1
        self.seconds_left -= attempt.run.seconds
        if place := attempt.run.out_of_time_at:
            self._stalls.append((place.file, place.function))
        return attempt

    def best(self, errand: Errand, pursue: Callable[[A], A]) -> A | None:
        """None if nothing starts it. `pursue` may run a start again, for what it did not show."""
        best: A | None = None
        self.seconds_left = errand.allowance
        for entry in entries.starts(Path(errand.subject)):
            if entry in errand.avoided or errand.only not in ("", Path(entry.file).name):
                continue
            if entry.call and best and (crash := best.run.mishap) and crash.is_own and crash.within:
                break
            if entry.is_made_up and not errand.may_contrive:
                break
            start = replace(errand, entry=entry, adopts=errand.adopts and entry == errand.entry)
            other = pursue(self._reread(self.attempt(start)))
            if best is None:
                best = other
            is_more_telling = _is_telling(other.run) and not (_is_telling(best.run) or entry.call)
            if other.is_decided or (not best.size and (other.size or is_more_telling)):
                best = other
            # Another start would show the same code on much the same world.
            is_seen = best.size >= errand.writes or _has_trained(other)
            if best.is_decided or best.is_puzzling or is_seen or self.is_spent:
                break
        return best

    def _reread(self, attempt: A) -> A:
        if (obstacle := _obstacle(attempt)) in self._obstacles:
            return attempt
        attempt = self._past_obstacles(attempt)
        if obstacle and obstacle == _obstacle(attempt) and not attempt.size:
            self._obstacles.add(obstacle)
        return attempt

    def _past_obstacles(self, attempt: A) -> A:
        attempt = self._abridged(self._as_its_author_had_it(attempt))
        if (
            attempt.run.may_be_steered
            and attempt.errand.may_contrive
            and not (attempt.size or self.is_spent or _has_trained(attempt))
        ):
            hurries = attempt.run.out_of_time_at is not None
            steered = self.attempt(replace(attempt.errand, steers=True, hurries=hurries))
            steered = self._abridged(self._as_its_author_had_it(steered))
            return steered if steered.size else attempt
        return attempt

    def _abridged(self, attempt: A) -> A:
        # A slow loop of another file, before this one's learner was seen, is left by steering.
        slow = attempt.run.slow_loop
        is_worth_abridging = slow and (attempt.run.tracks or slow.file == attempt.errand.subject)
        if is_worth_abridging and not (attempt.is_decided or attempt.is_puzzling):
            abridged = self.attempt(replace(attempt.errand, abridged=slow), in_full=True)
            if abridged.is_decided or (abridged.size and not attempt.size):
                return abridged
        return attempt

    def _as_its_author_had_it(self, attempt: A) -> A:
        """Try other versions and answers, where the run gives a sign that they may matter."""
        if attempt.run.may_be_python_2 and not (attempt.is_decided or attempt.errand.python_2):
            old = self.attempt(replace(attempt.errand, python_2=True))
            mishaps = [each.run.mishap for each in (attempt, old)]
            is_alike = len({m and (m.message, *m.frames) for m in mishaps}) == 1
            is_broken = is_alike and mishaps[0] and mishaps[0].is_own
            attempt = attempt if is_broken or (attempt.size and not old.size) else old
        if attempt.run.was_answered and not (attempt.is_decided or attempt.run.out_of_time_at):
            attempt = self._further(attempt, choice=1)
        if attempt.run.may_be_old_gym and not attempt.is_decided:
            attempt = self._further(attempt, old_gym=True)
        if attempt.run.value_attributes and not (attempt.size or self.is_spent):
            other = self.attempt(replace(attempt.errand, attributes=attempt.run.value_attributes))
            attempt = other if other.size else attempt
        if (mishap := attempt.run.mishap) and attempt.run.read_integers and mishap.within:
            attempt = self.attempt(replace(attempt.errand, keeps_integers=True))
        return attempt

    def _further(self, attempt: A, **change: object) -> A:
        errand = replace(attempt.errand, **change)
        if errand == attempt.errand or self.is_spent:
            return attempt
        return max(attempt, self.attempt(errand), key=_progress)


def _is_telling(run: OwnRun) -> bool:
    """Whether it can say why no learner was seen."""
    return bool(run.mishap or run.tracks)


def _obstacle(attempt: Attempt) -> str:
    mishap = attempt.run.mishap
    return f"{mishap.message} {mishap.frames[:1]}" if mishap else ""


def _has_trained(attempt: Attempt) -> bool:
    """For all its time, whether or not its updates could be read."""
    is_busy = any(len(track.writes) >= attempt.errand.writes for track in attempt.run.tracks)
    return bool(attempt.run.out_of_time_at and (attempt.size or is_busy))


def _progress(attempt: Attempt) -> tuple[int, bool, bool]:
    mishap = attempt.run.mishap
    return attempt.size, not mishap, bool(mishap and mishap.is_own)
