"""Runs the code under test in a child process, behind the same `Subject` as in-process code."""

from tdcheck.isolation.host import CallFailed, run_confined
from tdcheck.isolation.limits import ChildLost, Limits
from tdcheck.isolation.proxy import LoadFailure, open_subjects

__all__ = ["CallFailed", "ChildLost", "Limits", "LoadFailure", "open_subjects", "run_confined"]
