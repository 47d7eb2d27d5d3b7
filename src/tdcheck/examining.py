"""Turns one file, or one object in this process, into its reports."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tdcheck.isolation import LoadFailure, open_subjects
from tdcheck.isolation.access import launcher_for
from tdcheck.isolation.launch import Launcher
from tdcheck.model.options import Options
from tdcheck.model.report import Report
from tdcheck.model.run import Subject
from tdcheck.repository.targets import Job
from tdcheck.verdict.conviction import convict, unloaded
from tdcheck.verdict.judging import judge


def examine_object(target: Any, options: Options) -> Report:
    from tdcheck.drive import subject_for

    subject = subject_for(target, options.bind)
    report = _judge(subject, subject.name, options)
    if report.file:
        report = replace(report, target=f"{report.file}:{subject.name}")
    return report


def examine_file(job: Job, options: Options) -> list[Report]:
    """One report for each learner, or for what could not be read. Empty if there is neither."""
    if not (os.path.isfile(job.path) and os.access(job.path, os.R_OK)):
        failure = LoadFailure("it is not a file that can be read", os.path.abspath(job.path))
        return [_unloaded(job, failure, options)]
    launcher = launcher_for(Path(job.path), map(Path, options.allow_read), trust=options.trust)
    return _drive(job, options, launcher)


def _drive(job: Job, options: Options, launcher: Launcher) -> list[Report]:
    try:
        with open_subjects(
            job.path, job.name, overrides=options.bind, search=job.search, launcher=launcher
        ) as subjects:
            return [_judge(each, f"{job.label}:{each.name}", options) for each in subjects]
    except LoadFailure as failure:
        return [_unloaded(job, failure, options)]


def _judge(subject: Subject, target: str, options: Options) -> Report:
    return judge(
        subject,
        target=target,
        algorithm=options.algorithm,
        seed=options.seed,
        strict=options.strict,
        convergence=options.convergence,
    )


def _unloaded(job: Job, failure: LoadFailure, options: Options) -> Report:
    evidence = unloaded(failure.message, failure.file, failure.line, own_fault=failure.own_fault)
    target = f"{job.label}:{job.name}" if job.name else job.label
    return convict(replace(evidence, algorithm=options.algorithm), target=target, seed=options.seed)
