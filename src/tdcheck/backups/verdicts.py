"""Joins the rulings on a file's backups with what its tables and probes showed."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from tdcheck.algorithms import ALGORITHMS
from tdcheck.algorithms.methods import METHODS, method_with
from tdcheck.backups.watching import Hearing, Listener
from tdcheck.isolation.launch import Launcher
from tdcheck.model.evidence import Evidence
from tdcheck.model.own_run import Errand
from tdcheck.model.warrant import CALL, Reading, Warrant
from tdcheck.verdict.merging import SCRIPT, Examined

_LEARNS_MORE = "That is no rule that tdcheck knows; docs/catalogue.md lists those that it does."


def with_backups(
    found: Sequence[Examined], errand: Errand, launcher: Launcher, demanded: str | None
) -> list[Examined]:
    listener, file = Listener(launcher), errand.subject
    hearings = listener.own_run(errand)
    if not any(each.ruling.is_decided or each.ruling.is_puzzling for each in hearings):
        driven = listener.driven(errand)
        hearings = driven if not hearings or any(h.ruling.is_decided for h in driven) else hearings
    kept, added = list(found), dict[str, Examined]()
    for hearing in _distinct(hearings, file):
        names = _names(hearing, file)
        around = [each for each in found if any(_encloses(each.name, name) for name in names)]
        evidence = evidence_of(hearing, file, demanded)
        is_known = hearing.ruling.memory != "none" or hearing.ruling.is_decided
        # Updates made backwards after an episode look like a queue's.
        if (not is_known or hearing.ruling.memory == "queue") and any(
            not each.evidence.cause for each in around
        ):
            continue
        # On episodes of one step, any learner of action values looks like a bandit.
        is_bandit = hearing.traced.reading and (m := hearing.ruling.method) and m.is_bandit
        if is_bandit and any(_bootstraps(each.evidence) for each in around):
            continue
        # A caller may have a learner of its own too, and keeps its verdict on that.
        around = [e for e in around if _encloses(e.name, names[0]) or not _is_own(e, hearing)]
        kept = [each for each in kept if each not in around]
        name = next((e.name for n in names for e in around if _encloses(e.name, n)), names[0])
        if name in added and evidence.algorithm != added[name].evidence.algorithm:
            name = f"{name} ({evidence.algorithm})"
        added.setdefault(name, Examined(name, evidence))
    return sorted([*kept, *added.values()], key=lambda each: each.evidence.line)


def _bootstraps(evidence: Evidence) -> bool:
    algorithm = ALGORITHMS.get(evidence.algorithm or "")
    return algorithm is not None and algorithm.section[0] in "67" and not evidence.cause


def _is_own(caller: Examined, hearing: Hearing) -> bool:
    """Whether its own run showed it writing at some other line than these backups."""
    lines = [f"at line {place.line}" for place in hearing.ruling.ledger.places]
    watched = [note for note in caller.evidence.reading.notes if note.startswith("watched")]
    return bool(watched) and not any(note.endswith(tuple(lines)) for note in watched)


def _encloses(name: str, function: str) -> bool:
    return f"{function}.".startswith(f"{name}.") or (function == SCRIPT and name.startswith(SCRIPT))


def _names(hearing: Hearing, file: str) -> list[str]:
    """The functions of the file that led to its updates, innermost first."""
    ledger = hearing.ruling.ledger
    places = [place for place in (ledger.places[0], *ledger.callers) if place.file == file]
    names = [place.function or SCRIPT for place in places or ledger.places[:1]]
    return [hearing.traced.name, *names] if hearing.traced.name else names


def _distinct(hearings: Sequence[Hearing], file: str) -> Iterator[Hearing]:
    """One function may be run with several settings: the gravest ruling stands for them all."""
    groups: dict[str, list[Hearing]] = {}
    for hearing in hearings:
        groups.setdefault(_names(hearing, file)[0], []).append(hearing)
    for group in groups.values():
        faulted = [each for each in group if each.ruling.findings.faults]
        puzzling = [each for each in group if each.ruling.is_puzzling]
        passed = [each for each in group if each.ruling.is_decided]
        richest = sorted(passed, key=lambda each: each.ruling.memory == "none")
        is_shown = bool(richest) and all(each.ruling.memory == "none" for each in group)
        richer = [each for each in group if each.ruling.memory != "none" and not is_shown]
        yield (
            faulted
            or puzzling
            or [h for h in richest if h in richer or is_shown]
            or richer
            or group
        )[0]


def evidence_of(hearing: Hearing, file: str, demanded: str | None) -> Evidence:
    ruling, traced = hearing.ruling, hearing.traced
    findings, method, update = ruling.findings, ruling.method, ruling.ledger.places[0]
    # While a learner only explores, nothing but its name tells its actions from its states.
    if ruling.target == "state" and "sarsa" in f"{update.function} {Path(file).stem}".lower():
        method = method_with(ruling.memory, "played")
    entry = hearing.errand.entry
    started = entry.call or os.path.relpath(entry.file, os.path.dirname(file))
    how = "on a probe" if traced.reading else f"as `{started}` ran"
    notes = (f"watched {how}: {len(ruling.ledger.backups)} updates at line {update.line}",)
    reading = traced.reading or Reading(otherwise=Warrant("observed"))
    cause = next(iter(ruling.doubts.values()), "")
    cause = cause or "it is none of the methods that tdcheck knows" * (method is None)
    cause = cause and f"{'as tdcheck ran it' if traced.reading else 'in its own run'} {cause}"
    if method and demanded not in (None, method.name) and not (cause or findings.faults):
        other = f"{method.trait}, which is {method.title}"
        asked = METHODS.get(demanded or "")
        # A run may fail to show a trace or a model, but not what it bootstraps from.
        if (
            asked
            and asked.memory == method.memory
            and "state" not in asked.targets + method.targets
        ):
            findings.observe("other-algorithm", message=other, rests_on=(CALL,))
        else:
            cause = f"as it ran it {other}"
    method = METHODS.get(demanded or "", method)
    statuses = {"update": "pass"} | findings.statuses | dict.fromkeys(ruling.doubts, "unchecked")
    checks = method.checks if method else ("update",)
    return Evidence(
        algorithm=method.name if method else None,
        observations=tuple(findings.observations),
        reading=replace(reading, notes=(*reading.notes, *notes)),
        checks={check: statuses.get(check, "blocked") for check in checks},  # type: ignore[misc]
        warnings=tuple(findings.warnings),
        variants=tuple(findings.variants),
        inferred=findings.inferred,
        cause=cause,
        remedy=_LEARNS_MORE * ruling.is_puzzling,
        file=update.file,
        line=update.line,
        demanded=bool(demanded),
    )
