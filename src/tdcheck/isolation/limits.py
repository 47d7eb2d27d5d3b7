"""The hard limits on a child, and the thread in the parent that enforces them."""

from __future__ import annotations

import gc
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal

from msgspec import Struct

from tdcheck.isolation.scratch import exceeds

if TYPE_CHECKING:
    import psutil

MB = 2**20
_TICK, _FIRST_LOOK = 0.1, 0.25
_LAUNCHER_STUBS = sys.platform == "win32"


class Limits(Struct, frozen=True, kw_only=True):
    """Times are seconds for each request. Waiting for a busy processor counts only as `wall`."""

    cpu: float = 30.0
    idle: float = 15.0  # asleep or blocked
    wall: float = 600.0
    memory: int = 4096 * MB
    disk: int = 1024 * MB
    files: int = 10_000
    reply: int = 128 * MB


def collect_rarely(objects: int = 250_000) -> None:
    """For processes of our own: traces are many small objects, and hardly any are in cycles."""
    gc.freeze()
    gc.set_threshold(objects)


def cpu_seconds() -> float:
    """Of this process and its children, but for each child's last moments."""
    return time.process_time() + Watchdog.seconds_seen


class ChildLost(Exception):
    """The child is gone, and this is why. A crash's message reads on from "crashes with"."""

    def __init__(self, ending: Literal["hung", "crashed"], message: str) -> None:
        super().__init__(message)
        self.ending = ending
        self.message = message


class Watchdog(threading.Thread):
    """Kills a child that passes a limit, which also ends the parent's wait for its reply."""

    seconds_seen: ClassVar[float] = 0.0  # of CPU time, over all children

    def __init__(self, pid: int, kill: Callable[[], None], scratch: Path, limits: Limits) -> None:
        super().__init__(daemon=True)
        self._pid, self._kill, self._scratch, self._limits = pid, kill, scratch, limits
        self._dismissed = threading.Event()
        self.request = 0  # the parent counts up at each request, which restarts the clocks
        self.waiting = False
        self.cpu_limit = limits.cpu  # for that request
        self.breach: ChildLost | None = None
        self.is_late = False  # the limit that it passed was the wall clock's

    def dismiss(self) -> None:
        self._dismissed.set()
        self.join()

    def run(self) -> None:
        if self._dismissed.wait(_FIRST_LOOK):
            return
        import psutil  # most children are done before it is needed

        try:
            self._watch(psutil.Process(self._pid))
        except ChildLost as breach:
            self.breach = breach
        except psutil.Error:
            pass  # it has died; what it started may still hold its pipe open
        if not self._dismissed.is_set():
            self._kill()

    def _watch(self, child: psutil.Process) -> None:
        limits = self._limits
        request, idle, began, spent, cpu = -1, 0.0, 0.0, 0.0, 0.0
        while not self._dismissed.is_set() and child.status() != "zombie":
            # On Windows a venv's python.exe only starts the real interpreter.
            family = [child, *child.children()] if _LAUNCHER_STUBS else [child]
            before, cpu = cpu, sum(sum(member.cpu_times()[:2]) for member in family)
            Watchdog.seconds_seen += cpu - before
            if request != self.request or not self.waiting:
                request, idle, began, spent = self.request, 0.0, time.monotonic(), cpu
            elif cpu == before and not (sys.platform == "linux" and child.status() == "running"):
                idle += _TICK  # only Linux tells us whether it is waiting for a processor
            if cpu - spent > (allowed_cpu := self.cpu_limit):
                raise ChildLost("hung", f"it was still running after {allowed_cpu:g} s of CPU time")
            if idle > limits.idle:
                raise ChildLost("hung", f"it slept or waited for more than {limits.idle:g} s")
            if time.monotonic() - began > limits.wall:
                self.is_late = True
                raise ChildLost("hung", f"it had not finished after {limits.wall:g} s")
            if sum(member.memory_info().rss for member in family) > limits.memory:
                raise ChildLost("crashed", f"over {limits.memory // MB} MB of memory in use")
            if exceeds(self._scratch, limits.disk, limits.files):
                allowed = f"{limits.disk // MB} MB or {limits.files} files"
                raise ChildLost("crashed", f"over {allowed} written")
            self._dismissed.wait(_TICK)
