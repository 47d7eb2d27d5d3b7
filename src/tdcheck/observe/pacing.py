"""Cuts a run short: leaves long loops once their learners have shown enough, or time is up."""

from __future__ import annotations

import contextlib
import itertools
import operator
import signal
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Any

_SHORT = 8  # a loop over no more than this may choose between learners, so it is never left
_FEWEST_TURNS = 20
_TURNS_A_CHECK = 32
_OVERTIME = 0.25  # seconds between looks at the clock, once the time may be up
_BRIEF = 3  # sweeps in a row
_IDLE_SECONDS = 0.4  # without any learning, after some was seen
_QUIET_SECONDS = 0.8  # without even a look at a table
_LONGEST_PAUSE = 0.1  # of one import or library call, no more than this counts as quiet


class Enough(BaseException):
    """Ends the run."""


@contextlib.contextmanager
def _alarm(seconds: float, ring: Callable[..., None]) -> Iterator[None]:
    """After so much CPU time, and then now and again."""
    if not hasattr(signal, "setitimer"):
        yield
        return
    signal.signal(signal.SIGVTALRM, ring)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds, _OVERTIME)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


@contextlib.contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Leaves its block after so much CPU time."""

    def stop(*unused: object) -> None:
        raise Enough

    try:
        with contextlib.suppress(Enough), _alarm(seconds, stop):
            yield
    except SystemError as error:  # as compiled code reports an exception that it did not expect
        if not isinstance(error.__cause__, Enough):
            raise


class Pace:
    def __init__(self, seconds: float, reads: Sized) -> None:
        """`reads` grows whenever the program looks at an entry of any table."""
        self.first_hurry = 0  # the turn at which a loop was first left early
        self.is_spent = self.is_idle = self.is_quiet = self._is_over = False
        self.idle_seconds = _IDLE_SECONDS
        self.is_done: Callable[[], bool] = lambda: False
        self._turn, self._due = 1, _TURNS_A_CHECK
        self._hurry = self._hunger = 0  # the turns of the latest unwanted and wanted writes
        self._lap = self._lapping = (
            0  # the turns of the latest sweep, and of the loop that repeats it
        )
        self._seconds = seconds
        self._began = self._fed = self._now = time.process_time()
        self._latest_start = self._began + seconds
        self._checked = self._built = self._stirred = 0
        self._reads, self._read, self._quiet = reads, 0, 0.0

    @property
    def is_brief(self) -> bool:
        """Whether its loops, all told, have made too few turns for anything to be learned."""
        return self._turn < _FEWEST_TURNS

    def backstop(self) -> contextlib.AbstractContextManager[None]:
        """For slow turns, and for time spent outside loops, as in a comprehension."""

        def stop(*unused: object) -> None:
            self._due = 0
            if time.process_time() > self._latest_start + self._seconds + 1:
                self.is_spent = True
                raise Enough

        return _alarm(self._seconds, stop)

    def wanted(self) -> None:
        self._turn += 1
        self._hunger = self._turn

    def unwanted(self) -> None:
        self._turn += 1
        self._hurry = self._turn
        if self.is_done():
            raise Enough
        if self._turn > self._due:  # a recursion has no loop to leave
            self._check_time()

    def building(self) -> None:
        """A large table may take longer to fill in than its learner needs to show itself."""
        self._built = self._turn

    def stir(self) -> None:
        """The program did something that a learner does, if not yet anything that is wanted."""
        self._stirred = self._turn

    def end(self) -> None:
        """At the next turn of any loop."""
        self._due, self._is_over = 0, True

    def lap(self) -> None:
        """A planner that is to be brief begins another sweep."""
        self._lap = self._turn

    def _check_time(self) -> None:
        if self._is_over:
            raise Enough
        now = time.process_time()
        if self._built > self._checked and not self._hunger:
            self._began = min(now, self._latest_start)
        self._check_quiet(now)
        if self.is_quiet or now - self._began > self._seconds:
            self.is_spent = True
            raise Enough
        if self._hunger > self._checked or not self._hunger:
            self._fed = now
        elif self._hurry and now - self._fed > self.idle_seconds:
            self.is_idle = True
            raise Enough
        self._checked, self._due = self._turn, self._turn + _TURNS_A_CHECK

    def _check_quiet(self, now: float) -> None:
        is_busy = max(self._stirred, self._built, self._hunger) > self._checked
        is_busy |= len(self._reads) > self._read
        self._quiet = 0.0 if is_busy else self._quiet + min(now - self._now, _LONGEST_PAUSE)
        self._now, self._read = now, len(self._reads)
        self.is_quiet = self._quiet > _QUIET_SECONDS

    def loop(self, iterable: Iterable[Any] | None = None) -> Iterator[Any]:
        """With no iterable, the turns of a `while` loop."""
        items = itertools.repeat(None) if iterable is None else iterable
        laps = 0
        for turns, item in enumerate(items):
            self._turn += 1
            began = self._turn
            if began > self._due:
                self._check_time()
            yield item
            laps = laps + 1 if self._lap >= began > self._lapping else 0
            if laps > 1:
                self._turn += 1
                self._lapping = self._turn - 1
            if laps == _BRIEF:
                self.first_hurry = self.first_hurry or self._turn
                return
            # Only a turn that held unwanted writes, and no others, is the last.
            if self._hurry > began > self._hunger and (
                iterable is None or _is_long(iterable, turns)
            ):
                self.first_hurry = self.first_hurry or self._turn
                return


def _is_long(iterable: Any, turns: int) -> bool:
    return max(turns, operator.length_hint(iterable)) > _SHORT
