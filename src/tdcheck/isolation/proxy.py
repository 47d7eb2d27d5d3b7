"""The parent's side: subjects whose code lives in a child process."""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tdcheck.isolation import messages as m
from tdcheck.isolation.launch import Launcher, launch
from tdcheck.isolation.limits import Limits, Stopped, Watchdog
from tdcheck.isolation.scratch import mirror, temporary_folder
from tdcheck.model.probe import Probe
from tdcheck.model.run import Crash, Profile, Run, Subject, Undrivable

# The kernel's refusal is our doing, and no evidence against the code. Adapters already take
# an OSError that way, but not this.
_DENIED = "RuntimeError: can't start new thread"


class LoadFailure(Exception):
    """The code could not be loaded. `own_fault` says whether that is evidence against it."""

    def __init__(self, message: str, file: str = "", line: int = 0, own_fault: bool = False):
        super().__init__(message)
        self.message, self.file, self.line, self.own_fault = message, file, line, own_fault


@contextlib.contextmanager
def open_subjects(
    location: str,
    name: str | None = None,
    *,
    overrides: Any = None,
    search: Iterable[str | Path] = (),
    limits: Limits | None = None,
    launcher: Launcher = launch,
) -> Iterator[list[Subject]]:
    """The learners in a file, folder or module, each run in a child process.

    Raises `LookupError` if `name` is absent, and `LoadFailure`. File names come back absolute.
    """
    folders = [os.path.abspath(folder) for folder in search]
    if os.path.exists(location):
        location = os.path.abspath(location)
        home = Path(location) if os.path.isdir(location) else Path(location).parent
    else:
        home = Path.cwd()
        folders.append(str(home))  # a module's name is looked up from here
    opening = m.Open(os.fsencode(location), name, overrides, [*map(os.fsencode, folders)])
    host = _Host(opening, home, limits or Limits(), launcher)
    try:
        try:
            names = host.start()
        except Stopped as stop:
            raise LoadFailure(
                f"the code did not finish loading: {stop.message}", location
            ) from None
        yield [_Proxy(host, index, found) for index, found in enumerate(names)]
    finally:
        host.stop()


class _Host:
    """One child at a time, with its folder and its watchdog."""

    def __init__(self, opening: m.Open, home: Path, limits: Limits, launcher: Launcher) -> None:
        self.location = os.fsdecode(opening.location)
        self._opening, self._home, self._limits, self._launcher = opening, home, limits, launcher
        self._cleanup = contextlib.ExitStack()
        self._exit_code = 0
        self.names: list[str] = []  # empty while there is no child

    def start(self) -> list[str]:
        scratch = self._cleanup.enter_context(temporary_folder())
        mirror(self._home, scratch)
        self._child = self._launcher(scratch, self._limits)
        self._cleanup.callback(self._bury)
        self._watchdog = Watchdog(self._child.pid, self._child.kill, scratch, self._limits)
        self._watchdog.start()
        self._cleanup.callback(self._watchdog.dismiss)
        reply = self.ask(self._opening, m.Opened | m.Absent | m.Unloadable)
        if isinstance(reply, m.Opened):
            self.names = reply.names
            return self.names
        self.stop()
        if isinstance(reply, m.Absent):
            raise LookupError(reply.message)
        if isinstance(reply, m.Refused):
            raise LoadFailure(reply.cause, self.location)
        raise LoadFailure(reply.message, reply.file, reply.line, reply.own_fault)

    def stop(self) -> None:
        self.names = []
        self._cleanup.close()

    def _bury(self) -> None:
        self._child.kill()
        self._exit_code = self._child.wait()
        for stream in (self._child.requests, self._child.replies):
            with contextlib.suppress(OSError):
                stream.close()

    def ask(self, request: m.Request, expected: Any) -> Any:
        """A reply of the expected type, or `Refused`. Raises `Stopped`."""
        watchdog, last_words = self._watchdog, ""
        watchdog.request += 1
        watchdog.waiting = True
        try:
            m.send(self._child.requests, request)
            kind = expected | m.Refused | m.Leaving
            reply = m.receive(self._child.replies, kind, self._limits.reply)
            if not isinstance(reply, m.Leaving):
                return reply
            last_words = reply.message
        except ValueError as error:
            last_words = f"{error} to tdcheck"
        except (EOFError, OSError):
            pass
        finally:
            watchdog.waiting = False
        self.stop()
        raise watchdog.breach or Stopped("crashed", last_words or _death(self._exit_code))


def _death(code: int) -> str:
    if code < 0:
        return f"a signal ({signal.strsignal(-code)})"
    return f"an exit from its process (exit code {code})"


class _Proxy:
    def __init__(self, host: _Host, index: int, name: str) -> None:
        self.name = name
        self._host, self._index = host, index
        self._profile: Profile | None = None
        # Once it has taken a child down, every run says so: a hang is waited for only once.
        self._fate: Run | None = None

    def profile(self) -> Profile:
        if self._profile is None:
            reply = self._ask(m.Describe(self._index), m.Described)
            if isinstance(reply, m.Refused):
                raise Undrivable(reply.cause, reply.remedy)
            bare = Profile(name=self.name, file=self._host.location)
            self._profile = reply.profile if reply else bare
        return self._profile

    def run(self, probe: Probe) -> Run:
        reply: Any = self._fate or self._ask(m.Play(self._index, probe), m.Played)
        if self._fate:
            return self._fate
        if isinstance(reply, m.Refused):
            return Run(ending="undriven", crash=Crash(reply.cause))
        run: Run = reply.run
        if run.ending == "crashed" and run.crash and run.crash.message.startswith(_DENIED):
            message = f"it tried something that tdcheck does not allow ({run.crash.message})"
            return replace(run, ending="undriven", crash=replace(run.crash, message=message))
        return run

    def _ask(self, request: m.Request, expected: Any) -> Any:
        host = self._host
        try:
            names = host.names or host.start()
        except (Stopped, LoadFailure, LookupError) as error:
            return m.Refused(f"the code did not load a second time: {error}")
        if names[self._index : self._index + 1] != [self.name]:
            return m.Refused("the code defined other names when it was loaded a second time")
        try:
            return host.ask(request, expected)
        except Stopped as stop:
            file, line = (self._profile.file, self._profile.line) if self._profile else ("", 0)
            self._fate = Run(ending=stop.ending, crash=Crash(stop.message, file, line))
            return None
