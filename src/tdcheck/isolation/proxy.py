"""The parent's side: subjects whose code lives in a child process."""

from __future__ import annotations

import contextlib
import copy
import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tdcheck.isolation import messages as m
from tdcheck.isolation.host import Host
from tdcheck.isolation.launch import Launcher
from tdcheck.isolation.limits import ChildLost, Limits, cpu_seconds
from tdcheck.model.probe import Probe
from tdcheck.model.run import Contract, Crash, Profile, Run, Subject, Undrivable
from tdcheck.targets.protocol import Answer, Function, Invocation, Signature
from tdcheck.targets.remote import RemoteFunction

# A refusal is our doing, and no evidence against the code. Adapters already take an OSError that
# way, but compiled libraries put it in exceptions of their own.
REFUSAL = re.compile(
    "Permission denied|Operation not permitted|UnsetVariable|can't start new thread"
    "|unable to open database file|readonly database"
)
_TOO_SLOW = "it is too slow to be driven"


class LoadFailure(Exception):
    """The code could not be loaded. `own_fault` says whether that is evidence against it."""

    def __init__(self, message: str, file: str = "", line: int = 0, own_fault: bool = False):
        super().__init__(message)
        self.message, self.file, self.line, self.own_fault = message, file, line, own_fault


class BadBinding(LookupError, ValueError):
    """The overrides name something that the code does not have."""


@contextlib.contextmanager
def open_subjects(
    location: str,
    name: str | None = None,
    *,
    overrides: Any = None,
    search: Iterable[str | Path] = (),
    contract: Contract | None = None,
    limits: Limits | None = None,
    launcher: Launcher | None = None,
    functions: list[Function] | None = None,
) -> Iterator[list[Subject]]:
    """The learners in a file, or in a folder taken as one program, run in a child process.

    If `functions` is a list, it is filled with those that compute returns, advantages or targets.
    Raises `LookupError` if `name` is absent, and `LoadFailure`. File names come back absolute.
    """
    location = os.path.abspath(location)
    folders = [os.fsencode(os.path.abspath(folder)) for folder in search]
    opening = m.Open(
        os.fsencode(location), name, overrides, folders, contract, functions is not None
    )
    with contextlib.closing(Host(Path(location), limits, launcher)) as host:
        program = _Program(host, opening)
        try:
            names = program.names()
        except ChildLost as stop:
            raise LoadFailure(
                f"the code did not finish loading: {stop.message}", location
            ) from None
        if functions is not None:
            for index, signature in enumerate(program.signatures):
                functions.append(RemoteFunction(signature, partial(program.compute, index)))
        yield [_Proxy(program, index, found) for index, found in enumerate(names)]


def impatient(subject: Subject, *, in_all: float, each: float | None = None) -> Subject:
    """The same learner, given up as undrivable past so much CPU time, in all or for each answer."""
    assert isinstance(subject, _Proxy)
    hurried = copy.copy(subject)
    hurried.patience, hurried.deadline = each, cpu_seconds() + in_all
    return hurried


class _Program:
    """The code in a child. When that child is lost, it is loaded into another."""

    def __init__(self, host: Host, opening: m.Open) -> None:
        self.host, self._opening = host, opening
        self.location = os.fsdecode(opening.location)
        self._names: list[str] = []
        self.signatures: list[Signature] = []
        self._under_way: m.Play | None = None
        self._early: dict[m.Play, Any] = {}  # replies that nothing has asked for yet

    def begin(self, play: m.Play) -> None:
        if self.host.is_alive and not self._under_way and play not in self._early:
            self._under_way = play
            self.host.tell(play)

    def begun(self, request: m.Request, cpu: float | None) -> Any:
        """The reply, if that request was begun early. A child lost over another is replaced."""
        if play := self._under_way:
            self._under_way = None
            try:
                self._early[play] = self.host.ask(None, m.Played, cpu)
            except ChildLost:
                if play == request:
                    raise
        return self._early.pop(request, None) if isinstance(request, m.Play) else None

    def names(self) -> list[str]:
        if self.host.is_alive:
            return self._names
        self.host.start("tdcheck.drive")
        reply = self.host.ask(self._opening, m.Opened | m.Absent | m.Unloadable)
        if isinstance(reply, m.Opened):
            self._names, self.signatures = reply.names, reply.signatures
            return self._names
        self.host.close()
        if isinstance(reply, m.Absent):
            raise (BadBinding if reply.is_binding else LookupError)(reply.message)
        if isinstance(reply, m.Refused):
            raise LoadFailure(reply.cause, self.location)
        raise LoadFailure(reply.message, reply.file, reply.line, reply.own_fault)

    def compute(self, index: int, calls: list[Invocation]) -> list[Answer]:
        try:
            self.begun(m.Compute(index, calls), None)
            self.names()
        except (LoadFailure, LookupError) as error:
            return [Answer(error=f"the code did not load a second time: {error}")]
        reply = self.host.ask(m.Compute(index, calls), m.Computed)
        return reply.answers if isinstance(reply, m.Computed) else [Answer(error=reply.cause)]


class _Proxy:
    def __init__(self, program: _Program, index: int, name: str) -> None:
        self.name = name
        self.patience: float | None = None
        self.deadline = math.inf
        self._program, self._index = program, index
        self._profile: Profile | None = None
        # Once it has taken a child down, every run says so: a hang is waited for only once.
        self._fate: Run | None = None
        self._next: dict[Probe, Probe] = {}

    def foresee(self, probes: Sequence[Probe]) -> None:
        """They will probably be run in turn, so the child plays each while we read the last."""
        self._next = dict(pairwise(probes))

    def profile(self) -> Profile:
        if self._profile is None:
            reply = self._ask(m.Describe(self._index), m.Described)
            if isinstance(reply, m.Refused):
                raise Undrivable(reply.cause, reply.remedy, reply.file, reply.line)
            bare = Profile(name=self.name, file=self._program.location)
            self._profile = reply.profile if reply else bare
        return self._profile

    def run(self, probe: Probe) -> Run:
        if cpu_seconds() > self.deadline:
            self._fate = self._fate or Run(ending="undriven", crash=Crash(_TOO_SLOW))
        reply: Any = self._fate or self._ask(m.Play(self._index, probe), m.Played)
        if self._fate:
            return self._fate
        if following := self._next.pop(probe, None):
            self._program.begin(m.Play(self._index, following))
        if isinstance(reply, m.Refused):
            return Run(ending="undriven", crash=Crash(reply.cause))
        run: Run = reply.run
        if run.ending == "crashed" and run.crash and REFUSAL.search(run.crash.message):
            message = f"it tried something that tdcheck does not allow ({run.crash.message})"
            return replace(run, ending="undriven", crash=replace(run.crash, message=message))
        return run

    def _ask(self, request: m.Request, expected: Any) -> Any:
        program = self._program
        try:
            reply = program.begun(request, self.patience) or self._refusal()
            return reply or program.host.ask(request, expected, self.patience)
        except ChildLost as stop:
            if self.patience and stop.ending == "hung":
                self._fate = Run(ending="undriven", crash=Crash(_TOO_SLOW))
                return m.Refused(_TOO_SLOW)
            file, line = (self._profile.file, self._profile.line) if self._profile else ("", 0)
            self._fate = Run(ending=stop.ending, crash=Crash(stop.message, file, line))
            return None

    def _refusal(self) -> m.Refused | None:
        """None if the child is there, or could be replaced."""
        try:
            names = self._program.names()
        except (ChildLost, LoadFailure, LookupError) as error:
            return m.Refused(f"the code did not load a second time: {error}")
        if names[self._index : self._index + 1] != [self.name]:
            return m.Refused("the code defined other names when it was loaded a second time")
        return None
