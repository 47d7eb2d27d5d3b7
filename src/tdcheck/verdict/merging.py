"""Joins what a file's own run showed with what driving its learners showed."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from tdcheck.algorithms import ALGORITHMS
from tdcheck.algorithms.one_step import DOUBLE_Q, EXPECTED_SARSA, Q_LEARNING, SARSA, TD0
from tdcheck.algorithms.planning_faults import NEGATIVE_VALUES
from tdcheck.checks.catalogue import WARNINGS
from tdcheck.interpret.account import Account
from tdcheck.interpret.bellman import has_losses
from tdcheck.interpret.watching import Watched
from tdcheck.model.evidence import Evidence, Observation
from tdcheck.model.own_run import SCRIPT, Track
from tdcheck.model.report import Finding
from tdcheck.model.warrant import CALL, Reading, Warrant
from tdcheck.repository.overlooked import seems_to_learn
from tdcheck.verdict.conviction import lacking

_ONE_STEP = {each.name for each in (TD0, SARSA, EXPECTED_SARSA, Q_LEARNING, DOUBLE_Q)}
_REMEDY = "An adapter (docs/adapters.md) has it judged on tdcheck's own probes."
# A run in which it did explore refutes these.
_NEEDS_NO_EPSILON = ("no-exploration", "explores-too-little")
# Probes see more of these than one run does.
_SETTLED_BY_PROBES = {"no-terminal-mask", "truncated-ignored", "last-steps-unlearned"}
_SETTLED_BY_PROBES |= {"other-exploration", "name-mismatch"}


class Examined(NamedTuple):
    name: str
    evidence: Evidence


def learner_name(track: Track, file: str) -> str:
    """The innermost function of the file that led to its writes."""
    places = [place for place in (track.places[0], *track.callers) if place.file == file]
    return (places[0].function or SCRIPT) if places else track.places[0].function or SCRIPT


def merge(
    watched: Watched, driven: Sequence[Examined], file: str, demanded: str | None
) -> list[Examined]:
    """Each learner once. A function that only calls learners, or computes for one, gives way."""
    own_accounts = [each for each in watched.accounts if each.track.places[0].file == file]
    accounts = list(_distinct(own_accounts or watched.accounts, file))
    # Policy iteration writes its values inside a function that only evaluates.
    callers = [
        sorted(_callers(a.track, driven, file), key=lambda d: d.evidence.algorithm != a.algorithm)
        if a.track.sweeps
        else _callers(a.track, driven, file)
        for a in accounts
    ]
    merged = []
    for account, around in zip(accounts, callers, strict=True):
        own = _evidence(account, watched, file, demanded)
        if around and sum(others[:1] == around[:1] for others in callers) == 1:
            name, probed = around[0]
            is_doubted = watched.run.invention and not own.observations and _is_in_doubt(probed)
            merged.append(Examined(name, probed if is_doubted else _joined(account, own, probed)))
        elif account.is_decided or not around:
            merged.append(Examined(learner_name(account.track, file), own))
    decided = [c for each, c in zip(accounts, callers, strict=True) if each.is_decided]
    names = {each.name for each in merged} | {each.name for around in decided for each in around}
    helpers = {
        p.function for a in accounts if a.is_decided for p in a.track.helpers if p.file == file
    }
    helping = (each for each in driven if any(encloses(each.name, name) for name in helpers))
    names |= {each.name for each in helping if is_open(each.evidence)}
    rest = [each for each in driven if each.name not in names]
    if not watched.accounts:
        rest = _with_mishap(rest, watched, file)
    return sorted([*merged, *rest], key=lambda each: each.evidence.line)


def is_open(driven: Evidence) -> bool:
    return bool(driven.cause) or any(lacking(seen, driven.reading) for seen in driven.observations)


def _distinct(accounts: Iterable[Account], file: str) -> Iterator[Account]:
    """One function may fill several tables, or be run several times."""
    seen: dict[str, list[Account]] = {}
    for account in sorted(accounts, key=lambda each: not each.is_decided):
        update = account.track.places[0]
        script_line = 0 if update.function else update.line
        earlier = seen.setdefault(f"{learner_name(account.track, file)} {script_line}", [])
        if all(_is_another_rule(account, each) for each in earlier):
            earlier.append(account)
            yield account


def _is_another_rule(account: Account, earlier: Account) -> bool:
    faults, earlier_faults = ([f.id for f in each.findings.faults] for each in (account, earlier))
    if account.is_decided:
        return (account.algorithm, faults) != (earlier.algorithm, earlier_faults)
    # A line that was right under one setting may write what nothing explains under another.
    is_same_line = account.track.places[0] == earlier.track.places[0]
    return account.is_puzzling and is_same_line and earlier.is_decided and not earlier_faults


def _callers(track: Track, driven: Sequence[Examined], file: str) -> list[Examined]:
    """The driven learners that the track's writes were made in, innermost first."""
    found: list[Examined] = []
    for place in (place for place in (track.places[0], *track.callers) if place.file == file):
        if place.function:
            found += [d for d in driven if f"{place.function}.".startswith(f"{d.name}.")]
        else:
            loops = [d for d in driven if d.name.startswith(SCRIPT)]
            found += [d for d in loops if d.evidence.line <= place.line][-1:]
    return found


def _evidence(account: Account, watched: Watched, file: str, demanded: str | None) -> Evidence:
    findings, track = account.findings, account.track
    update = track.places[0]
    algorithm = ALGORITHMS.get(account.algorithm or "")
    statuses = {"update": "pass"} | findings.statuses | dict.fromkeys(account.doubts, "unchecked")
    cause = next(iter(account.doubts.values()), "")
    if algorithm and account.claim not in (None, algorithm.name) and not (cause or findings.faults):
        other = f"{algorithm.trait}, which is {algorithm.title}"
        is_comparable = {account.claim, algorithm.name} <= _ONE_STEP
        if demanded and is_comparable:
            findings.observe("other-algorithm", message=other)
        elif demanded and not track.sweeps:
            cause = f"in its own run it {other}"
        elif is_comparable and not _also_keeps_its_name(account, watched):
            title = ALGORITHMS[account.claim or ""].title
            findings.warn("name-mismatch", f"is named like {title} but {other}")
    grafted = f", with it in place of `{account.graft.host}`" if account.graft else ""
    seen = f"{grafted}: {len(track.writes)} writes at line {update.line}"
    checks = algorithm.checks if algorithm else ("update",)
    return Evidence(
        algorithm=demanded or account.algorithm,
        observations=tuple(findings.observations),
        reading=replace(_reading(watched, file, seen), line=update.line),
        checks={check: statuses.get(check, "blocked") for check in checks},  # type: ignore[misc]
        warnings=tuple(findings.warnings),
        variants=tuple(findings.variants),
        inferred=findings.inferred,
        cause=cause,
        remedy=_REMEDY * bool(cause),
        file=update.file,
        line=update.line,
        demanded=bool(demanded),
    )


def _also_keeps_its_name(account: Account, watched: Watched) -> bool:
    """A switch may make another algorithm of a function that is what it is called."""
    place = account.track.places[0]
    return any(
        each.algorithm == account.claim
        and (each.track.places[0].file, each.track.places[0].function)
        == (place.file, place.function)
        for each in watched.accounts
    )


def _joined(account: Account, own: Evidence, driven: Evidence) -> Evidence:
    own = replace(own, file=driven.file or own.file, line=driven.line or own.line)
    warranted = [seen for seen in driven.observations if lacking(seen, driven.reading) is None]
    is_driven_right = not (driven.observations or driven.cause)
    if own.observations:
        return own
    if own.cause:
        if warranted or (is_driven_right and not account.is_puzzling):
            return driven
        return replace(own, remedy=driven.remedy or own.remedy)
    # Where the own run showed the code right on its world, a fault elsewhere is a warning.
    seen = {check for check, status in own.checks.items() if status == "pass"}
    standing = [each for each in warranted if not _is_outvoted(each, seen, account)]
    elsewhere = [each for each in warranted if each not in standing and each.kind == "named"]
    is_alike = driven.algorithm == own.algorithm or account.track.sweeps
    # Probes that disagree with the own run about the values may misread the rest too.
    if account.vouches and (
        not is_alike or any(o.finding.check == "update" for o in driven.observations)
    ):
        standing, elsewhere = [], elsewhere * is_alike
    if is_driven_right or standing:
        fresh = [w for w in own.warnings if w.id not in {each.id for each in driven.warnings}]
        reading = driven.reading.after(own.reading)
        warnings = (*driven.warnings, *(w for w in fresh if w.id not in _SETTLED_BY_PROBES))
        unseen = seen.intersection(c for c, s in driven.checks.items() if s == "inapplicable")
        checks = {**driven.checks, **{check: own.checks[check] for check in unseen}}
        return replace(
            driven, observations=tuple(standing), reading=reading, warnings=warnings, checks=checks
        )
    if not any(each.finding.check == "update" for each in driven.observations):
        # Probes that reproduce its updates have read it rightly, so the rest is worth a word.
        elsewhere += [each for each in driven.observations if _is_beside_the_update(each)]
        said = {each.id for each in own.warnings}
        more = [
            w for w in driven.warnings if w.id not in said and driven.checks.get("update") == "pass"
        ]
        own = replace(own, warnings=(*own.warnings, *more))
    elif is_alike:
        departs = (w for w in driven.warnings if w.id == "departs-from-rule")
        own = replace(own, warnings=(*own.warnings, *departs))
    is_said = any(each.id == "own-env-only" for each in own.warnings)
    return replace(own, warnings=(*own.warnings, *map(as_warning, elsewhere[: not is_said])))


def _is_in_doubt(driven: Evidence) -> bool:
    """A made-up world is no more the author's than a probe is, so it settles no such doubt."""
    is_stated = driven.reading.warrant(CALL).source == "stated"
    is_end_open = (driven.checks.get("update"), driven.checks.get("terminal")) == (
        "pass",
        "unchecked",
    )
    return bool(driven.observations and is_stated) or is_end_open


def _is_beside_the_update(seen: Observation) -> bool:
    return seen.kind != "crash" and seen.finding.check not in ("protocol", "parameters")


def _is_outvoted(seen: Observation, checks_seen: set[str], account: Account) -> bool:
    finding = seen.finding
    if finding.check == "exploration":
        return finding.check in checks_seen and finding.id in _NEEDS_NO_EPSILON
    if finding.id == NEGATIVE_VALUES.id and not any(map(has_losses, account.track.writes)):
        return finding.check in checks_seen  # the probes too found it right on such worlds
    if seen.kind != "named" or finding.check in ("protocol", "parameters"):
        return account.vouches or seen.kind == "crash"
    return account.vouches and finding.check in checks_seen


def encloses(name: str, function: str) -> bool:
    """Whether a learner of this name holds the function."""
    return f"{function}.".startswith(f"{name}.") or (function == SCRIPT and name.startswith(SCRIPT))


def as_warning(
    seen: Observation, how: str = "is right in its own run, but on tdcheck's probes it"
) -> Finding:
    warning = WARNINGS["own-env-only"]
    message = f"{how} {seen.finding.message}"
    return replace(seen.finding, id=warning.id, message=message, check=warning.check)


def _with_mishap(driven: list[Examined], watched: Watched, file: str) -> list[Examined]:
    """The own run showed no learner. If it crashed in one, that counts; else say how far it got."""
    mishap = watched.run.mishap
    is_broken = mishap and mishap.is_own and mishap.within
    if mishap and is_broken and (driven or seems_to_learn(Path(file))):
        here, function = mishap.frames[0], mishap.within[-1] or SCRIPT
        around = [each for each in driven if f"{function}.".startswith(f"{each.name}.")]
        crash = Finding(
            id="crash",
            message=f"crashes with {mishap.message}",
            check="update",
            file=here.file,
            line=here.line,
            source=here.source,
        )
        evidence = Evidence(
            algorithm=around[0].evidence.algorithm if around else None,
            observations=(Observation(crash, "crash"),),
            reading=_reading(watched, file),
            file=file,
            line=here.line,
        )
        others = [each for each in driven if each not in around]
        return [Examined(around[0].name if around else function, evidence), *others]
    return [
        Examined(name, replace(seen, cause=seen.cause + setback(watched)) if seen.cause else seen)
        for name, seen in driven
    ]


def setback(watched: Watched) -> str:
    """Why the own run showed no learner, as a sentence to follow another."""
    run, started = watched.run, os.path.basename(watched.errand.entry.file)
    if run.mishap:
        here = next(iter(run.mishap.frames), None)
        where = f" at {os.path.basename(here.file)}:{here.line}" if here else ""
        return f". Running {started} stopped{where}: {run.mishap.message}"
    if run.lacking:
        return f". Running {started} needs {run.lacking[0]}, which is not available"
    if here := run.out_of_time_at:
        return f". Running {started} ran out of time at {os.path.basename(here.file)}:{here.line}"
    if run.tracks:
        here = run.tracks[0].places[0]
        where = f"{os.path.basename(here.file)}:{here.line}"
        return f". Running {started} showed writes at {where}, in no form that tdcheck knows"
    if watched.has_run:
        return f". Running {started} showed no update of a table"
    return ""


def _reading(watched: Watched, file: str, seen: str = "") -> Reading:
    entry = os.path.relpath(watched.errand.entry.file, os.path.dirname(file))
    steered = ", steered to its learner" * watched.errand.steers
    call = watched.errand.entry.call
    if made_up := watched.run.invention:
        call = call.rpartition("; ")[2]
        steered = f", on a world made up in place of {(made_up.stands_for or ['its own'])[-1]}"
    note = f"watched as `{call or entry}` ran{steered}{seen}"
    observed = Reading(otherwise=Warrant("observed"), notes=(note,), entry=entry)
    return replace(observed, raised_at=watched.run.raised_at, is_made_up=bool(made_up))
