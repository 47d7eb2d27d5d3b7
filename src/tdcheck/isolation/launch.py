"""A child process, and how to start one as a fresh interpreter where there is no fork server."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple, NoReturn

from tdcheck.isolation.limits import Limits
from tdcheck.isolation.line import bare_environment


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


# Takes the scratch folder, the limits, and the module of tdcheck that the child will need.
Launcher = Callable[[Path, Limits, str], Child]


def spawn(
    scratch: Path, limits: Limits, module: str, environment: Mapping[str, str] | None = None
) -> Child:
    """It is guarded against accidents only."""
    python = sys.executable, "-P", "-c", f"from {__name__} import spawned; spawned()"
    process = subprocess.Popen(
        [*python, scratch, str(limits.memory), str(limits.disk)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=environment or bare_environment(),
    )
    assert process.stdin and process.stdout
    return Child(process.pid, process.stdin, process.stdout, process.wait)  # type: ignore[arg-type]


def cap(ceilings: dict[int, int]) -> None:
    """Lower resource limits for good. One that is lower already, or unsupported, stays."""
    import resource

    for kind, ceiling in ceilings.items():
        with contextlib.suppress(ValueError, OSError):
            hard = resource.getrlimit(kind)[1]
            if hard == resource.RLIM_INFINITY or ceiling < hard:
                resource.setrlimit(kind, (ceiling, ceiling))


def cap_accidents(memory: int, disk: int) -> None:
    import resource

    cap({resource.RLIMIT_DATA: 2 * memory, resource.RLIMIT_FSIZE: disk, resource.RLIMIT_CORE: 0})


def spawned() -> NoReturn:
    scratch, memory, disk = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    if sys.platform != "win32":
        os.setsid()
        cap_accidents(memory, disk)
    from tdcheck.isolation.worker import serve

    if sys.platform == "linux":
        from tdcheck.isolation import kernel

        kernel.die_with_parent()
        kernel.forbid_writes_outside(scratch)
    serve(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"), scratch)
