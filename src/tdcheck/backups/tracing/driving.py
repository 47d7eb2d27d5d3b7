"""Holds the learners of a file to the methods on probes, those with no table among them."""

from __future__ import annotations

import contextlib

from tdcheck.backups.hearing import evidence_of, hearings_of
from tdcheck.backups.probing.examining import examine
from tdcheck.backups.tracing import arms
from tdcheck.backups.tracing.instruments import instrumented
from tdcheck.drive.guessing.discovery import discover_any
from tdcheck.drive.guessing.settings import USUAL
from tdcheck.load import LoadError, load
from tdcheck.model.backups import Probing, Traced
from tdcheck.model.evidence import Evidence
from tdcheck.model.run import Undrivable

_SETTINGS = {*USUAL, "target_policy"}  # of which the rule for a table says nothing


def probe(probing: Probing) -> list[tuple[str, Evidence]]:
    errand = probing.errand
    try:
        source = load(errand.subject)
    except LoadError:
        return []
    found = {}
    for name in source.definitions:
        if probing.wants(name) and arms.is_bandit_agent(kind := source.namespace[name]):
            with instrumented(source, is_bandit=True) as tracer:
                reading = arms.play(kind, errand.seed, tracer.hear)
            traced = Traced(ledgers=list(tracer.ledgers()), reading=reading)
            for hearing in hearings_of(traced, errand) if reading else ():
                found[name] = evidence_of(hearing, errand.subject, probing.method)
    for subject in (
        each for each in discover_any(source, probing.bind) if probing.wants(each.name)
    ):
        with contextlib.suppress(Undrivable):
            profile = subject.profile()
            is_plain = subject.name in probing.passed and profile.sets.isdisjoint(_SETTINGS)
            if subject.name not in found and profile.kind == "online" and not is_plain:
                found[subject.name] = examine(subject, algorithm=probing.method, seed=errand.seed)
    return list(found.items())
