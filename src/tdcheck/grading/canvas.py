"""The file that Canvas's gradebook imports."""

from __future__ import annotations

import re
from pathlib import Path

from tdcheck.grading.errors import UsageError
from tdcheck.grading.gradebooks import Exported
from tdcheck.grading.results import Mark, Results
from tdcheck.grading.sheets import as_id, heading, read_sheet, write_sheet
from tdcheck.grading.text import number, printable

_POSSIBLE = "Points Possible"


def _settled(results: Results) -> list[Mark]:
    """A mark under review gets no row, since an empty cell removes the grade that Canvas holds."""
    return [
        mark
        for mark in results.students
        if mark.student.platform == "canvas" and mark.student.id and mark.is_final
    ]


def _file(column: str, possible: float, grades: list[tuple[Mark, str]]) -> bytes | None:
    rows = [[printable(mark.student.name), mark.student.id, "", grade] for mark, grade in grades]
    top: list[list[str | float]] = [
        ["Student", "ID", "Section", column],
        [_POSSIBLE, "", "", possible],
    ]
    return write_sheet([*top, *rows], "utf-8") if rows else None


def as_percentages(results: Results, exported: Exported) -> bytes | None:
    """Right on any scale: Canvas keeps an assignment's own points, whatever the file says."""
    shares = [(mark, 100 * mark.total / (results.points or 1)) for mark in _settled(results)]
    for mark, share in shares:
        exported.claim(f"canvas {mark.student.id} share", "", number(share))
    grades = [(mark, f"{round(share, 6):.10g}%") for mark, share in shares]
    return _file(results.title, results.points, grades)


class Gradebook:
    """Canvas's own export, which gives the assignment's column, its scale and its grades."""

    def __init__(self, path: Path, title: str) -> None:
        what = "Canvas's gradebook export"
        sheet = read_sheet(path, what, ("Student", "ID"), ("LastName", "FirstName", "ID"))
        titles = {
            name: match[1]
            for name in sheet.header
            if (match := re.fullmatch(r"(.*) \(\d+\)", name))
        }
        columns = [name for name in titles if heading(title) in map(heading, (name, titles[name]))]
        if len(columns) != 1:
            raise UsageError(
                f'{path} has {len(columns) or "no"} columns for "{title}"; '
                f"set the assignment's title to one of: {', '.join(columns or titles)}"
            )
        (self._column,) = columns
        scales = [row for row in sheet.rows if heading(_POSSIBLE) in map(heading, row.cells)]
        possible = scales[0].amount(self._column) if scales else None
        if possible is None:
            raise UsageError(f"{path} gives no {_POSSIBLE} for {self._column}")
        self._possible = possible
        self._grades = {as_id(row["ID"]): row[self._column] for row in sheet.rows}

    def filled(self, results: Results, exported: Exported) -> tuple[bytes | None, list[str]]:
        """The file to import, and what the instructor should know about it."""
        grades, remarks = [], []
        if self._possible != results.points:
            remarks.append(f"canvas.csv is scaled to Canvas's {number(self._possible)} points")
        for mark in _settled(results):
            student = mark.student
            grade = number(mark.total * self._possible / (results.points or 1))
            cell, present = f"canvas {student.id}", self._grades.get(student.id)
            for share in exported.cells.get(f"{cell} share", ()):
                exported.claim(cell, "", number(float(share) * self._possible / 100))
            if present is None:
                remarks.append(f"{student.name} is not in the gradebook")
            elif exported.claim(cell, present, grade):
                grades.append((mark, grade))
            else:
                remarks.append(f"{student.name} keeps the {present} in Canvas; tdcheck has {grade}")
        return _file(self._column, self._possible, grades), remarks
