"""Starting a child for code that nobody trusts: the client of the fork server."""

from __future__ import annotations

import os
import site
import socket
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from tdcheck.isolation.launch import Child, Launcher, spawn
from tdcheck.isolation.limits import Limits

PACKET = 2**16
# The parts of tdcheck that hold right solutions.
ANSWERS = tuple(
    f"tdcheck.{part}"
    for part in ("reference", "oracles", "replay", "checks", "algorithms", "experiments")
)


class Unconfined(Exception):
    """A child could not be confined as asked, so no code was run."""


class Confinement(Struct, frozen=True):
    """The mechanisms to use. Asking for one that fails is an error, never a weaker sandbox."""

    landlock: bool = False
    seccomp: bool = False
    user: int | None = None  # an unprivileged user id to run as; the grader must be root

    @classmethod
    def available(cls) -> Confinement:
        if sys.platform != "linux":
            return cls()
        import landlockpy
        import seccompy

        return cls(landlockpy.supported(), seccompy.supported())


class Cell(Struct, frozen=True):
    """One child's world."""

    confinement: Confinement
    limits: Limits
    scratch: bytes
    readable: list[bytes]
    secrets: list[bytes]
    forbidden: tuple[str, ...]  # packages whose files it cannot read


class Sandbox:
    """Forks children, one at a time, from a server that has never held anything secret."""

    def __init__(self, confinement: Confinement, secrets: Iterable[Path] = ()) -> None:
        self._confinement = confinement
        self._secrets = [os.fsencode(path.resolve()) for path in secrets]
        self._server: subprocess.Popen[bytes] | None = None
        if sys.platform == "linux":
            self._start()

    def _start(self) -> None:
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._server = subprocess.Popen(
                [sys.executable, "-P", "-m", "tdcheck.isolation.server"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=_bare_environment(),
                cwd="/",
                start_new_session=True,
            )

    def close(self) -> None:
        if self._server:
            self._socket.close()
            self._server.wait()

    def launcher(self, readable: Iterable[Path], forbidden: Iterable[str] = ()) -> Launcher:
        if self._server is None:
            return spawn
        folders, packages = [*map(os.fsencode, readable)], tuple(forbidden)

        def launch(scratch: Path, limits: Limits) -> Child:
            home = os.fsencode(scratch)
            return self._fork(
                Cell(self._confinement, limits, home, folders, self._secrets, packages)
            )

        return launch

    def _fork(self, cell: Cell) -> Child:
        (child_reads, we_write), (we_read, child_writes) = os.pipe(), os.pipe()
        try:
            pid = self._ask(msgspec.msgpack.encode(cell), [child_reads, child_writes])
        except Unconfined:
            os.close(we_write)
            os.close(we_read)
            raise
        finally:
            os.close(child_reads)
            os.close(child_writes)
        requests, replies = os.fdopen(we_write, "wb"), os.fdopen(we_read, "rb")
        return Child(pid, requests, replies, lambda: self._ask(b"reap", []))

    def _ask(self, message: bytes, descriptors: list[int]) -> int:
        try:
            socket.send_fds(self._socket, [message], descriptors)
            answer = msgspec.msgpack.decode(self._socket.recv(PACKET))
        except (OSError, msgspec.DecodeError):
            answer = "the process that starts submissions has stopped"
        if not isinstance(answer, int):
            raise Unconfined(answer)
        return answer


def _bare_environment() -> dict[str, str]:
    """Enough to find the same packages, and none of the instructor's tokens."""
    paths = {
        name: os.pathsep.join(map(os.path.abspath, os.environ[name].split(os.pathsep)))
        for name in ("PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH")
        if os.environ.get(name)
    }
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    python = {"PYTHONUSERBASE": site.getuserbase(), "PYTHONHASHSEED": "0", "PYTHONUTF8": "1"}
    return paths | one_thread | python | {"HOME": "/nonexistent"}
