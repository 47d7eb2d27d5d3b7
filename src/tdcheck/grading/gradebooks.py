"""grades.csv, and what the files for Canvas and Moodle have in common."""

from __future__ import annotations

from collections.abc import Mapping

from tdcheck.grading.results import Mark, Results
from tdcheck.grading.sheets import as_number, write_sheet
from tdcheck.grading.text import number, printable


def grades(results: Results) -> bytes:
    titles = [task.title for task in results.students[0].tasks]
    own = (
        "student",
        "total",
        "status",
        "out_of",
        "id",
        "email",
        "late",
        "review",
        "penalty",
        "comment",
    )
    header = [*own[:4], *(f"{t} (task)" if t in own else t for t in titles), *own[4:]]
    rows = [
        [
            printable(mark.student.name),
            mark.total,
            mark.status,
            results.points,
            *("" if task.is_open else task.earned for task in mark.tasks),
            printable(mark.student.id),
            printable(mark.student.email),
            "late" * mark.student.late,
            printable("; ".join(mark.reasons)),
            mark.penalty,
            printable(" ".join(comments(mark).split())),
        ]
        for mark in results.students
    ]
    return write_sheet([header, *rows])


def comments(mark: Mark) -> str:
    """All that the instructor wrote to a student."""
    on_tasks = (f"{task.title}: {task.comment}" for task in mark.tasks if task.comment)
    return "; ".join(filter(None, (mark.comment, *on_tasks)))


class Exported:
    """What earlier runs put in each gradebook cell. Anything else there was entered by a person."""

    def __init__(self, cells: Mapping[str, list[str]]) -> None:
        self.cells = dict(cells)

    def claim(self, cell: str, present: str, new: str) -> bool:
        """Whether `new` may take the place of `present`. If so, it is remembered."""
        present, new, known = _plain(present), _plain(new), self.cells.get(cell, [])
        if present not in ("", new, *known):
            return False
        self.cells[cell] = sorted({*known, new})
        return True


def _plain(text: str) -> str:
    """Platforms give 7.5 back as 7.50 or 7,50."""
    value = as_number(text)
    return text.strip() if value is None else number(value)
