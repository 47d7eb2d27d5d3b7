"""A student's learner, as the grader holds it."""

from __future__ import annotations

import time

import msgspec
from msgspec.structs import replace

from tdcheck.model.probe import Probe
from tdcheck.model.run import Profile, Run, Subject

_REMEMBERED = 3


class OutOfTime(BaseException):
    """Passes through the judge."""


class Candidate:
    """A subject that cannot keep the grader for ever by staying just inside every limit."""

    def __init__(self, subject: Subject, deadline: float) -> None:
        self.name = subject.name
        self._subject, self._deadline = subject, deadline
        self._first: list[tuple[Probe, Run]] = []

    def _in_time(self) -> Subject:
        if time.monotonic() > self._deadline:
            raise OutOfTime
        return self._subject

    def profile(self) -> Profile:
        return self._in_time().profile()

    def run(self, probe: Probe) -> Run:
        run = self._in_time().run(probe)
        if len(self._first) < _REMEMBERED and run.crash is None:
            self._first.append((probe, run))
        return run

    def ignores_rewards(self) -> bool:
        """Whether its first runs give the very same tables when only the rewards are changed."""
        return bool(self._first) and all(
            _tables(self._in_time().run(_with_other_rewards(probe))) == _tables(run)
            for probe, run in self._first
        )


def _tables(run: Run) -> bytes:
    return msgspec.msgpack.encode((run.watched, run.returned))  # as bytes, NaN equals NaN


def _with_other_rewards(probe: Probe) -> Probe:
    low, high = probe.rewards
    model = probe.model and tuple(
        tuple(tuple((p, to, reward + 3, end) for p, to, reward, end in row) for row in state)
        for state in probe.model
    )
    return replace(probe, rewards=(low + 3, high + 3), model=model)
