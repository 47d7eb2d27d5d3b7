"""Runs in the child: follows arithmetic on numbers and arrays, and records backups."""

from __future__ import annotations

from tdcheck.model.backups import Probing, Traced, Tracing
from tdcheck.model.evidence import Evidence


def trace_own_run(tracing: Tracing) -> Traced:
    """The parent names these functions, and has no need of the rest of the package."""
    from tdcheck.backups.tracing import own_run

    return own_run.trace(tracing)


def probe_learners(probing: Probing) -> list[tuple[str, Evidence]]:
    from tdcheck.backups.tracing import driving

    return driving.probe(probing)
