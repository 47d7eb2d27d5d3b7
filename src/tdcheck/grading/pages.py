"""A page for each student, and one for the class."""

from __future__ import annotations

import hashlib
import re
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator

from tdcheck.grading.results import Mark, Results
from tdcheck.grading.text import render

_BINS = 10
_COMMONEST = 12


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


def class_page(results: Results) -> bytes:
    totals = [mark.total for mark in results.students if mark.status == "graded"]
    bins = [0] * _BINS
    for total in totals:
        bins[min(int(round(_BINS * total / (results.points or 1), 6)), _BINS - 1)] += 1
    bugs: dict[tuple[str, str], list[Mark]] = defaultdict(list)
    messages: dict[tuple[str, str], set[str]] = defaultdict(set)
    for mark in results.students:
        for task in mark.tasks:
            for id, message in {fault.id: fault.message for fault in task.attempt.faults}.items():
                bugs[task.title, id].append(mark)
                messages[task.title, id].add(message)
    commonest = [
        # A message that differs between students, as a crash's does, describes none of the rest.
        (*key, min(messages[key]) if len(messages[key]) == 1 else "", marks)
        for key, marks in sorted(bugs.items(), key=lambda bug: (-len(bug[1]), bug[0]))
    ]
    return render(
        "class.html",
        results=results,
        bins=bins,
        mean=statistics.fmean(totals or [0]),
        median=statistics.median(totals or [0]),
        bugs=commonest[:_COMMONEST],
        held=[mark for mark in results.students if mark.status != "graded"],
    ).encode()
