"""Turns code of any shape into a `Subject` that can be run on probes. Nothing here judges."""

from tdcheck.drive.adapters import adapter
from tdcheck.drive.guessing.discovery import discover, subject_for

__all__ = ["adapter", "discover", "subject_for"]
