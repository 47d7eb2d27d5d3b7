"""What the names in each platform's bulk download say about who handed a file in."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from enum import StrEnum
from pathlib import PurePosixPath
from typing import NamedTuple

from tdcheck.grading.results import Student


class Layout(StrEnum):
    PLAIN = "plain"  # each file, zip or folder is a student
    NESTED = "nested"  # the folders are sections, and each entry in one is a student
    CANVAS = "canvas"
    MOODLE = "moodle"
    BLACKBOARD = "blackboard"
    GRADESCOPE = "gradescope"


class Claim(NamedTuple):
    """What a top-level name says."""

    student: Student
    file: str = ""  # the name that the student gave it; empty for a folder of theirs
    order: int = 0
    attempt: str = ""  # only a student's last attempt is graded
    receipt: bool = False


def _canvas(name: str) -> Claim | None:
    if match := re.fullmatch(r"(LATE_)?anon_([^_]+)_(?:(\d+)_)?(.+)", name):
        late, alias, order, file = match.groups()
        return Claim(Student(f"anon_{alias}", "canvas", late=bool(late)), file, int(order or 0))
    pattern = r"(.*?)_(LATE_|late_)?(\d+)_(?:(\d+)_(.+)|(?:text|link)\.html)"
    if match := re.fullmatch(pattern, name):
        who, late, user, order, file = match.groups()
        student = Student(who or user, "canvas", user, late=bool(late))
        return Claim(student, file or "text.html", int(order or 0))
    return None


def _moodle(name: str) -> Claim | None:
    """The number is a participant's or a team's. The default team has none."""
    match = re.fullmatch(r"(.*?)(?:_(\d+))?_assignsubmission_[a-z]+(?:_(.*))?", name)
    return match and Claim(Student(match[1] or match[2], "moodle", match[2] or ""), match[3] or "")


def _blackboard(name: str) -> Claim | None:
    match = re.fullmatch(r"(.+?)_attempt_(\d{4}(?:-\d\d){5})(?:_(.+)|\.txt)", name)
    return match and Claim(
        Student(match[1], "blackboard"), match[3] or "", attempt=match[2], receipt=not match[3]
    )


READERS: dict[Layout, Callable[[str], Claim | None]] = {
    Layout.MOODLE: _moodle,
    Layout.BLACKBOARD: _blackboard,
    Layout.CANVAS: _canvas,
}


def platform_of(names: Iterable[str]) -> Layout | None:
    """The platform whose pattern most of the names fit."""
    names = list(names)
    fits = {layout: sum(bool(read(name)) for name in names) for layout, read in READERS.items()}
    return next((layout for layout, count in fits.items() if 2 * count > len(names)), None)


def unlike_canvas(names: Iterable[str]) -> str:
    """Why names that fit Canvas's pattern may be something else, as hw_2_20231001_alice.py is."""
    claims = {name: claim for name in names if (claim := _canvas(name)) and claim.order}
    numbered: dict[int, str] = {}
    owners: dict[str, set[str]] = defaultdict(set)
    for name, claim in claims.items():
        if (other := numbered.setdefault(claim.order, name)) != name:
            return f"{other} and {name} would be one and the same attachment"
        owners[original_name(claim.file)[0].partition(".")[0]].add(claim.student.name)
    if any(len(students) > 1 for students in owners.values()):
        return ""  # as in a class, where different students hand in a file of one name
    first: dict[tuple[str, str], tuple[str, str]] = {}
    for name, claim in claims.items():
        stem = original_name(claim.file)[0].partition(".")[0]
        other_stem, other = first.setdefault((claim.student.name, claim.student.id), (stem, name))
        if other_stem != stem:
            return f"{other} and {name} would be one student's"
    if len(first) > 1 and len({name for name, _ in first}) == 1:
        return f'every student would be called "{min(first)[0]}"'
    return ""


_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_COPY = re.compile(rf"(.+?)((?:-{_UUID}|-\d\d?| ?\(\d\d?\))+)((?:\.[A-Za-z]\w*)+)")


def original_name(file: str) -> tuple[str, int]:
    """The name before a browser or Canvas numbered it as a copy, and how late a copy it is.

    Canvas counts up to hw-7.py, and then draws a UUID.
    """
    name = PurePosixPath(file).name
    if not (match := _COPY.fullmatch(name)):
        return name, 0
    is_drawn = re.search(_UUID, match[2])
    return match[1] + match[3], 1000 if is_drawn else sum(map(int, re.findall(r"\d+", match[2])))
