"""overrides.csv, in which the instructor settles reviews and appeals. It is only ever read."""

from __future__ import annotations

import difflib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from tdcheck.grading.assignment import Assignment
from tdcheck.grading.errors import UsageError
from tdcheck.grading.people import Directory
from tdcheck.grading.results import Mark, Student
from tdcheck.grading.sheets import Row, heading, read_sheet, write_sheet
from tdcheck.grading.text import number, printable

FILE = "overrides.csv"
TOTAL, LATE = "total", "late"
Target = int | str  # a task's index, or one of those two


class Override(Struct, frozen=True):
    mark: float | None = None
    comment: str = ""
    place: str = ""


def first_draft(marks: Iterable[Mark]) -> bytes:
    """A row to fill in for whatever awaits review."""
    rows = [
        [printable(mark.student.name), title, "", ""]
        for mark in marks
        if not mark.is_final
        for title in [task.title for task in mark.tasks if task.review] or [TOTAL]
    ]
    return write_sheet([["student", "task", "mark", "comment"], *rows])


def read_overrides(
    path: Path, assignment: Assignment, students: Directory
) -> dict[Student, dict[Target, Override]]:
    found: dict[Student, dict[Target, Override]] = defaultdict(dict)
    if not (path.exists() and path.stat().st_size):
        return found
    for row in read_sheet(path, "a list of overrides", ("student", "task", "mark")).rows:
        mark, comment = row.amount("mark"), row["comment"]
        if mark is None and not comment:
            continue
        theirs, target = found[_student(row, students)], _target(row, assignment)
        most = assignment.tasks[target].points if isinstance(target, int) else assignment.points
        if mark is not None and mark > most:
            raise UsageError(f"{row.place}: {number(mark)} is over its {number(most)} points")
        earlier = theirs.get(target, Override())
        if None not in (earlier.mark, mark) and earlier.mark != mark:
            raise UsageError(f"{row.place} and {earlier.place} give two marks; keep one of them")
        comment = " ".join(dict.fromkeys(filter(None, (earlier.comment, comment))))
        place = earlier.place if mark is None else row.place.rpartition(", ")[2]
        theirs[target] = Override(earlier.mark if mark is None else mark, comment, place)
    return found


def _student(row: Row, students: Directory) -> Student:
    typed = row["student"]
    fitting = students.find(typed)
    if len(fitting) == 1:
        return next(iter(fitting))
    if fitting:
        names = " or ".join(sorted(f'"{student.name}"' for student in fitting))
        raise UsageError(f'{row.place}: "{typed}" may be {names}; write which')
    close = difflib.get_close_matches(typed, [each.name for each in students.students], 1)
    advice = f'did you mean "{close[0]}"?' if close else "write the name as in grades.csv"
    raise UsageError(f'{row.place}: there is no student "{typed}"; {advice}')


def _target(row: Row, assignment: Assignment) -> Target:
    targets: dict[str, Target] = {"": TOTAL, TOTAL: TOTAL, LATE: LATE}
    tasks = list(enumerate(assignment.tasks))
    targets |= {heading(task.name): index for index, task in tasks if task.name}
    targets |= {heading(task.title): index for index, task in tasks}
    targets |= {task.title: index for index, task in tasks}
    typed = row["task"]
    for spelling in (typed, heading(typed.removeprefix("'"))):
        if spelling in targets:
            return targets[spelling]
    titles = ", ".join(task.title for task in assignment.tasks)
    raise UsageError(f'{row.place}: there is no task "{typed}"; choose from {titles}, total, late')
