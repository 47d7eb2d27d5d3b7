"""Moodle's offline grading worksheet, filled in."""

from __future__ import annotations

import html
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from tdcheck.grading.errors import UsageError
from tdcheck.grading.gradebooks import Exported
from tdcheck.grading.results import Mark, Results
from tdcheck.grading.sheets import Row, Verbatim, as_text, heading, read_sheet, write_sheet
from tdcheck.grading.text import number, words

_NEEDED = ("Identifier", "Grade", "Last modified (grade)")
_COMMENTS = "Feedback comments"


def participant(row: Row) -> str:
    return re.sub(r"\D", "", row["Identifier"])


class Worksheet:
    """As downloaded, or as a spreadsheet has saved it."""

    def __init__(self, path: Path) -> None:
        self._sheet = read_sheet(path, "Moodle's grading worksheet, in English", _NEEDED)
        self._rows = [row for row in self._sheet.rows if re.fullmatch(r"\D+\d+", row["Identifier"])]
        if not self._rows:
            raise UsageError(f"{path} lists no participant")
        if self._sheet.has("Scale"):
            raise UsageError(f"{path} is graded on a scale; set its grade type to Point")
        for row in self._rows:
            row.amount("Maximum Grade")

    def owners(self, marks: Iterable[Mark]) -> dict[str, Mark]:
        """Each participant's mark. The number in a team's folder is no participant's."""
        by_id: dict[str, Mark] = {}
        teams: dict[tuple[str, ...], list[Mark]] = defaultdict(list)
        for mark in marks:
            if mark.student.platform == "moodle":
                by_id[mark.student.id] = mark
                teams[words(_folder_name(mark))].append(mark)
        spellings: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for row in self._rows:
            spellings[words(row["Group"])].add(row["Group"])
        owners = {}
        for row in self._rows:
            team, own = words(row["Group"]), by_id.get(participant(row))
            if team and len(teams[team]) == len(spellings[team]) == 1:
                owners[participant(row)] = teams[team][0]
            elif own and self._is_theirs(row, words(_folder_name(own))):
                owners[participant(row)] = own
        return owners

    def _is_theirs(self, row: Row, folder: tuple[str, ...]) -> bool:
        name = words(row["Full name"] or "Participant")
        if self._sheet.has("Group"):
            # Before Moodle 4.1, each member has a folder: "Team-Full Name_participant".
            return folder in ((*words(row["Group"]), *end) for end in (name, ["participant"]))
        return not (row["Full name"] and {*name, "participant"}.isdisjoint(folder))

    def filled(self, results: Results, exported: Exported) -> tuple[bytes, list[str]]:
        """The worksheet to upload, and what the instructor should know about it."""
        owners, columns = self.owners(results.students), self._sheet.columns
        saved = [columns[name] for name in map(heading, ("Grade", _COMMENTS)) if name in columns]
        spelling = {heading(name): name for name in (*_NEEDED, _COMMENTS)}
        table = [[spelling.get(heading(name), name) for name in self._sheet.header]]
        remarks = set()
        for row in self._rows:
            cells = [Verbatim(c) if index in saved else c for index, c in enumerate(row.cells)]
            cells[columns["identifier"]] = " ".join(row["Identifier"].split())
            table.append(cells)
            mark, cell = owners.get(participant(row)), f"moodle {participant(row)}"
            if mark is None or mark.status != "graded":
                continue
            maximum = row.amount("Maximum Grade") or results.points
            if maximum != results.points:
                remarks.add(f"moodle.csv is scaled to Moodle's maximum grade, {number(maximum)}")
            grade = number(mark.total * maximum / (results.points or 1))
            if not exported.claim(cell, row["Grade"], grade):
                who = row["Full name"] or row["Identifier"]
                remarks.add(f"{who} keeps the {row['Grade']} in Moodle; tdcheck has {grade}")
                continue
            if not row["Grade"] or row.amount("Grade") != float(grade):
                cells[saved[0]] = grade
            comment = as_text(_comment(mark))
            if saved[1:] and exported.claim(f"{cell} comment", row[_COMMENTS], comment):
                cells[saved[1]] = Verbatim(comment)
        matched = {mark.student for mark in owners.values()}
        remarks |= {
            f"{mark.student.name} matches no row of the worksheet, or no single team"
            for mark in results.students
            if mark.student.platform == "moodle" and mark.student not in matched
        }
        return write_sheet(table), sorted(remarks)


def _folder_name(mark: Mark) -> str:
    return mark.student.name.removesuffix(f" ({mark.student.id})")


def _comment(mark: Mark) -> str:
    """Moodle shows it as HTML."""
    parts = [f"{task.title}: {number(task.earned)} of {number(task.points)}" for task in mark.tasks]
    return html.escape(", ".join(parts), quote=False)
