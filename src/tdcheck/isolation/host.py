"""The parent's hold on one child: its scratch folder, its watchdog and its pipes."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct

from tdcheck.isolation import messages as m
from tdcheck.isolation import reads
from tdcheck.isolation.access import launcher_for
from tdcheck.isolation.launch import Launcher
from tdcheck.isolation.limits import ChildLost, Limits, Watchdog
from tdcheck.isolation.project import folder_of, root_of
from tdcheck.isolation.scratch import temporary_folder

Request = TypeVar("Request", bound=Struct)
Reply = TypeVar("Reply")


class CallFailed(Exception):
    """The function of a confined call raised an exception."""


def run_confined(
    function: Callable[[Request], Reply],
    request: Request,
    reply_type: Any,
    *,
    home: Path,
    limits: Limits | None = None,
    launcher: Launcher | None = None,
) -> Reply:
    """Call a module-level function of tdcheck in a fresh child, which works in a copy of `home`.

    `home` is the file under test, or a folder. Raises `ChildLost` if the child hangs or dies, and
    `CallFailed`. The reply has the right type, but the code under test may have forged it.
    """
    call = m.Call(_name(function), _name(type(request)), m.encode(request))
    with contextlib.closing(Host(home, limits, launcher)) as host:
        host.start(function.__module__)
        answer = host.ask(call, m.Returned)
    if isinstance(answer, m.Refused):
        raise CallFailed(answer.cause)
    try:
        reply: Reply = m.decode(answer.value, reply_type)
    except ValueError as error:
        raise ChildLost("crashed", f"{error} to tdcheck") from error
    return reply


def _name(definition: Any) -> str:
    return f"{definition.__module__}:{definition.__qualname__}"


class Host:
    """One child at a time, for the code in a file or folder."""

    def __init__(self, code: Path, limits: Limits | None, launcher: Launcher | None) -> None:
        self._code = code.absolute()
        self._limits, self._launcher = limits or Limits(), launcher or launcher_for(code)
        self._cleanup = contextlib.ExitStack()
        self._exit_code = 0
        self.is_alive = False

    def start(self, module: str) -> None:
        scratch = self._cleanup.enter_context(temporary_folder())
        if reads.is_collecting():
            self._cleanup.callback(reads.collect, scratch)
        self._child = self._launcher(scratch, self._limits, module)
        self._cleanup.callback(self._bury)
        self._watchdog = Watchdog(self._child.pid, self._child.kill, scratch, self._limits)
        self._watchdog.start()
        self._cleanup.callback(self._watchdog.dismiss)
        self.is_alive = True
        root, home = root_of(self._code), folder_of(self._code)
        # What pytest's `pythonpath` or the like has added, as opposed to where we were started.
        added = [Path(entry) for entry in sys.path if os.path.isabs(entry) and entry != os.getcwd()]
        path = [os.fsencode(entry) for entry in added if root in entry.parents]
        place = m.Enter(os.fsencode(root), os.fsencode(home), path, reads.is_collecting())
        with contextlib.suppress(OSError):  # its death shows at the first question
            m.send(self._child.requests, place)

    def close(self) -> None:
        self.is_alive = False
        self._cleanup.close()

    def _bury(self) -> None:
        self._child.kill()
        try:
            self._exit_code = self._child.wait()
        finally:
            for stream in (self._child.requests, self._child.replies):
                with contextlib.suppress(OSError):
                    stream.close()

    def tell(self, request: m.Request) -> None:
        """Send a small request now, and ask for its reply later."""
        with contextlib.suppress(OSError):  # its death shows then
            m.send(self._child.requests, request)

    def ask(self, request: m.Request | None, expected: Any, cpu: float | None = None) -> Any:
        """A reply of the expected type, or `Refused`. Raises `ChildLost`.

        With no request, it is the reply to the one that was told.
        """
        watchdog, last_words = self._watchdog, ""
        watchdog.cpu_limit = cpu or self._limits.cpu
        watchdog.request += 1
        watchdog.waiting = True
        try:
            if request:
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
        self.close()
        if watchdog.is_late or (self._exit_code < 0 and not (watchdog.breach or last_words)):
            reads.note(reads.UNKNOWN)  # a busy machine may be to blame
        raise watchdog.breach or ChildLost("crashed", last_words or _death(self._exit_code))


def _death(code: int) -> str:
    if code < 0:
        return f"a signal ({signal.strsignal(-code)})"
    return f"an exit from its process (exit code {code})"
