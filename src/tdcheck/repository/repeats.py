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
    found = [(j, r, os.path.realpath(j.path)) for j, own in reports.items() for r in own]
    users: dict[str, set[str]] = defaultdict(set)  # the files whose verdicts a file took part in
    ids: dict[str, set[str]] = defaultdict(set)
    for job, report, file in found:
        ids[file].update(fault.id for fault in report.faults)
        if report.verdict != "unchecked":
            for other in opened[job] - {file}:
                users[other].add(file)

    watched = {
        (file, os.path.realpath(os.path.join(os.path.dirname(job.path), report.entry)))
        for job, report, file in found
        if report.entry
    }

    def is_part(job: FileJob, report: Report, file: str) -> bool:
        if report.cause == SEEMS_TO_LEARN:
            return bool(users[file])  # a helper, examined with the learner that imports it
        # A driver was run to watch another file's learner, and adds no update or fault.
        return report.target != job.label and any(
            {fault.id for fault in report.faults} <= ids[learner]
            and (learner, file) in watched
            and not seems_to_learn(Path(file))
            for learner in users[file] & opened[job]
        )

    found = [each for each in found if each[0].is_named or not is_part(*each)]
    at_home = {
        place
        for _, report, file in found
        for place in map(_placed, report.faults)
        if place[0] == file
    }
    given = set()
    for job, report, file in found:
        places = [*map(_placed, report.faults)]
        is_anothers = bool(places) and all(each in at_home and each[0] != file for each in places)
        # One function may hold several rules, each with a verdict of its own.
        identity = file, report.target.removeprefix(job.label), report.algorithm, *report.ids
        if identity not in given and (job.is_named or not is_anothers):
            given.add(identity)
            yield job, report


def _placed(fault: Finding) -> tuple[str, str, int]:
    return os.path.realpath(fault.file), fault.id, fault.line
