"""A fork server's process, and the line to it. This imports little, since all else waits for it."""

from __future__ import annotations

import atexit
import contextlib
import os
import site
import socket
import subprocess
import sys
import threading

# Imports make little garbage, so looking for it only delays the first child.
_SERVER = "import gc; gc.disable(); from tdcheck.isolation.server import main; main()"
PACKET = 2**16


def bare_environment() -> dict[str, str]:
    """Enough to find the same packages, and none of the user's tokens."""
    searched = ["PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"]
    searched += ["HOME", "TMPDIR"]  # to tell them from a project
    searched += ["PATH", "SYSTEMROOT", "USERPROFILE", "TEMP"] if sys.platform == "win32" else []
    paths = {
        name: os.pathsep.join(map(os.path.abspath, os.environ[name].split(os.pathsep)))
        for name in searched
        if os.environ.get(name)
    }
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    python = {"PYTHONUSERBASE": site.getuserbase(), "PYTHONHASHSEED": "0", "PYTHONUTF8": "1"}
    python |= {"PYTHONNOUSERSITE": "1"} if sys.flags.no_user_site else {}
    return paths | one_thread | python


class Line:
    """For Linux only. The server starts at once, and gets ready while we do."""

    def __init__(self, *, for_submissions: bool) -> None:
        self.environment = bare_environment() | (
            {"HOME": "/nonexistent"} if for_submissions else {}
        )
        self._turn = threading.Lock()
        self._was_asked = False
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        purpose = "submissions" if for_submissions else "projects"
        with theirs:
            self._server = subprocess.Popen(
                [sys.executable, "-P", "-c", _SERVER, purpose],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=self.environment,
                cwd="/",
                start_new_session=True,
            )

    def ask(self, order: bytes, descriptors: list[int]) -> bytes:
        """Empty if the server has stopped."""
        with self._turn:
            self._was_asked = True
            try:
                socket.send_fds(self._socket, [order], descriptors)
                return self._socket.recv(PACKET)
            except OSError:
                return b""
            except BaseException:
                self.close()  # interrupted: the answer would be taken for the next one
                raise

    def has_stopped(self) -> bool:
        return self._socket.fileno() < 0 or self._server.poll() is not None

    def close(self) -> None:
        """The server ends its children, and removes their scratch folders."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # a fork of ours may hold it too
        self._socket.close()
        if not self._was_asked:
            self._server.kill()  # it may still be starting
        self._server.wait()


_lines: dict[int, Line] = {}  # by process, since a fork must not talk on its parent's line


def warm_up() -> Line | None:
    """This process's server for `check`, which is started if need be."""
    if sys.platform != "linux":
        return None
    line = _lines.get(os.getpid())
    if line is None or line.has_stopped() or line.environment != bare_environment():
        shut_down()
        line = _lines[os.getpid()] = Line(for_submissions=False)
    return line


@atexit.register
def shut_down() -> None:
    if line := _lines.pop(os.getpid(), None):
        line.close()
