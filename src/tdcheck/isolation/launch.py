"""Starting a child for code that its author trusts: it is guarded against accidents only."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, NamedTuple, NoReturn

from tdcheck.isolation.limits import Limits


class Child(NamedTuple):
    pid: int
    requests: BinaryIO
    replies: BinaryIO
    wait: Callable[[], int]  # gives the exit code, negative for a signal

    def kill(self) -> None:
        """End the child and whatever it started. Its id is not reused before `wait`."""
        if sys.platform == "win32":
            import psutil

            with contextlib.suppress(psutil.Error):
                root = psutil.Process(self.pid)
                for member in (*root.children(recursive=True), root):
                    member.kill()
        else:
            for send in (os.kill, os.killpg):
                with contextlib.suppress(OSError):
                    send(self.pid, signal.SIGKILL)


Launcher = Callable[[Path, Limits], Child]


def launch(scratch: Path, limits: Limits) -> Child:
    # A fork saves importing numpy twice, but is safe only on Linux and without other threads.
    if sys.platform == "linux" and threading.active_count() == 1:
        return fork(scratch, limits)
    return spawn(scratch, limits)


def fork(scratch: Path, limits: Limits) -> Child:
    import tdcheck.isolation.worker  # noqa: F401  # once, for this child and the next

    (child_reads, we_write), (we_read, child_writes) = os.pipe(), os.pipe()
    # Python counts the idle threads of NumPy's BLAS too, which are made to survive a fork.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        pid = os.fork()
    if pid == 0:
        try:
            os.close(we_write)
            os.close(we_read)
            _live(child_reads, child_writes, scratch, limits.memory, limits.disk)
        finally:
            os._exit(1)
    os.close(child_reads)
    os.close(child_writes)
    return Child(pid, os.fdopen(we_write, "wb"), os.fdopen(we_read, "rb"), lambda: reap(pid))


def reap(pid: int) -> int:
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def spawn(scratch: Path, limits: Limits) -> Child:
    python = sys.executable, "-P", "-c", f"from {__name__} import spawned; spawned()"
    process = subprocess.Popen(
        [*python, scratch, str(limits.memory), str(limits.disk)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONHASHSEED": "0"},
    )
    assert process.stdin and process.stdout
    return Child(process.pid, process.stdin, process.stdout, process.wait)  # type: ignore[arg-type]


def _live(requests: int, replies: int, scratch: Path, memory: int, disk: int) -> NoReturn:
    from tdcheck.isolation.worker import serve

    if sys.platform != "win32":
        import resource

        os.setsid()
        cap(
            {resource.RLIMIT_DATA: 2 * memory, resource.RLIMIT_FSIZE: disk, resource.RLIMIT_CORE: 0}
        )
    if sys.platform == "linux":
        from tdcheck.isolation import kernel

        kernel.die_with_parent()
        kernel.forbid_writes_outside(scratch)
    serve(os.fdopen(requests, "rb"), os.fdopen(replies, "wb"), scratch)


def cap(ceilings: dict[int, int]) -> None:
    """Lower resource limits for good. One that is lower already, or unsupported, stays."""
    import resource

    for kind, ceiling in ceilings.items():
        with contextlib.suppress(ValueError, OSError):
            hard = resource.getrlimit(kind)[1]
            if hard == resource.RLIM_INFINITY or ceiling < hard:
                resource.setrlimit(kind, (ceiling, ceiling))


def spawned() -> NoReturn:
    _live(os.dup(0), os.dup(1), Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
