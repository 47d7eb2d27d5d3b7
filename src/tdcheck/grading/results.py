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


class Remark(Struct, frozen=True, kw_only=True):
    """A fault or a warning, as the student reads it."""

    id: str
    message: str
    evidence: tuple[str, ...] = ()
    help: str = ""
    place: str = ""  # "hw.py, line 12"
    source: str = ""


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
    remedy: str = ""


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


class Mark(Struct, frozen=True, kw_only=True):
    student: Student
    total: float
    status: Literal["graded", "review", "refused"]
    reasons: tuple[str, ...]  # why it is not simply graded; for the instructor only
    notes: tuple[str, ...]
    page: str
    tasks: tuple[TaskMark, ...]


class Results(Struct, frozen=True, kw_only=True):
    format: int
    title: str
    points: float
    students: list[Mark]
