"""The fork server. It holds numpy, gymnasium and the adapters, and never a secret or a seed."""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import os
import pkgutil
import resource
import select
import shutil
import signal
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import msgspec

from tdcheck import drive, load
from tdcheck.drive.guessing.names import step_role
from tdcheck.isolation import installed, kernel, project, rehearsal, syscalls
from tdcheck.isolation.launch import cap, cap_accidents
from tdcheck.isolation.limits import Limits
from tdcheck.isolation.line import PACKET
from tdcheck.isolation.reserve import Reserve
from tdcheck.isolation.sandbox import ANSWERS, Cell, Confinement, Reap
from tdcheck.isolation.worker import serve

_NEEDED = ("tdcheck.drive", "tdcheck.load")
_OPEN_FILES = 32
_READY = b"confined"


class Server:
    def __init__(self, for_submissions: bool) -> None:
        self._for_submissions = for_submissions
        self._available = Confinement.available()
        self._scratch_of: dict[int, Path] = {}
        self._era, self._survey = 0, project.public_part
        self._reserve = None if for_submissions else Reserve()
        self._chores = [] if for_submissions else _CHORES.copy()
        for name in _NEEDED:
            _import_whole(name)
        importlib.import_module("gymnasium.envs.toy_text")
        if for_submissions:  # which cannot read tdcheck's files
            importlib.import_module("tdcheck.backups.tracing.instruments")
            importlib.import_module("tdcheck.backups.tracing.weights")
            importlib.import_module("numpy.ma")
            _rehearse()

    def run(self, line: socket.socket) -> None:
        try:
            while True:
                while self._chores and not select.select([line], [], [], 0)[0]:
                    self._chores.pop()()  # no child waits for these
                packet, pipes, *_ = socket.recv_fds(line, PACKET, 2)
                if not packet:
                    return
                order = msgspec.msgpack.decode(packet, type=Cell | Reap)
                answer = (
                    self._reap(order.pid) if isinstance(order, Reap) else self._start(order, *pipes)
                )
                line.send(msgspec.msgpack.encode(answer))
        finally:
            # However our client ended, even by SIGKILL, nothing of the code stays behind.
            for pid, scratch in list(self._scratch_of.items()):
                self._reap(pid)
                shutil.rmtree(scratch, ignore_errors=True)

    def _reap(self, pid: int) -> int:
        del self._scratch_of[pid]
        os.kill(pid, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    def _start(self, cell: Cell, requests: int, replies: int) -> int | str:
        """Fork a child. Gives its id once it says that it is confined, or else why it is not."""
        _import_whole(cell.module)
        if self._for_submissions and (held := [n for n in sys.modules if n.startswith(ANSWERS)]):
            raise RuntimeError(f"children would inherit {held}")
        grants = (
            installed.for_submissions(tuple(map(_path, cell.secrets)), cell.forbidden)
            if self._for_submissions
            else installed.for_projects()
        )
        if cell.code:
            if cell.era != self._era or not cell.era:
                self._era, self._survey = cell.era, functools.cache(project.public_part)
            grants = grants + kernel.viewing(project.view_from(_path(cell.code), self._survey))
        if self._reserve:
            self._reserve.stock()
        listen, speak = os.pipe()
        gc.freeze()
        gc.enable()
        pid = os.fork()
        if pid == 0:
            try:
                self._live(cell, grants, requests, replies, speak)
            finally:
                os._exit(1)
        self._scratch_of[pid] = _path(cell.scratch)
        for descriptor in (requests, replies, speak):
            os.close(descriptor)
        with os.fdopen(listen, "rb") as pipe:
            word = pipe.read()
        if word == _READY:
            return pid
        self._reap(pid)
        return word.decode()

    def _live(
        self, cell: Cell, grants: list[kernel.Grant], requests: int, replies: int, speak: int
    ) -> NoReturn:
        kept = {0, 1, 2, requests, replies, speak}
        for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - kept:
            with contextlib.suppress(OSError):
                os.close(descriptor)
        with os.fdopen(speak, "wb") as pipe:
            try:
                self._confine(cell, grants)
            except Exception as error:
                pipe.write(str(error).encode(errors="replace"))
                raise
            pipe.write(_READY)
        streams = os.fdopen(requests, "rb"), os.fdopen(replies, "wb")
        serve(*streams, _path(cell.scratch), self._reserve)

    def _confine(self, cell: Cell, grants: list[kernel.Grant]) -> None:
        confinement, scratch = cell.confinement or self._available, _path(cell.scratch)
        os.setsid()
        if self._for_submissions:
            ceilings = _ceilings(cell.limits)
        else:
            ceilings = {}
            cap_accidents(cell.limits.memory, cell.limits.disk)
        if confinement.landlock:
            grants = grants + kernel.readable(map(_path, cell.readable))
            if cell.code:
                grants += kernel.readable([Path("/proc/self")])
            kernel.allow_only(grants, scratch)
        if confinement.user is not None:
            os.chown(scratch, confinement.user, confinement.user)
            kernel.become(confinement.user)
        cap(ceilings)
        kernel.die_with_parent()
        if confinement.user is not None and not confinement.landlock:
            for secret in (*installed.own_folders(), *map(_path, cell.secrets)):
                if os.access(secret, os.X_OK if os.path.isdir(secret) else os.R_OK):
                    raise PermissionError(f"other users can read {secret}")
        if confinement.seccomp:
            syscalls.restrict(threads=not self._for_submissions)


@functools.cache
def _import_whole(name: str) -> None:
    """A package may leave most of itself for later, which would be in every child."""
    folders = getattr(importlib.import_module(name), "__path__", [])
    for module in pkgutil.walk_packages(folders, f"{name}."):
        importlib.import_module(module.name)


def _rehearse() -> None:
    """Fill the caches that every child would otherwise fill for itself."""
    step_role("")  # compiles every pattern
    for subject in drive.discover(load.load(rehearsal.__file__)):
        subject.profile()


_CHORES: list[Callable[[], object]] = [_rehearse, installed.for_projects]


def _ceilings(limits: Limits) -> dict[int, int]:
    size, resident = map(int, Path("/proc/self/statm").read_bytes().split()[:2])
    return {
        resource.RLIMIT_AS: (size - resident) * resource.getpagesize() + limits.memory,
        resource.RLIMIT_CPU: round(4 * limits.wall),
        resource.RLIMIT_FSIZE: limits.disk // 4,
        resource.RLIMIT_NOFILE: _OPEN_FILES,
        resource.RLIMIT_NPROC: 0,
        resource.RLIMIT_CORE: 0,
    }


def _path(name: bytes) -> Path:
    return Path(os.fsdecode(name))


def main() -> NoReturn:
    with contextlib.suppress(ConnectionError):
        Server(sys.argv[1] == "submissions").run(socket.socket(fileno=os.dup(0)))
    os._exit(0)  # our client is waiting, and there is nothing to tear down
