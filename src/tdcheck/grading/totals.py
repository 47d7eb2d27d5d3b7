"""A student's whole mark: the tasks, what the instructor has overridden, and lateness."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from msgspec.structs import replace

from tdcheck.grading.assignment import Assignment
from tdcheck.grading.examiner import Record
from tdcheck.grading.lateness import penalty_percent
from tdcheck.grading.marking import mark_task
from tdcheck.grading.overrides import LATE, TOTAL, Override, Target
from tdcheck.grading.results import Mark, Student, TaskMark

_NONE = Override()


def mark(
    assignment: Assignment,
    student: Student,
    record: Record,
    overrides: Mapping[Target, Override] | None = None,
    extension: object = None,
) -> Mark:
    overrides = overrides or {}
    tasks = tuple(
        _overridden(mark_task(task, attempt), overrides.get(index, _NONE))
        for index, (task, attempt) in enumerate(zip(assignment.tasks, record.attempts, strict=True))
    )
    settled = {index for index, task in enumerate(tasks) if task.overridden}
    reasons = [flag.reason for flag in record.flags if not settled.issuperset(flag.tasks)]
    if doubtful := [task.title for task in tasks if task.review]:
        reasons.append(f"could not be checked: {', '.join(doubtful)}")
    status: Literal["graded", "review", "refused", "absent"] = "graded"
    if record.is_absent and not settled:
        status = "absent"

    # Rounded once, so that three tasks of 8.33 make 25.
    earned = sum(t.earned if t.overridden else sum(c.earned for c in t.checks) for t in tasks)
    late, total = overrides.get(LATE, _NONE), overrides.get(TOTAL, _NONE)
    percent = penalty_percent(assignment.late, student, extension)
    if percent is None and late.mark is None:
        reasons.append("it is late, and the download does not say by how many days")
    penalty = assignment.points * (percent or 0) / 100 if late.mark is None else late.mark
    penalty = min(penalty, earned)

    if total.mark is not None:
        status, reasons, earned, penalty = "graded", [], total.mark, 0.0
        tasks = tuple(replace(task, review=False) for task in tasks)
    elif record.refusal and doubtful:
        status, reasons = "refused", [record.refusal]
    elif reasons:
        status = "review"
    return Mark(
        student=replace(student, late=student.late or percent != 0),
        total=round(earned - penalty, 2),
        status=status,
        reasons=tuple(reasons),
        notes=tuple(record.notes),
        page="",
        tasks=tasks,
        penalty=round(penalty, 2),
        overridden=total.mark is not None,
        comment=" ".join(filter(None, (total.comment, late.comment))),
    )


def _overridden(task: TaskMark, override: Override) -> TaskMark:
    task = replace(task, comment=override.comment)
    if override.mark is None:
        return task
    return replace(task, earned=override.mark, review=False, overridden=True)
