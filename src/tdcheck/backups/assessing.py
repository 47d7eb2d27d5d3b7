"""Holds a student's learner to a method, trusting only what agrees with the probe."""

from __future__ import annotations

from msgspec.structs import replace

from tdcheck.algorithms.methods import METHODS
from tdcheck.backups import probes
from tdcheck.backups.verdicts import evidence_of
from tdcheck.backups.watching import hearings_of
from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Stopped
from tdcheck.model.evidence import Evidence
from tdcheck.model.own_run import Entry, Errand
from tdcheck.model.run import Subject, Undrivable
from tdcheck.model.warrant import Reading, Warrant

_STATED = Reading(otherwise=Warrant("stated"))


def examine(subject: Subject, method: str, seed: int) -> Evidence:
    described = METHODS[method]
    try:
        profile = subject.profile()
        probe, run, traced = probes.trace(subject, seed, is_bandit=described.is_bandit)
    except Undrivable as error:
        return Evidence(algorithm=method, cause=error.cause, file=error.file, line=error.line)
    unjudged = Evidence(
        algorithm=method,
        reading=_STATED,
        checks=dict.fromkeys(described.checks, "blocked"),
        file=profile.file,
        line=profile.line,
        demanded=True,
    )
    if run.crash and run.ending != "cut":
        findings = Findings()
        findings.stopped("update", Stopped(run.ending, run.crash))
        return replace(unjudged, observations=tuple(findings.observations), cause=findings.cause)
    errand = Errand(entry=Entry(profile.file), subject=profile.file)
    hearings = list(hearings_of(replace(traced, reading=_STATED), errand))
    if len(hearings) != 1 or not probes.is_of_the_probe(traced, probe, run):
        return replace(unjudged, cause=f"no update of it was seen that {method} could make")
    evidence = evidence_of(hearings[0], profile.file, method)
    ledger = hearings[0].ruling.ledger
    is_tabular = "linear-features" not in evidence.variants
    if is_tabular and not (evidence.observations or evidence.cause or probes.adds_up(ledger, run)):
        return replace(evidence, cause="it does not return the values that its updates made")
    return evidence
