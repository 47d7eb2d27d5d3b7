"""A learner can be reached from several files. It is reported once, under the one that holds it."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from tdcheck.model.report import Finding, Report
from tdcheck.repository.overlooked import SEEMS_TO_LEARN, seems_to_learn
from tdcheck.repository.targets import FileJob


def each_once(
    reports: Mapping[FileJob, list[Report]], opened: Mapping[FileJob, set[str]]
) -> Iterator[tuple[FileJob, Report]]:
    """`opened` holds the real path of every file that was opened in checking each job."""
    faults: dict[str, set[tuple[str, str, int]]] = defaultdict(set)
    users: dict[str, set[str]] = defaultdict(set)  # the files whose verdicts a file took part in
    for job, own in reports.items():
        file = os.path.realpath(job.path)
        faults[file].update(_placed(fault) for report in own for fault in report.faults)
        if any(report.verdict != "unchecked" for report in own):
            for other in opened[job] - {file}:
                users[other].add(file)

    def is_repeat(job: FileJob, report: Report, file: str) -> bool:
        if report.faults:
            placed = map(_placed, report.faults)
            return all(fault[0] != file and fault in faults[fault[0]] for fault in placed)
        if report.cause == SEEMS_TO_LEARN:
            return bool(users[file])  # a helper, examined with the learner that imports it
        # A driver: it imports a learner, ran when that was checked, and has no update of its own.
        is_driver = report.target != job.label and not users[file].isdisjoint(opened[job])
        return is_driver and not seems_to_learn(Path(file))

    given = set()
    for job, own in reports.items():
        file = os.path.realpath(job.path)
        for report in own:
            identity = file, report.target.removeprefix(job.label)
            if identity not in given and (job.is_named or not is_repeat(job, report, file)):
                given.add(identity)
                yield job, report


def _placed(fault: Finding) -> tuple[str, str, int]:
    return os.path.realpath(fault.file), fault.id, fault.line
