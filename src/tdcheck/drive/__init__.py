"""Turns code of any shape into a `Subject`. Adapters drive and observe; they never judge."""

from tdcheck.drive.discovery import discover, subject_for
from tdcheck.drive.protocol import adapter

__all__ = ["adapter", "discover", "subject_for"]
