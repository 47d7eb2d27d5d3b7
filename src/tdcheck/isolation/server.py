"""The fork server. It holds numpy, gymnasium and the adapters, and never an answer or a seed."""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import importlib.util
import os
import pkgutil
import resource
import signal
import site
import socket
import sys
import sysconfig
from pathlib import Path
from typing import NoReturn

import landlockpy
import msgspec
import psutil
import seccompy

import tdcheck
from tdcheck import drive, load
from tdcheck.isolation import kernel, rehearsal, syscalls
from tdcheck.isolation.launch import cap, reap
from tdcheck.isolation.sandbox import ANSWERS, PACKET, Cell
from tdcheck.isolation.worker import serve

_WARM = "numpy.random numpy.ma gymnasium gymnasium.envs.toy_text gymnasium.wrappers"
_SYSTEM = """/lib /lib64 /usr/lib /usr/lib64 /usr/local/lib /usr/share/zoneinfo /etc/ld.so.cache
    /etc/localtime /dev/urandom /sys/devices/system/cpu"""
_OPEN_FILES = 32
_READY = b"confined"


def main() -> None:
    line = socket.socket(fileno=os.dup(0))
    _warm_up()
    while True:
        packet, pipes, *_ = socket.recv_fds(line, PACKET, 2)
        if not packet:
            return
        pid, word = _start(msgspec.msgpack.decode(packet, type=Cell), *pipes)
        try:
            if word == _READY:
                line.send(msgspec.msgpack.encode(pid))
                line.recv(PACKET)  # the order to reap it, or the grader's death
        finally:
            os.kill(pid, signal.SIGKILL)
            code = reap(pid)
        line.send(msgspec.msgpack.encode(code if word == _READY else word.decode()))


def _warm_up() -> None:
    """Children cannot read tdcheck's files, so all of it that they need is imported now."""
    for package in (drive, load):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    for name in _WARM.split():
        importlib.import_module(name)
    for subject in drive.discover(load.load(rehearsal.__file__)):
        subject.profile()
    if held := [name for name in sys.modules if name.startswith(ANSWERS)]:
        raise RuntimeError(f"children would inherit {held}")
    landlockpy.supported()  # finds libc, which takes a subprocess
    seccompy.supported()
    gc.freeze()


def _start(cell: Cell, requests: int, replies: int) -> tuple[int, bytes]:
    """Fork a child, and wait until it says that it is confined, or why not."""
    grants = _libraries(tuple(cell.secrets), cell.forbidden)
    listen, speak = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            _live(cell, grants, requests, replies, speak)
        finally:
            os._exit(1)
    for descriptor in (requests, replies, speak):
        os.close(descriptor)
    with os.fdopen(listen, "rb") as pipe:
        return pid, pipe.read()


def _live(
    cell: Cell, grants: list[kernel.Grant], requests: int, replies: int, speak: int
) -> NoReturn:
    scratch = _path(cell.scratch)
    for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {
        0,
        1,
        2,
        requests,
        replies,
        speak,
    }:
        with contextlib.suppress(OSError):
            os.close(descriptor)
    with os.fdopen(speak, "wb") as pipe:
        try:
            _confine(cell, grants, scratch)
        except Exception as error:
            pipe.write(str(error).encode(errors="replace"))
            raise
        pipe.write(_READY)
    serve(os.fdopen(requests, "rb"), os.fdopen(replies, "wb"), scratch)


def _confine(cell: Cell, grants: list[kernel.Grant], scratch: Path) -> None:
    confinement, limits = cell.confinement, cell.limits
    os.setsid()
    held = psutil.Process().memory_info()
    address_space = held.vms - held.rss + limits.memory
    if confinement.landlock:
        kernel.allow_only(grants + kernel.readable(map(_path, cell.readable)), scratch)
    if confinement.user is not None:
        for path in (scratch, *scratch.rglob("*")):
            os.chown(path, confinement.user, confinement.user)
        kernel.become(confinement.user)
    cap(
        {
            resource.RLIMIT_AS: address_space,
            resource.RLIMIT_CPU: round(4 * limits.wall),
            resource.RLIMIT_FSIZE: limits.disk // 4,
            resource.RLIMIT_NOFILE: _OPEN_FILES,
            resource.RLIMIT_NPROC: 0,
            resource.RLIMIT_CORE: 0,
        }
    )
    kernel.die_with_parent()
    if confinement.user is not None and not confinement.landlock:
        for secret in (*_own_folders(), *map(_path, cell.secrets)):
            if os.access(secret, os.X_OK if os.path.isdir(secret) else os.R_OK):
                raise PermissionError(f"other users can read {secret}")
    if confinement.seccomp:
        syscalls.restrict()


def _path(name: bytes) -> Path:
    return Path(os.fsdecode(name))


def _folders(package: str) -> list[Path]:
    """Where a package lies, without importing it."""
    with contextlib.suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(package):
            files = [spec.origin] if spec.has_location and spec.origin else []
            return [*map(Path, spec.submodule_search_locations or files)]
    return []


@functools.cache
def _own_folders() -> list[Path]:
    """An editable install keeps the reference and the oracles outside the package."""
    return [*map(Path, tdcheck.__path__), *(f for name in ANSWERS for f in _folders(name))]


@functools.cache
def _libraries(secrets: tuple[bytes, ...], forbidden: tuple[str, ...]) -> list[kernel.Grant]:
    """Python, its packages and the system's libraries, less every copy of tdcheck."""
    places = [*_SYSTEM.split(), *site.getsitepackages(), sysconfig.get_path("stdlib")]
    places += [site.getusersitepackages(), f"{sys.base_prefix}/lib"]
    roots = [*map(Path, places), *(folder.parent for folder in _folders("numpy"))]
    holes = [*_own_folders(), *map(_path, secrets)]
    holes += [copy for root in roots for copy in root.glob("python*/*-packages/tdcheck")]
    # What is imported already may still need its files.
    holes += [f for name in forbidden if name not in sys.modules for f in _folders(name)]
    return kernel.readable(roots, holes)


if __name__ == "__main__":
    with contextlib.suppress(ConnectionError):
        main()
