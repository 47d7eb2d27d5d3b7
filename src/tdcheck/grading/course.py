"""Grades a whole class."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from tdcheck.grading import pages, spreadsheets
from tdcheck.grading.assignment import Assignment, read_assignment
from tdcheck.grading.download import Download
from tdcheck.grading.errors import Refusal, UsageError
from tdcheck.grading.examiner import Job, Record
from tdcheck.grading.marking import mark_task
from tdcheck.grading.pool import examine_all
from tdcheck.grading.results import FORMAT, Mark, Results, Student
from tdcheck.grading.roster import read_roster
from tdcheck.grading.store import Store, kept_seed
from tdcheck.isolation.sandbox import Confinement

TRUST_FLAG = "--trust-submissions"
_MAX_DEFAULT_JOBS = 16


class Outcome(NamedTuple):
    results: Results
    files: list[str]  # those written, but for the students' pages
    unchanged: int  # students whose stored verdicts still held
    remarks: list[str]


def grade_class(
    assignment_file: Path,
    submissions: Path,
    out: Path,
    *,
    seed: int | None = None,
    jobs: int | None = None,
    worksheet: Path | None = None,
    trust: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Outcome:
    assignment = read_assignment(assignment_file)
    sheet = spreadsheets.Worksheet(worksheet) if worksheet else None
    confinement = Confinement.available()
    if not (trust or (confinement.landlock and confinement.seccomp)):
        raise UsageError(
            "submissions cannot be confined here: that takes Linux 5.13 or later, with Landlock "
            f"and seccomp. To let the class's code read and do all that you can, pass {TRUST_FLAG}"
        )
    if submissions.resolve().is_relative_to(out.resolve()):
        raise UsageError(f"--out must be a folder of its own, but {out} holds the submissions")
    ours = [out, assignment_file, *(assignment_file.parent / f for f in assignment.course_files)]
    try:
        with contextlib.closing(Download(submissions)) as download:
            roster = read_roster(download, ignoring=[*ours, worksheet or out])
    except Refusal as refusal:
        raise UsageError(f"{refusal}; give a folder or zip of submissions") from None
    if sheet and not any(entry.student.platform == "moodle" for entry in roster):
        raise UsageError(f"--worksheet needs Moodle's own download, which {submissions} is not")

    store = Store(out)
    job = Job(
        assignment=assignment,
        home=assignment_file.parent,
        submissions=submissions,
        records=store.records,
        seed=kept_seed(store.seed_file, seed),
        confinement=confinement,
        secrets=(submissions, out, assignment_file),
    )
    records: dict[int, Record] = {}
    progress(0, len(roster))
    for index, record in examine_all(job, roster, jobs or _cores()):
        records[index] = record
        progress(len(records), len(roster))

    names = pages.page_names(entry.student.name for entry in roster)
    marks = [mark(assignment, roster[i].student, records[i], page) for i, page in enumerate(names)]
    results = Results(
        format=FORMAT, title=assignment.title, points=assignment.points, students=marks
    )
    moodle, remarks = sheet.filled(results) if sheet else (None, [])
    summaries = {
        "results.json": msgspec.json.format(msgspec.json.encode(results), indent=1),
        "index.html": pages.class_page(results),
        "canvas.csv": spreadsheets.canvas(results),
        "moodle.csv": moodle,
        "grades.csv": spreadsheets.grades(results),
    }
    written = {name: data for name, data in summaries.items() if data}

    def files() -> Iterator[tuple[str, bytes]]:
        yield from ((each.page, pages.student_page(results, each)) for each in marks)
        yield from written.items()

    remarks += [f"a file that you had edited is kept as {path}" for path in store.publish(files())]
    unchanged = sum(not record.fresh for record in records.values())
    return Outcome(results, sorted(written), unchanged, remarks)


def mark(assignment: Assignment, student: Student, record: Record, page: str = "") -> Mark:
    tasks = tuple(map(mark_task, assignment.tasks, record.attempts))
    reasons = list(record.flags)
    if doubtful := [task.title for task in tasks if task.review]:
        reasons.append(f"could not be checked: {', '.join(doubtful)}")
    status: Literal["graded", "review", "refused"] = "review" if reasons else "graded"
    if record.refusal:
        status, reasons = "refused", [record.refusal]
    return Mark(
        student=student,
        total=round(sum(task.earned for task in tasks), 2),
        status=status,
        reasons=tuple(reasons),
        notes=tuple(record.notes),
        page=page,
        tasks=tasks,
    )


def _cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MAX_DEFAULT_JOBS)
