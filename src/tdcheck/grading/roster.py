"""The class list, which adds those who handed in nothing."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tdcheck.grading.errors import UsageError
from tdcheck.grading.intake import Submission, told_apart
from tdcheck.grading.moodle import participant
from tdcheck.grading.people import Directory
from tdcheck.grading.results import Student
from tdcheck.grading.sheets import Row, heading, read_sheet
from tdcheck.grading.text import words

# The columns of our own list, and of Canvas's, Moodle's, Gradescope's and Blackboard's.
_NAMES = ("student", "name", "full name", "student name")
_NAME_PARTS = (("last name", "first name"), ("lastname", "firstname"), ("surname", "first name"))
_IDS = ("id", "sid", "student id", "id number")
_EMAILS = ("email", "email address", "e-mail")
_LOGINS = ("username", "login", "sis login id", "sis user id")
_NOT_PEOPLE = {"points possible", "student, test", "test student"}  # rows of Canvas's export


class _Entry(Struct, frozen=True):
    student: Student
    team: str
    logins: tuple[str, ...]


def _first(row: Row, columns: tuple[str, ...]) -> str:
    return " ".join(next(filter(None, map(row.__getitem__, columns)), "").split())


def _entry(row: Row) -> _Entry:
    parts = (", ".join(filter(None, map(row.__getitem__, pair))) for pair in _NAME_PARTS)
    id, email = participant(row) or _first(row, _IDS).removesuffix(".0"), _first(row, _EMAILS)
    logins = tuple(filter(None, (*map(row.__getitem__, _LOGINS), email.partition("@")[0])))
    name = _first(row, _NAMES) or next(filter(None, (*parts, *logins, id)), "")
    platform = "moodle" if participant(row) else "canvas" * ("section" in row.columns and bool(id))
    student = Student(name, platform, id, email, submitted=row["submitted"])
    return _Entry(student, _first(row, ("group", "team")), logins)


class Roster:
    def __init__(self, path: Path) -> None:
        self._path = path
        choices = [*([column] for column in (*_NAMES, *_EMAILS, "username", "id")), *_NAME_PARTS]
        entries = map(_entry, read_sheet(path, "a class list", *choices).rows)
        people = (
            e
            for e in entries
            if words(e.student.name) and heading(e.student.name) not in _NOT_PEOPLE
        )
        self._entries = list(dict.fromkeys(people))

    def joined(self, submissions: list[Submission]) -> tuple[list[Submission], list[str]]:
        """Everyone, with what the list knows of them, and what the instructor should know."""
        directory = Directory(each.student for each in submissions)
        owners: dict[Student, list[_Entry]] = defaultdict(list)
        absent, present = [], set[Student]()
        for entry in self._entries:
            if own := _own(entry, directory):
                owners[own].append(entry)
            elif entry.team and (team := directory.find(entry.team)):
                present |= team
            else:
                absent.append(entry.student)
        if not (owners or present):
            example = submissions[0].student.name
            raise UsageError(f'nobody in {self._path} matches a submission, such as "{example}"')
        # Of two namesakes with one submission, either may be its author.
        absent += [e.student for entries in owners.values() if entries[1:] for e in entries]
        known = {own: entries[0].student for own, entries in owners.items() if not entries[1:]}
        strangers = [s.student for s in submissions if s.student not in known.keys() | present]
        platforms = {s.platform for s in directory.students}
        agreeing = {own.platform for own, listed in known.items() if own.id and own.id == listed.id}
        everyone = [replace(s, student=_informed(s.student, known)) for s in submissions]
        for student in absent:
            # Only the platform's own ids may reach its gradebook.
            is_theirs = student.platform in platforms and (present or student.platform in agreeing)
            platform = student.platform if is_theirs else ""
            lookalikes = tuple(s.name for s in strangers if _resembles(student, s.name))
            blank = replace(student, platform=platform, submitted="")
            everyone.append(Submission(blank, [], is_absent=True, lookalikes=lookalikes))
        return told_apart(everyone), [f"{s.name} is not on the roster" for s in strangers]


def _own(entry: _Entry, directory: Directory) -> Student | None:
    listed = entry.student
    for typed in filter(None, (listed.email, listed.name, *entry.logins, listed.id)):
        fitting = directory.find(typed)
        if listed.platform:  # its ids are the download's, so they tell namesakes apart
            fitting = {s for s in fitting if s.platform != listed.platform or s.id == listed.id}
        if typed == listed.id and (entry.team or not listed.platform):
            # Otherwise the number may be a team's, or of another numbering altogether.
            fitting = {s for s in fitting if not s.platform or _resembles(listed, s.name)}
        if len(fitting) == 1:
            return next(iter(fitting))
    return None


def _informed(student: Student, known: dict[Student, Student]) -> Student:
    listed = known.get(student, student)
    return replace(
        student,
        id=student.id if student.platform else listed.id,
        email=student.email or listed.email,
        submitted=listed.submitted or student.submitted,
    )


def _resembles(student: Student, name: str) -> bool:
    marks = (*words(student.name), *words(student.id), *words(student.email.partition("@")[0]))
    parts = words(name)
    return any(mark in parts or (len(mark) > 2 and mark in "".join(parts)) for mark in marks)
