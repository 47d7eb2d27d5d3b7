"""A page for each student, and one for the class."""

from __future__ import annotations

import hashlib
import re
import statistics
import urllib.parse
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import NamedTuple

from tdcheck.grading.results import Mark, Results
from tdcheck.grading.text import render

_BINS = 10


def page_names(students: Iterable[str]) -> Iterator[str]:
    """File names that are safe on any system, and differ even where case does not count."""
    used = {"con", "prn", "aux", "nul"}
    for student in students:
        stem = re.sub(r"[^\w-]+", "_", student)[:50]
        if stem != student.replace(" ", "_") or stem.casefold() in used:
            stem += "-" + hashlib.sha256(student.encode()).hexdigest()[:8]
        used.add(stem.casefold())
        yield f"students/{stem}.html"


def student_page(results: Results, mark: Mark) -> bytes:
    return render("student.html", results=results, mark=mark).encode()


class _Bug(NamedTuple):
    id: str
    message: str
    tasks: list[str]
    marks: list[Mark]


def class_page(results: Results, download: str = "", *, is_folder: bool = False) -> bytes:
    """`download` is the path from the page to the submissions."""
    totals = [mark.total for mark in results.students if mark.status == "graded"]
    bins = [0] * _BINS
    for total in totals:
        bins[min(int(round(_BINS * total / (results.points or 1), 6)), _BINS - 1)] += 1

    def link(file: str) -> str:
        # A page among a student's files would run its scripts when opened.
        is_safe = download and file.lower().endswith((".py", ".ipynb", ".zip", ".pdf"))
        target = PurePath(download, file if is_folder else "").as_posix()
        return urllib.parse.quote(target, errors="replace") if is_safe else ""

    return render(
        "class.html",
        results=results,
        bins=bins,
        mean=statistics.fmean(totals or [0]),
        median=statistics.median(totals or [0]),
        bugs=_bugs(results.students),
        held=[mark for mark in results.students if not mark.is_final],
        absent=[mark for mark in results.students if mark.status == "absent"],
        file_link=link,
    ).encode()


def _bugs(marks: list[Mark]) -> list[_Bug]:
    """One bug is one message, whatever its numbers and whichever tasks it is in."""
    cases: dict[tuple[str, str], list[tuple[Mark, str, str]]] = defaultdict(list)
    for mark in marks:
        for task in mark.tasks:
            for fault in task.attempt.faults:
                pattern = re.sub(r"(?<![\w.])\d+(\.\d+)?", "…", fault.message)
                cases[fault.id, pattern].append((mark, task.title, fault.message))
    bugs = []
    for (id, pattern), found in cases.items():
        students = {mark.page: mark for mark, _, _ in found}
        messages = {message for *_, message in found}
        message = pattern if len(messages) > 1 else messages.pop()
        bugs.append(_Bug(id, message, sorted({task for _, task, _ in found}), [*students.values()]))
    return sorted(bugs, key=lambda bug: (-len(bug.marks), bug.id, bug.message))
