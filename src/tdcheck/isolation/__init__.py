"""Runs the code under test in a child process, behind the same `Subject` as in-process code.

Everything is imported on first use, so that the fork server can be started before any of it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tdcheck.isolation.host import CallFailed, run_confined
    from tdcheck.isolation.limits import ChildLost, Limits
    from tdcheck.isolation.proxy import LoadFailure, open_subjects

__all__ = ["CallFailed", "ChildLost", "Limits", "LoadFailure", "open_subjects", "run_confined"]

_HOMES = {
    **dict.fromkeys(("CallFailed", "run_confined"), "host"),
    **dict.fromkeys(("ChildLost", "Limits"), "limits"),
    **dict.fromkeys(("LoadFailure", "open_subjects"), "proxy"),
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
