"""Run a program as its author does, and record what it writes. Knows no names."""

from __future__ import annotations

from tdcheck.model.own_run import Errand, OwnRun


def perform(errand: Errand) -> OwnRun:
    """The parent names this function, and has no need of the rest of the package."""
    from tdcheck.observe import running

    return running.perform(errand)
