"""What lateness costs."""

from __future__ import annotations

import contextlib
import math
import re
from datetime import date, datetime, time, timedelta

import dateutil.parser

from tdcheck.grading.assignment import Lateness
from tdcheck.grading.errors import UsageError
from tdcheck.grading.people import Directory
from tdcheck.grading.results import Student


def extensions(late: Lateness | None, students: Directory) -> dict[Student, object]:
    granted: dict[Student, object] = {}
    for typed, until in late.extensions.items() if late else ():
        if len(fitting := students.find(typed)) > 1:
            raise UsageError(f'the extension for "{typed}" fits {len(fitting)} students')
        granted |= dict.fromkeys(fitting, until)
    return granted


def cautions(late: Lateness | None, students: Directory) -> list[str]:
    if late is None:
        return []
    unknown = [typed for typed in late.extensions if not students.find(typed)]
    remarks = [f'"{typed}" has an extension, but is not among the students' for typed in unknown]
    if not any(student.submitted or student.platform == "canvas" for student in students.students):
        remarks.append(
            "nobody counts as late, as the download has no times; pass Moodle's --worksheet, "
            "or a --roster with a column `submitted`"
        )
    return remarks


def penalty_percent(late: Lateness | None, student: Student, extension: object) -> float | None:
    """Of the assignment's points. None if it depends on a time that is not known."""
    if late is None:
        return 0
    due = extension if isinstance(extension, date) else late.due
    if due and student.submitted:
        deadline = due if isinstance(due, datetime) else datetime.combine(due, time.max)
        if isinstance(extension, int | float):
            deadline += timedelta(days=extension)
        days = math.ceil((_moment(student, deadline) - deadline) / timedelta(days=1))
    elif student.late and extension is None:  # all that Canvas says
        if late.percent_per_day:
            return None
        days = 1
    else:
        days = 0
    return min(late.percent + days * late.percent_per_day, late.max_percent) if days > 0 else 0


def _moment(student: Student, deadline: datetime) -> datetime:
    """A time without a zone is on the deadline's clock."""
    text, readings = student.submitted, set()
    is_year_first = bool(re.match(r"\d{4}", text))
    with contextlib.suppress(ValueError, OverflowError):
        # What the text leaves out would be taken from the default, so two defaults expose it.
        readings = {
            dateutil.parser.parse(text, default=default, dayfirst=first and not is_year_first)
            for first, default in ((False, datetime(2001, 1, 1)), (True, datetime(2002, 2, 2)))
        }
    if len(readings) != 1:
        raise UsageError(f'write the time of {student.name}, "{text}", like 2027-03-01 17:00')
    moment = readings.pop()
    if moment.tzinfo and not deadline.tzinfo:
        raise UsageError(
            f'the time of {student.name}, "{text}", has a zone, so the deadline needs one too, '
            "as in 2027-03-01T17:00:00-05:00"
        )
    return moment if moment.tzinfo else moment.replace(tzinfo=deadline.tzinfo)
