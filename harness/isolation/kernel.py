"""What Linux can enforce on this process, for good."""

from __future__ import annotations

import ctypes
import signal
from pathlib import Path

import landlockpy
from landlockpy import AccessFS, Ruleset

_READ = AccessFS.READ_FILE | AccessFS.READ_DIR
_PR_SET_PDEATHSIG = 1


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def forbid_writes_outside(scratch: Path) -> None:
    """Does nothing on a kernel without Landlock."""
    if not landlockpy.supported():
        return
    writing = ~(_READ | AccessFS.EXECUTE | AccessFS.IOCTL_DEV | AccessFS.RESOLVE_UNIX)
    with Ruleset(handled_fs=writing, handled_net=landlockpy.AccessNet.NONE) as rules:
        rules.allow_path(scratch, writing)
        rules.allow_path("/dev", writing)  # the null device, and multiprocessing's semaphores
        rules.restrict()
