"""Moodle's offline grading worksheet, filled in."""

from __future__ import annotations

import html
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from tdcheck.grading.errors import UsageError
from tdcheck.grading.gradebooks import Exported, comments
from tdcheck.grading.intake import Submission
from tdcheck.grading.results import Mark, Results, Student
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
        maxima = {row.amount("Maximum Grade") for row in self._rows} - {None}
        if len(maxima) > 1:
            raise UsageError(f"{path} has more than one Maximum Grade; download it again")
        self._maximum = next(iter(maxima), None)

    def _owners(self, students: Iterable[Student]) -> dict[str, Student]:
        """Whose mark each participant gets. The number in a team's folder is no participant's."""
        by_id: dict[str, list[Student]] = defaultdict(list)
        teams: dict[tuple[str, ...], list[Student]] = defaultdict(list)
        for student in students:
            if student.platform == "moodle":
                by_id[student.id].append(student)
                teams[words(folder_name(student))].append(student)
        spellings: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for row in self._rows:
            spellings[words(row["Group"])].add(row["Group"])
        owners = {}
        for row in self._rows:
            team, id = words(row["Group"]), participant(row)
            if team and len(teams[team]) == len(spellings[team]) == 1:
                owners[id] = teams[team][0]
            elif own := [s for s in by_id[id] if self._is_theirs(row, words(folder_name(s)))]:
                owners[id] = own[0]
        return owners

    def timed(self, submissions: list[Submission]) -> list[Submission]:
        """With when each was handed in, which only the worksheet says."""
        owners = self._owners(each.student for each in submissions)
        timed = {}
        for row in self._rows:
            if student := owners.get(participant(row)):
                is_late = "late" in words(row["Status"])
                is_excused = "extension" in words(row["Status"]) and not is_late
                when = "" if is_excused else row["Last modified (submission)"].strip("-")
                timed[student] = replace(student, late=is_late, submitted=when)
        return [replace(s, student=timed.get(s.student, s.student)) for s in submissions]

    def _is_theirs(self, row: Row, folder: tuple[str, ...]) -> bool:
        name = words(row["Full name"] or "Participant")
        if self._sheet.has("Group"):
            # Before Moodle 4.1, each member has a folder: "Team-Full Name_participant".
            team = words(row["Group"])
            return folder in (name, (*team, *name), (*team, "participant"))
        return not (row["Full name"] and {*name, "participant"}.isdisjoint(folder))

    def filled(self, results: Results, exported: Exported) -> tuple[bytes, list[str]]:
        """The worksheet to upload, and what the instructor should know about it."""
        marks, columns = {mark.student: mark for mark in results.students}, self._sheet.columns
        owners = {id: marks[student] for id, student in self._owners(marks).items()}
        saved = [columns[name] for name in map(heading, ("Grade", _COMMENTS)) if name in columns]
        spelling = {heading(name): name for name in (*_NEEDED, _COMMENTS)}
        table = [[spelling.get(heading(name), name) for name in self._sheet.header]]
        remarks = set()
        for row in self._rows:
            cells = [Verbatim(c) if index in saved else c for index, c in enumerate(row.cells)]
            cells[columns["identifier"]] = " ".join(row["Identifier"].split())
            table.append(cells)
            mark, cell = owners.get(participant(row)), f"moodle {participant(row)}"
            if mark is None or not mark.is_final:
                continue
            maximum = self._maximum or results.points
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


def folder_name(student: Student) -> str:
    return student.name.removesuffix(f" ({student.id})")


def _comment(mark: Mark) -> str:
    """Moodle shows it as HTML."""
    parts = [f"{task.title}: {number(task.earned)} of {number(task.points)}" for task in mark.tasks]
    parts += [f"late: {number(mark.penalty)} taken off"] * bool(mark.penalty)
    marks = "" if mark.overridden else ", ".join(parts)
    return html.escape(". ".join(filter(None, (marks, comments(mark)))), quote=False)
