"""Grades a whole class."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tdcheck.grading import canvas, lateness, moodle, overrides, pages
from tdcheck.grading.assignment import Assignment
from tdcheck.grading.crowding import with_rivals
from tdcheck.grading.download import Download
from tdcheck.grading.errors import Refusal, UsageError
from tdcheck.grading.examiner import Job, Record
from tdcheck.grading.feedback import feedback_zip
from tdcheck.grading.gradebooks import Exported, grades
from tdcheck.grading.intake import Submission, read_submissions
from tdcheck.grading.layouts import Layout
from tdcheck.grading.model_answer import as_set
from tdcheck.grading.people import Directory
from tdcheck.grading.pool import Pile, examine_all
from tdcheck.grading.results import FORMAT, Results, Student
from tdcheck.grading.roster import Roster
from tdcheck.grading.store import EXPORTED, ORIGIN, OVERRIDDEN, RESULTS, Origin, Store, kept_seed
from tdcheck.grading.totals import mark
from tdcheck.isolation.sandbox import Confinement
from tdcheck.repository.pool import usable_cores

TRUST_FLAG = "--trust-submissions"
_MAX_DEFAULT_JOBS = 16


class GradedClass(NamedTuple):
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
    roster: Path | None = None
    seed: int | None = None
    jobs: int | None = None
    trust: bool = False


def grade_class(
    order: Order, progress: Callable[[int, int], None] = lambda done, total: None
) -> GradedClass:
    confinement = Confinement.available()
    if not (order.trust or (confinement.landlock and confinement.seccomp)):
        raise UsageError(
            "submissions cannot be confined here: that takes Linux 5.13 or later, with Landlock "
            f"and seccomp. To let the class's code read and do all that you can, pass {TRUST_FLAG}"
        )
    assignment = as_set(order.assignment)
    worksheet = moodle.Worksheet(order.worksheet) if order.worksheet else None
    gradebook = canvas.Gradebook(order.gradebook, assignment.title) if order.gradebook else None
    submissions, remarks = _take_in(order, assignment, worksheet)
    students = Directory(each.student for each in submissions)
    remarks += lateness.cautions(assignment.late, students)
    extensions = lateness.extensions(assignment.late, students)
    store = Store(order.out)
    with store.locked():
        origin = store.origin(order.assignment, order.submissions)
        store.admit(assignment.title, {task.title for task in assignment.tasks}, origin)
        overruled = overrides.read_overrides(order.out / overrides.FILE, assignment, students)
        job = Job(
            assignment=assignment,
            home=order.assignment.parent,
            seed=kept_seed(store.seed_file, order.seed),
            confinement=confinement,
            secrets=(order.submissions, *_ours(order, assignment, shared=False)),
        )
        records = _examine(
            job, Pile(order.submissions, store.records), submissions, order, progress
        )
        names = pages.page_names(student.name for student in students.students)
        marks = []
        for entry, record, page in zip(submissions, records, names, strict=True):
            student = entry.student
            own = mark(assignment, student, record, overruled.get(student), extensions.get(student))
            marks.append(replace(own, page=page, files=entry.places))
        results = Results(
            format=FORMAT, title=assignment.title, points=assignment.points, students=marks
        )
        remarks += _outdated(store, students.students, records, overruled)
        files, notes = _publish(store, results, origin, worksheet, gradebook)
    return GradedClass(results, files, sum(not record.fresh for record in records), remarks + notes)


def _ours(order: Order, assignment: Assignment, *, shared: bool) -> list[Path]:
    """The instructor's files, which may lie among the submissions."""
    names = [assignment.solution, *[assignment.starter, *assignment.course_files] * shared]
    given = order.out, order.assignment, order.worksheet, order.gradebook, order.roster
    return [*filter(None, given), *(order.assignment.parent / name for name in names if name)]


def _take_in(
    order: Order, assignment: Assignment, worksheet: moodle.Worksheet | None
) -> tuple[list[Submission], list[str]]:
    if order.submissions.resolve().is_relative_to(order.out.resolve()):
        raise UsageError(f"--out must be a folder of its own, but {order.out} holds submissions")
    try:
        with contextlib.closing(Download(order.submissions)) as download:
            ours = _ours(order, assignment, shared=True)
            submissions = read_submissions(download, order.layout, ignoring=ours)
            platforms = {entry.student.platform for entry in submissions}
            if order.layout is None and platforms == {""}:
                submissions = with_rivals(download, submissions, assignment)
    except Refusal as refusal:
        raise UsageError(f"{refusal}; give a folder or zip of submissions") from None
    for option, platform in (("worksheet", "moodle"), ("gradebook", "canvas")):
        if getattr(order, option) and platform not in platforms:
            raise UsageError(
                f"--{option} needs {platform.title()}'s own download, "
                f"which {order.submissions} is not"
            )
    if worksheet:
        submissions = worksheet.timed(submissions)
    return Roster(order.roster).joined(submissions) if order.roster else (submissions, [])


def _examine(
    job: Job,
    pile: Pile,
    submissions: list[Submission],
    order: Order,
    progress: Callable[[int, int], None],
) -> list[Record]:
    records: dict[int, Record] = {}
    jobs = order.jobs or min(usable_cores(), _MAX_DEFAULT_JOBS)
    progress(0, len(submissions))
    with contextlib.closing(examine_all(job, pile, submissions, jobs)) as done:
        for index, record in done:
            records[index] = record
            progress(len(records), len(submissions))
    return [records[index] for index in range(len(submissions))]


def _outdated(
    store: Store,
    students: list[Student],
    records: list[Record],
    overruled: dict[Student, dict[overrides.Target, overrides.Override]],
) -> list[str]:
    """An override outlives the files that it was meant for, so say when they have changed."""
    before, now, remarks = store.recall(OVERRIDDEN, dict[str, str]) or {}, {}, []
    for student, record in zip(students, records, strict=True):
        given = overruled.get(student, {}).items()
        if marks := sorted(f"{to}={each.mark}" for to, each in given if each.mark is not None):
            key = f"{student.name} {marks}"
            now[key] = before.get(key, record.content)
            if now[key] != record.content:
                remarks.append(f"{student.name} has new files, but {overrides.FILE} still prevails")
    store.remember(OVERRIDDEN, now)
    return remarks


def _publish(
    store: Store,
    results: Results,
    origin: Origin,
    worksheet: moodle.Worksheet | None,
    gradebook: canvas.Gradebook | None,
) -> tuple[list[str], list[str]]:
    exported = Exported(store.recall(EXPORTED, dict[str, list[str]]) or {})
    for_moodle, remarks = worksheet.filled(results, exported) if worksheet else (None, [])
    if gradebook:
        for_canvas, remarks = gradebook.filled(results, exported)
    else:
        for_canvas = canvas.as_percentages(results, exported)
    is_folder = (store.folder / origin.submissions).is_dir()
    summaries = {
        RESULTS: msgspec.json.format(msgspec.json.encode(results), indent=1),
        "index.html": pages.class_page(results, origin.submissions, is_folder=is_folder),
        "canvas.csv": for_canvas,
        "moodle.csv": for_moodle,
        "feedback.zip": feedback_zip(results),
        "grades.csv": grades(results),
    }
    written = {name: data for name, data in summaries.items() if data}

    def files() -> Iterator[tuple[str, bytes]]:
        yield from ((each.page, pages.student_page(results, each)) for each in results.students)
        yield from written.items()

    if earlier := store.keep_earlier(results, origin):
        remarks.append(f"the last results covered other work, and are kept in {earlier}")
    store.remember(EXPORTED, exported.cells)
    remarks += [f"a file that you had edited is kept as {path}" for path in store.publish(files())]
    store.remember(ORIGIN, origin)
    with contextlib.suppress(FileExistsError), open(store.folder / overrides.FILE, "xb") as file:
        file.write(overrides.first_draft(results.students))
    return sorted([*written, overrides.FILE]), remarks
