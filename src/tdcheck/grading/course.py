"""Grades a whole class."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from tdcheck.grading import canvas, moodle, pages
from tdcheck.grading.assignment import Assignment, read_assignment
from tdcheck.grading.crowding import look_for_crowds
from tdcheck.grading.download import Download
from tdcheck.grading.errors import Refusal, UsageError
from tdcheck.grading.examiner import Job, Record
from tdcheck.grading.gradebooks import Exported, grades
from tdcheck.grading.intake import Submission, read_submissions
from tdcheck.grading.layouts import Layout
from tdcheck.grading.marking import mark_task
from tdcheck.grading.pool import examine_all
from tdcheck.grading.results import FORMAT, Mark, Results, Student
from tdcheck.grading.store import EXPORTED, ORIGIN, RESULTS, Store, kept_seed
from tdcheck.isolation.sandbox import Confinement

TRUST_FLAG = "--trust-submissions"
_MAX_DEFAULT_JOBS = 16


class Outcome(NamedTuple):
    results: Results
    files: list[str]  # those written, but for the students' pages
    unchanged: int  # students whose stored verdicts still held
    remarks: list[str]


class Order(Struct, frozen=True, kw_only=True):
    """What the instructor asked for."""

    assignment: Path
    submissions: Path
    out: Path
    layout: Layout | None = None
    worksheet: Path | None = None
    gradebook: Path | None = None
    seed: int | None = None
    jobs: int | None = None
    trust: bool = False


def grade_class(
    order: Order, progress: Callable[[int, int], None] = lambda done, total: None
) -> Outcome:
    assignment = read_assignment(order.assignment)
    worksheet = order.worksheet and moodle.Worksheet(order.worksheet)
    gradebook = order.gradebook and canvas.Gradebook(order.gradebook, assignment.title)
    confinement = Confinement.available()
    if not (order.trust or (confinement.landlock and confinement.seccomp)):
        raise UsageError(
            "submissions cannot be confined here: that takes Linux 5.13 or later, with Landlock "
            f"and seccomp. To let the class's code read and do all that you can, pass {TRUST_FLAG}"
        )
    submissions, remarks = _take_in(order, assignment)
    store = Store(order.out)
    with store.locked():
        origin = store.origin(order.assignment, order.submissions)
        store.admit(assignment.title, {task.title for task in assignment.tasks}, origin)
        job = Job(
            assignment=assignment,
            home=order.assignment.parent,
            submissions=order.submissions,
            records=store.records,
            seed=kept_seed(store.seed_file, order.seed),
            confinement=confinement,
            secrets=(order.submissions, order.out, order.assignment),
        )
        records: dict[int, Record] = {}
        progress(0, len(submissions))
        with contextlib.closing(examine_all(job, submissions, order.jobs or _cores())) as examined:
            for index, record in examined:
                records[index] = record
                progress(len(records), len(submissions))
        names = pages.page_names(entry.student.name for entry in submissions)
        marks = [
            mark(assignment, submissions[index].student, records[index], page)
            for index, page in enumerate(names)
        ]
        results = Results(
            format=FORMAT, title=assignment.title, points=assignment.points, students=marks
        )
        if earlier := store.keep_earlier(results, origin):
            remarks.append(f"the last results covered other work, and are kept in {earlier}")
        files, notes = _publish(store, results, worksheet, gradebook)
        store.remember(ORIGIN, origin)
    unchanged = sum(not record.fresh for record in records.values())
    return Outcome(results, files, unchanged, remarks + notes)


def _take_in(order: Order, assignment: Assignment) -> tuple[list[Submission], list[str]]:
    if order.submissions.resolve().is_relative_to(order.out.resolve()):
        raise UsageError(
            f"--out must be a folder of its own, but {order.out} holds the submissions"
        )
    ours = [order.out, order.assignment, *filter(None, (order.worksheet, order.gradebook))]
    ours += [order.assignment.parent / file for file in assignment.course_files]
    try:
        with contextlib.closing(Download(order.submissions)) as download:
            submissions = read_submissions(download, order.layout, ignoring=ours)
            platforms = {entry.student.platform for entry in submissions}
            is_guessed = order.layout is None and platforms == {""}
            remarks = look_for_crowds(download, submissions, assignment) if is_guessed else []
    except Refusal as refusal:
        raise UsageError(f"{refusal}; give a folder or zip of submissions") from None
    for option, platform in (("worksheet", "moodle"), ("gradebook", "canvas")):
        if getattr(order, option) and platform not in platforms:
            raise UsageError(
                f"--{option} needs {platform.title()}'s own download, "
                f"which {order.submissions} is not"
            )
    return submissions, remarks


def _publish(
    store: Store,
    results: Results,
    worksheet: moodle.Worksheet | None,
    gradebook: canvas.Gradebook | None,
) -> tuple[list[str], list[str]]:
    exported = Exported(store.recall(EXPORTED, dict[str, list[str]]) or {})
    for_moodle, remarks = worksheet.filled(results, exported) if worksheet else (None, [])
    if gradebook:
        for_canvas, remarks = gradebook.filled(results, exported)
    else:
        for_canvas = canvas.as_percentages(results, exported)
    summaries = {
        RESULTS: msgspec.json.format(msgspec.json.encode(results), indent=1),
        "index.html": pages.class_page(results),
        "canvas.csv": for_canvas,
        "moodle.csv": for_moodle,
        "grades.csv": grades(results),
    }
    written = {name: data for name, data in summaries.items() if data}

    def files() -> Iterator[tuple[str, bytes]]:
        yield from ((each.page, pages.student_page(results, each)) for each in results.students)
        yield from written.items()

    store.remember(EXPORTED, exported.cells)
    remarks += [f"a file that you had edited is kept as {path}" for path in store.publish(files())]
    return sorted(written), remarks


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
