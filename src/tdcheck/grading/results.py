"""Marks as plain data. `Results` is the format of results.json."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from tdcheck.model.report import Status

FORMAT = 1


class Student(Struct, frozen=True):
    name: str
    platform: str = ""
    id: str = ""
    email: str = ""
    late: bool = False
    submitted: str = ""  # as the platform or the roster gives it


class Remark(Struct, frozen=True, kw_only=True):
    """A fault or a warning, as the student reads it."""

    id: str
    message: str
    evidence: tuple[str, ...] = ()
    help: str = ""
    place: str = ""  # "hw.py, line 12"
    source: str = ""


class Excerpt(Struct, frozen=True):
    place: str  # "hw.ipynb, cell 4"
    first: int  # the number of its first line there
    lines: tuple[str, ...]


class Attempt(Struct, frozen=True, kw_only=True):
    """What came of one task, before any weight or point is applied."""

    outcome: Literal["pass", "fail", "missing", "unchecked"]
    target: str = ""
    checks: dict[str, Status] = {}
    faults: tuple[Remark, ...] = ()
    warnings: tuple[Remark, ...] = ()
    variants: tuple[str, ...] = ()
    reading: tuple[str, ...] = ()
    cause: str = ""
    remedy: str = ""  # for the instructor only
    code: tuple[Excerpt, ...] = ()


class CheckMark(Struct, frozen=True):
    id: str
    title: str
    status: Status
    earned: float
    points: float


class TaskMark(Struct, frozen=True, kw_only=True):
    title: str
    earned: float
    points: float
    review: bool
    checks: tuple[CheckMark, ...]
    attempt: Attempt
    overridden: bool = False
    comment: str = ""

    @property
    def standing(self) -> str:
        if self.review or self.is_open:
            return "review"
        return "full" if self.earned >= round(self.points, 2) else "short"

    @property
    def is_open(self) -> bool:
        """Whether nothing is known of its worth, so that a 0 would mislead."""
        return not (self.earned or self.overridden) and self.attempt.outcome == "unchecked"


class Mark(Struct, frozen=True, kw_only=True):
    student: Student
    total: float
    status: Literal["graded", "review", "refused", "absent"]
    reasons: tuple[str, ...]  # why it is not simply graded; for the instructor only
    notes: tuple[str, ...]
    page: str
    tasks: tuple[TaskMark, ...]
    penalty: float = 0.0  # for lateness; it has been taken off the total
    overridden: bool = False  # the total
    comment: str = ""
    files: tuple[str, ...] = ()  # their paths in the download

    @property
    def is_final(self) -> bool:
        return self.status in ("graded", "absent")


class Results(Struct, frozen=True, kw_only=True):
    format: int
    title: str
    points: float
    students: list[Mark]
