"""The rulings on one traced run, and the evidence that each of them makes."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from tdcheck.algorithms.methods import METHODS, method_with
from tdcheck.backups import settings, tallies
from tdcheck.backups.bandits import NOT_AVERAGED
from tdcheck.backups.judging import judge
from tdcheck.backups.ruling import Ruling
from tdcheck.backups.signs import is_named_off_policy
from tdcheck.model.backups import Ledger, Traced
from tdcheck.model.evidence import Evidence
from tdcheck.model.own_run import Errand, Stream
from tdcheck.model.warrant import CALL, Reading, Warrant

_REMEDY = (
    "That is no rule that tdcheck knows; docs/catalogue.md lists those that it does. "
    "With an adapter (docs/adapters.md) and --as, any departure from the method is a fault."
)
_AMPLE = 200  # backups


class Hearing(NamedTuple):
    """A ruling, and the run that it is on."""

    ruling: Ruling
    traced: Traced
    errand: Errand


def hearings_of(traced: Traced, errand: Errand) -> Iterator[Hearing]:
    streams = [stream for stream in traced.run.streams if not stream.is_appended]
    with np.errstate(all="ignore"):
        rulings = [ruling for ledger in traced.ledgers if (ruling := _judged(ledger, streams))]
        # Two counts may be of anything, as in Thompson sampling.
        counted = (_judged(ledger, streams) for ledger in tallies.joined(traced.ledgers))
        rulings += [ruling for ruling in counted if ruling and ruling.is_decided]
    for ruling in rulings:
        settings.check(ruling, traced.given)
        if errand.is_contrived:
            ruling.keep_to_the_rule()
        # A dutch trace, or a model's mean, is moved much as weights are.
        is_aside = ruling.memory == "episode" and any(r.memory != "episode" for r in rulings)
        # Counts are added up much as rewards are, and a bound depends on them too.
        is_aside |= _is_of_sums(ruling) and any(_counts_for(ruling, r) for r in rulings)
        # Sums may be compared for a report, while other estimates are learned.
        is_a_report = _is_of_sums(ruling) and NOT_AVERAGED in (f.id for f in ruling.findings.faults)
        is_a_report &= any(r.is_decided and not r.is_closed for r in rulings)
        if not (is_a_report or (is_aside and ruling.is_puzzling)):
            yield Hearing(ruling, traced, errand)


def _may_be_sarsa(ruling: Ruling) -> bool:
    """Whether it may be a faulty SARSA that seldom explored, or one with a maximum in it."""
    backups = ruling.ledger.backups
    is_brief = len(backups) < _AMPLE and not any(backup.pick for backup in backups)
    is_naive = "naive-traces" in ruling.findings.variants
    return ruling.target == "best" and (is_brief or is_naive) and not ruling.findings.faults


def _is_of_sums(ruling: Ruling) -> bool:
    return all(backup.is_total for backup in ruling.ledger.backups)


def _counts_for(sums: Ruling, other: Ruling) -> bool:
    choices = {backup.choice for backup in sums.ledger.backups} - {()}
    return other.is_decided and any(backup.choice in choices for backup in other.ledger.backups)


def _judged(ledger: Ledger, streams: list[Stream]) -> Ruling | None:
    try:
        return judge(ledger, streams)
    except (ArithmeticError, LookupError, ValueError) as error:
        ruling = Ruling(ledger)
        ruling.puzzle("update", f"tdcheck could not read its updates ({error!r})")
        return ruling


def evidence_of(hearing: Hearing, file: str, demanded: str | None) -> Evidence:
    ruling, traced = hearing.ruling, hearing.traced
    findings, method, update = ruling.findings, ruling.method, ruling.ledger.places[0]
    # While a learner only explores, nothing but its name tells its actions from its states.
    names = f"{update.function} {Path(file).stem}".lower()
    if ruling.target == "state" and "sarsa" in names:
        method = method_with(ruling.memory, "played")
    if "sarsa" in names and not (demanded or is_named_off_policy(update)) and _may_be_sarsa(ruling):
        ruling.miss("update", "it bootstrapped from its best action, though it is named like SARSA")
    entry = hearing.errand.entry
    started = os.path.relpath(entry.file, os.path.dirname(file))
    how = "on a probe" if traced.reading else f"as `{entry.call or started}` ran"
    if made_up := traced.run.invention:
        how = f"on a world made up in place of {(made_up.stands_for or ['its own'])[-1]}"
    notes = (f"watched {how}: {len(ruling.ledger.backups)} updates at line {update.line}",)
    observed = Reading(otherwise=Warrant("observed"), entry=started, raised_at=traced.run.raised_at)
    reading = traced.reading or replace(observed, line=update.line, is_made_up=bool(made_up))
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
        remedy=_REMEDY * ruling.is_puzzling,
        file=update.file,
        line=update.line,
        demanded=bool(demanded),
    )
