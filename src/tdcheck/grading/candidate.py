"""A student's learner, as the grader holds it."""

from __future__ import annotations

import contextlib
import time

import msgspec
from msgspec.structs import replace

from tdcheck.grading.terms import Conduct
from tdcheck.model.probe import Probe
from tdcheck.model.run import Profile, Run, Subject, Undrivable
from tdcheck.model.warrant import CALL
from tdcheck.targets.protocol import Answer, Function, Invocation

_REMEMBERED = 3
_ROUNDINGS = range(2, 11)
_LONG_RUN = 1000  # episodes


class OutOfTime(BaseException):
    """Passes through the judge."""


def _mind(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise OutOfTime


class TimedFunction:
    """An estimator, under the same deadline as a learner."""

    def __init__(self, function: Function, deadline: float) -> None:
        self.signature, self._function, self._deadline = function.signature, function, deadline

    def answer(self, calls: list[Invocation]) -> list[Answer]:
        _mind(self._deadline)
        return self._function.answer(calls)


class Candidate:
    """A subject that cannot keep the grader for ever by staying just inside every limit."""

    def __init__(self, subject: Subject, deadline: float) -> None:
        self.name, self.foresee = subject.name, getattr(subject, "foresee", None)
        self._subject, self._deadline = subject, deadline
        self._finished: list[tuple[Probe, Run]] = []
        self._hung: Probe | None = None
        self.first: tuple[Probe, Run] | None = None

    def _in_time(self) -> Subject:
        _mind(self._deadline)
        return self._subject

    def profile(self) -> Profile:
        return self._in_time().profile()

    def run(self, probe: Probe) -> Run:
        run = self._in_time().run(probe)
        self.first = self.first or (probe, run)
        if run.ending == "hung" and not probe.patience:
            self._hung = self._hung or probe
        if len(self._finished) < _REMEMBERED and run.ending == "finished":
            self._finished.append((probe, run))
        return run

    def is_called_by_guess(self) -> bool:
        """It cannot take the model answer's call, as when it needs an argument of its own."""
        with contextlib.suppress(Undrivable):
            return self.profile().reading.warrant(CALL).source != "stated"
        return False

    def conduct(self) -> Conduct | None:
        """As its runs so far have shown it. None until one has finished."""
        if not self._finished:
            return None
        profile, runs = self.profile(), [run for _, run in self._finished]
        return Conduct(
            contract=profile.contract,
            takes=tuple(sorted(profile.sets | profile.guessed)),
            acts=profile.acts or profile.kind != "online",
            axes=max(len(run.returned.shape) - 1 if run.returned else 0 for run in runs),
            has_returned=any(run.returned for run in runs)
            or (profile.trial_returned and runs[0].has_returned),
            policy=any(run.policy is not None for run in runs),
            echoes=_echoes(runs[0]),
        )

    def ignores_rewards(self) -> bool:
        """Whether its first runs give the very same tables when only the rewards are changed."""
        shown = [(probe, run) for probe, run in self._finished if run.watched or run.returned]
        return bool(shown) and all(
            _tables(self._in_time().run(_with_other_rewards(probe))) == _tables(run)
            for probe, run in shown
        )

    def is_only_slow(self, seconds: float) -> bool:
        """Whether the first run that seemed endless does end, given this long."""
        probe = self._hung and replace(self._hung, patience=seconds)
        return bool(probe and self._in_time().run(probe).ending == "finished")

    def finishes_a_long_run(self) -> bool:
        """Progress reports often count on there being hundreds of episodes."""
        if self.first is None or self.profile().kind != "online":
            return False
        probe = replace(self.first[0], episodes=_LONG_RUN, lengths=(3,))
        return self._in_time().run(probe).ending == "finished"


def _echoes(run: Run) -> bool | None:
    """Whether every call of its learning method returned numbers, all of them from its table."""
    if not (run.replies and run.watched):
        return None
    held = {*run.watched.initial.values, *(value for *_, value in run.watched.writes)}
    held |= {round(value, decimals) for value in held for decimals in _ROUNDINGS}
    return all(reply and held.issuperset(reply) for reply in run.replies)


def _tables(run: Run) -> bytes:
    return msgspec.msgpack.encode((run.watched, run.returned))  # as bytes, NaN equals NaN


def _with_other_rewards(probe: Probe) -> Probe:
    low, high = probe.rewards
    model = probe.model and tuple(
        tuple(tuple((p, to, reward + 3, end) for p, to, reward, end in row) for row in state)
        for state in probe.model
    )
    return replace(probe, rewards=(low + 3, high + 3), model=model)
