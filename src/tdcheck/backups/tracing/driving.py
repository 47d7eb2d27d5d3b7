"""Traces the learners of a file that nothing calls, by driving each on a probe."""

from __future__ import annotations

import contextlib

from tdcheck.backups import probes
from tdcheck.backups.tracing import arms
from tdcheck.backups.tracing.instruments import instrumented
from tdcheck.drive.guessing.discovery import discover_any
from tdcheck.load import LoadError, load
from tdcheck.model.backups import Traced, Tracing
from tdcheck.model.run import Undrivable


def trace(tracing: Tracing) -> list[Traced]:
    try:
        source, seed = load(tracing.errand.subject), tracing.errand.seed
    except LoadError:
        return []
    found = {}
    for name in source.definitions:
        if arms.is_bandit_agent(kind := source.namespace[name]):
            with instrumented(source, is_bandit=True) as tracer:
                reading = arms.play(kind, seed, tracer.hear)
            found[name] = Traced(ledgers=list(tracer.ledgers()), name=name, reading=reading)
    for subject in discover_any(source):
        with contextlib.suppress(Undrivable):
            if subject.name not in found and subject.profile().kind == "online":
                is_bandit = bool(arms.NAMES.search(subject.name))
                found[subject.name] = probes.trace(subject, seed, is_bandit=is_bandit)[2]
    return list(found.values())
