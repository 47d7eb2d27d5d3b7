"""Runs the code under test in a child process, behind the same `Subject` as in-process code."""

from tdcheck.isolation.limits import Limits
from tdcheck.isolation.proxy import LoadFailure, open_subjects

__all__ = ["Limits", "LoadFailure", "open_subjects"]
