"""How `check` starts children: confined to the code's own project, unless the user allows more."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from tdcheck.isolation.launch import Launcher, spawn
from tdcheck.isolation.line import warm_up
from tdcheck.isolation.sandbox import Confinement, Sandbox


def launcher_for(
    code: Path, allow_read: Iterable[Path] = (), *, trust: bool = False, era: int = 0
) -> Launcher:
    """Trusted code keeps the environment, the network and all files to read, but none to change.

    Launchers of one `era` share a survey of the project, which takes long in a large one.
    """
    if trust:
        return functools.partial(spawn, environment=os.environ | {"PYTHONHASHSEED": "0"})
    readable = [path.absolute() for path in allow_read]
    return Sandbox(None, line=warm_up()).launcher(readable, code=code.absolute(), era=era)


def why_unconfined() -> str:
    """One line for the user where the system cannot confine code, and otherwise nothing."""
    available = Confinement.available()
    if available.landlock and available.seccomp:
        return ""
    lacking = " and ".join(
        ["Landlock"] * (not available.landlock) + ["seccomp"] * (not available.seccomp)
    )
    need = f"{lacking}, which this kernel does not offer" if sys.platform == "linux" else "Linux"
    return f"The code is not confined: that needs {need}. Check only code that you would run."
