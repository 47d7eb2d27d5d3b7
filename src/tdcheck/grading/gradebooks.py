"""grades.csv, and what the files for Canvas and Moodle have in common."""

from __future__ import annotations

from collections.abc import Mapping

from tdcheck.grading.results import Results
from tdcheck.grading.sheets import as_number, write_sheet
from tdcheck.grading.text import number, printable


def grades(results: Results) -> bytes:
    titles = [task.title for task in results.students[0].tasks]
    own = ("student", "total", "status", "out_of", "id", "email", "late", "review")
    header = [*own[:4], *(f"{t} (task)" if t in own else t for t in titles), *own[4:]]
    rows = [
        [
            printable(mark.student.name),
            mark.total,
            mark.status,
            results.points,
            *("" if task.review and not task.earned else task.earned for task in mark.tasks),
            printable(mark.student.id),
            printable(mark.student.email),
            "late" * mark.student.late,
            printable("; ".join(mark.reasons)),
        ]
        for mark in results.students
    ]
    return write_sheet([header, *rows])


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
