"""Turns one file, or one object in this process, into its reports."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tdcheck.algorithms.methods import METHODS
from tdcheck.backups.signs import NEURAL, is_neural, is_only_neural, suggests_backups
from tdcheck.checks.findings import Findings
from tdcheck.checks.sharing import slips
from tdcheck.interpret.account import Account
from tdcheck.interpret.watching import PROBING_SECONDS, Watched, Watcher
from tdcheck.isolation import LoadFailure, open_subjects
from tdcheck.isolation.access import launcher_for
from tdcheck.isolation.launch import Launcher
from tdcheck.isolation.proxy import impatient
from tdcheck.load import LoadError, text
from tdcheck.model.evidence import Evidence
from tdcheck.model.options import Options
from tdcheck.model.own_run import Entry, Errand, Track
from tdcheck.model.report import Report
from tdcheck.model.run import Subject
from tdcheck.repository.overlooked import Doubt, doubts
from tdcheck.repository.targets import FileJob, is_readable
from tdcheck.repository.wiring import miswirings
from tdcheck.targets.catalogue import ESTIMATORS
from tdcheck.targets.protocol import Function
from tdcheck.verdict.conviction import convict, unloaded
from tdcheck.verdict.judging import examine, guess_algorithm
from tdcheck.verdict.merging import Examined, is_open, learner_name, merge, setback

_SECOND_OPINION = 1.5  # seconds of CPU time for any one probe, once the own run has a verdict


def examine_object(target: Any, options: Options) -> Report:
    from tdcheck.drive import subject_for
    from tdcheck.targets.calling.discovery import function_for

    if function := _wants_functions(options) and function_for(
        target, options.bind, options.algorithm
    ):
        return _judge_function(function, function.signature.file, options)
    subject = subject_for(target, options.bind)
    evidence = _driven(subject, options)
    report = _report(evidence, subject.name, options)
    # Its backups are read from its source, so this takes a learner that its file defines.
    kinds = {seen.kind for seen in evidence.observations}
    is_explained = "named" in kinds and "mismatch" not in kinds
    if not (report or is_explained) and os.path.isfile(report.file):
        is_suggested = options.algorithm is None and suggests_backups(
            Path(report.file), is_decided=report.verdict == "fail", has_learner=True
        )
        if options.algorithm in METHODS or is_suggested:
            report = _by_backups(report, subject.name, options)
    if report.file:
        report = replace(report, target=f"{report.file}:{subject.name}")
    return report


def _by_backups(report: Report, name: str, options: Options) -> Report:
    job = FileJob(report.file, name, report.file)
    launcher = launcher_for(Path(job.path), map(Path, options.allow_read), trust=options.trust)
    found = _with_backups(job, options, launcher, [])
    own = (_report(each.evidence, name, options) for each in found if each.name == name)
    # The object may hold other settings than its file gives it, so what it did here stands.
    is_held = options.algorithm in METHODS and report.verdict == "fail"
    better = ("fail",) if is_held else ("pass", "fail")
    return next((each for each in own if each.verdict in better), report)


def examine_file(job: FileJob, options: Options) -> list[Report]:
    """One report for each learner, or for what could not be read. Empty if there is neither."""
    file = os.path.abspath(job.path)
    if not is_readable(file):
        is_link = os.path.isdir(file) and os.path.islink(file)
        cause = "it is a link out of the folder; name it too" if is_link else "it cannot be read"
        return [_unloaded(job, LoadFailure(cause, file), options)]
    allowed = map(Path, options.allow_read)
    launcher = launcher_for(Path(job.path), allowed, trust=options.trust, era=job.era)
    reports = _examine(job, options, launcher)
    # Where something is amiss already, nothing can slip through unseen.
    if job.name is None and all(reports):
        for cause, line, is_certain in doubts(Path(file), has_learners=bool(reports))[:1]:
            reports.append(_unloaded(job, LoadFailure(cause, file, line, is_certain), options))
    if reports and all(r.verdict == "unchecked" for r in reports) and is_neural(Path(file)):
        reports = [r if r.algorithm else replace(r, cause=NEURAL, remedy="") for r in reports]
    return reports


def _examine(job: FileJob, options: Options, launcher: Launcher) -> list[Report]:
    functions: list[Function] = []
    try:
        with open_subjects(
            job.path,
            job.name,
            overrides=options.bind,
            search=job.search,
            launcher=launcher,
            functions=functions if _wants_functions(options) else None,
        ) as subjects:
            learners = [] if options.algorithm in ESTIMATORS else subjects
            watched = _watched(job, options, launcher, has_learner=bool(learners))
            driven = [Examined(each.name, _driven(each, options, watched)) for each in learners]
            others = [_judge_function(each, job.label, options) for each in functions]
    except LookupError:  # the name may be one that only the own run knows
        watched = _watched(job, options, launcher, has_learner=False)
        if job.name and (reports := _merged(job, options, launcher, watched, [])):
            return reports
        raise
    except LoadFailure as failure:
        if not failure.own_fault:
            watched = _watched(job, options, launcher, has_learner=False)
            if reports := _merged(job, options, launcher, watched, []):
                return reports
        return [_unloaded(job, failure, options)]
    return _merged(job, options, launcher, watched, driven) + others


def _merged(
    job: FileJob,
    options: Options,
    launcher: Launcher,
    watched: Watched | None,
    driven: list[Examined],
) -> list[Report]:
    found = driven
    if watched:
        watched = _on_invented_world(options, launcher, watched, driven)
        is_settled = {name: not is_open(evidence) for name, evidence in driven}
        watcher = _watcher(watched.errand.subject, options, launcher)
        watched = watcher.with_idle_learners(watched, is_settled)
        found = merge(watched, driven, os.path.abspath(job.path), options.algorithm)
    # Values that no tabular rule explains may be those of another method.
    is_decided = bool(found) and all(
        not _report(evidence, "", options).cause
        and all(seen.kind != "mismatch" for seen in evidence.observations)
        for _, evidence in found
    )
    is_suggested = options.traces
    if is_suggested is None and (watched or options.bind):
        is_suggested = suggests_backups(
            Path(job.path), is_decided=is_decided or not options.diagnoses, has_learner=bool(found)
        )
    if options.algorithm in METHODS or (is_suggested and options.algorithm is None):
        found = _with_backups(job, options, launcher, found, watched)
    if options.diagnoses and not options.entry:
        from tdcheck.symbolic.verdicts import with_text

        found = with_text(found, Path(os.path.abspath(job.path)))
    if job.name:
        names = {job.name, *(each.name for each in driven)}
        found = [each for each in found if each.name in names] or driven
    if watched and not (found or job.name) and (why := setback(watched)):
        unseen = doubts(Path(job.path), has_learners=False)[:1]
        if job.is_named and watched.run.mishap and not unseen:
            unseen = [Doubt("no learner was found", 0)]
        file = os.path.abspath(job.path)
        return [
            _unloaded(job, LoadFailure(cause + why * (not is_sure), file, line, is_sure), options)
            for cause, line, is_sure in unseen
        ]
    found[:1] = [Examined(name, _with_slips(seen, Path(job.path))) for name, seen in found[:1]]
    return [_report(evidence, f"{job.label}:{name}", options) for name, evidence in found]


def _with_slips(evidence: Evidence, file: Path) -> Evidence:
    """Adds those that only the text shows."""
    if evidence.observations:
        return evidence
    findings = Findings(warnings=[*evidence.warnings])
    with suppress(LoadError, RecursionError):
        tree = text.read(file).tree
        for message in slips(tree):
            findings.warn("shared-object", message)
        for message in miswirings(tree):
            findings.warn("setting-misrouted", message)
    return replace(evidence, warnings=tuple(findings.warnings))


def _with_backups(
    job: FileJob,
    options: Options,
    launcher: Launcher,
    found: list[Examined],
    watched: Watched | None = None,
) -> list[Examined]:
    from tdcheck.backups.verdicts import with_backups

    errand = replace(_errand(os.path.abspath(job.path), options), adopts=job.is_named)
    errand = replace(errand, avoided=watched.dead_ends if watched else ())
    stranded = watched.stranded if watched else ()
    return with_backups(found, errand, launcher, options, stranded, job.name)


def _watched(
    job: FileJob, options: Options, launcher: Launcher, *, has_learner: bool
) -> Watched | None:
    if options.bind or not options.watches or options.algorithm in (*ESTIMATORS, *METHODS):
        return None
    file = os.path.abspath(job.path)
    adopts = job.is_named and not has_learner
    errand = replace(_errand(file, options), has_learner=has_learner, adopts=adopts)
    return _watcher(file, options, launcher).watch(errand)


def _on_invented_world(
    options: Options, launcher: Launcher, watched: Watched, driven: list[Examined]
) -> Watched:
    """Probes show more than a made-up world does, so it is for code that they said nothing of."""
    kinds = {seen.kind for _, evidence in driven for seen in evidence.observations[:1]}
    if "named" in kinds or any(not _report(each.evidence, "", options).cause for each in driven):
        return watched
    errand = replace(_errand(watched.errand.subject, options), has_learner=bool(driven))
    watcher = _watcher(errand.subject, options, launcher)
    return watcher.on_invented_world(watched, errand, may_call="mismatch" not in kinds)


def _watcher(file: str, options: Options, launcher: Launcher) -> Watcher:
    def claim(track: Track) -> str | None:
        return options.algorithm or guess_algorithm(learner_name(track, file))

    return Watcher(launcher, claim)


def _errand(file: str, options: Options) -> Errand:
    # Code that its author has switched off is never run unconfined.
    may_contrive = not (options.trust or is_only_neural(Path(file)))
    only = os.path.basename(options.entry)
    errand = Errand(
        entry=Entry(file), subject=file, seed=options.seed, may_contrive=may_contrive, only=only
    )
    # An edit that is on trial needs no warnings of what comes later.
    return replace(errand, later_seconds=0 if only else errand.later_seconds * 10**options.thorough)


def _driven(subject: Subject, options: Options, watched: Watched | None = None) -> Evidence:
    if options.algorithm in METHODS:
        from tdcheck.backups.probing import examining as methods

        return methods.examine(subject, algorithm=options.algorithm, seed=options.seed)
    seen = _accounts_of(subject.name, watched) if watched else []
    if any(account.findings.faults for account in seen):  # then driving could change nothing
        return Evidence(cause="its own run showed a fault")
    is_asked_for = options.algorithm or options.convergence or options.thorough
    if watched and not is_asked_for:
        is_decided = bool(seen) and all(account.is_decided for account in seen)
        each = _SECOND_OPINION if is_decided else None
        subject = impatient(subject, in_all=PROBING_SECONDS, each=each)
    return examine(
        subject,
        algorithm=options.algorithm,
        seed=options.seed,
        convergence=options.convergence,
        thorough=options.thorough,
        diagnoses=options.diagnoses,
    )


def _accounts_of(name: str, watched: Watched) -> list[Account]:
    return [each for each in watched.accounts if each.is_within(watched.errand.subject, name)]


def _report(evidence: Evidence, target: str, options: Options) -> Report:
    report = convict(evidence, target=target, seed=options.seed, strict=options.strict)
    return replace(report, thorough=options.thorough, bound=options.bindings)


def _wants_functions(options: Options) -> bool:
    return options.algorithm is None or options.algorithm in ESTIMATORS


def _judge_function(function: Function, file: str, options: Options) -> Report:
    from tdcheck.targets.judging import examine

    evidence = examine(function, algorithm=options.algorithm, seed=options.seed)
    target = f"{file}:{function.signature.name}".removeprefix(":")
    return convict(evidence, target=target, seed=options.seed, strict=options.strict)


def _unloaded(job: FileJob, failure: LoadFailure, options: Options) -> Report:
    evidence = unloaded(failure.message, failure.file, failure.line, own_fault=failure.own_fault)
    target = f"{job.label}:{job.name}" if job.name else job.label
    return convict(replace(evidence, algorithm=options.algorithm), target=target, seed=options.seed)
