"""What Linux can enforce on this process, for good."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
from collections.abc import Iterable, Iterator
from pathlib import Path

import landlockpy
from landlockpy import AccessFS, Ruleset, Scope

from tdcheck.isolation.project import Readable
from tdcheck.isolation.sandbox import is_offered

Grant = tuple[str, AccessFS]

_READ = AccessFS.READ_FILE | AccessFS.READ_DIR
_OWN = (
    _READ
    | AccessFS.WRITE_FILE
    | AccessFS.TRUNCATE
    | AccessFS.REFER
    | AccessFS.MAKE_REG
    | AccessFS.MAKE_DIR
    | AccessFS.REMOVE_FILE
    | AccessFS.REMOVE_DIR
)
_PR_SET_PDEATHSIG = 1
_PR_SET_NO_NEW_PRIVS = 38


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def become(user: int) -> None:
    """Give up root, and every way back to it."""
    os.setgroups([])
    os.setresgid(user, user, user)
    os.setresuid(user, user, user)
    ctypes.CDLL(None).prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)


def forbid_writes_outside(scratch: Path) -> None:
    """Does nothing on a kernel without Landlock."""
    if not is_offered(landlockpy.supported):
        return
    writing = ~(_READ | AccessFS.EXECUTE | AccessFS.IOCTL_DEV | AccessFS.RESOLVE_UNIX)
    with Ruleset(handled_fs=writing, handled_net=landlockpy.AccessNet.NONE) as rules:
        rules.allow_path(scratch, writing)
        rules.allow_path("/dev", writing)  # the null device, and multiprocessing's semaphores
        rules.restrict()


def readable(roots: Iterable[Path], holes: Iterable[Path] = ()) -> list[Grant]:
    """Grants to read all under `roots` but `holes`.

    Landlock can only allow, so a folder with a hole in it is granted entry by entry.
    """
    hidden = {hole.resolve() for hole in holes}
    pierced = {folder for hole in hidden for folder in hole.parents}
    seen: set[Path] = set()

    def carve(path: Path) -> Iterator[Grant]:
        if path in seen or path in hidden or not os.path.exists(path):
            return
        seen.add(path)
        if path not in pierced:
            yield str(path), _READ if path.is_dir() else AccessFS.READ_FILE
            return
        yield str(path), AccessFS.READ_DIR
        for entry in path.iterdir():
            target = Path(os.path.realpath(entry))
            if target == entry or hidden.isdisjoint(target.parents):
                yield from carve(target)

    return [grant for root in roots for grant in carve(root.resolve())]


def viewing(view: Readable) -> list[Grant]:
    whole = [(str(p), _READ if os.path.isdir(p) else AccessFS.READ_FILE) for p in view.whole]
    return whole + [(str(folder), AccessFS.READ_DIR) for folder in view.listed]


def allow_only(grants: Iterable[Grant], scratch: Path) -> None:
    """Deny every other file, the network, and signals to other processes."""
    with Ruleset(scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET) as rules:
        for path, access in grants:
            with contextlib.suppress(FileNotFoundError, PermissionError):  # then it stays denied
                rules.allow_path(path, access)
        rules.allow_path(os.devnull, AccessFS.READ_FILE | AccessFS.WRITE_FILE)
        rules.allow_path(scratch, _OWN)
        rules.restrict()
