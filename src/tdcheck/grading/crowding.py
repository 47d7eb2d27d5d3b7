"""Finds folders and zips that may hold several people's work, which names alone cannot show."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence

from msgspec.structs import replace

from tdcheck.grading.assignment import Assignment
from tdcheck.grading.download import Download
from tdcheck.grading.errors import Refusal, UsageError
from tdcheck.grading.intake import Submission
from tdcheck.grading.unpacking import CODE, Files, Unpacker, imported_names
from tdcheck.isolation.scratch import temporary_folder


def with_rivals(
    download: Download, submissions: Sequence[Submission], assignment: Assignment
) -> list[Submission]:
    """Marks the crowded ones for review, and refuses the download if half of it is crowded."""
    crowds, with_code = dict[str, str](), 0
    with temporary_folder() as spare:
        for submission in submissions:
            with contextlib.suppress(Refusal):
                unpacker = Unpacker(spare)
                files = unpacker.latest(unpacker.read(download, submission.files))
                code = {path: data for path, data in files.items() if path.suffix.lower() in CODE}
                with_code += bool(code)
                if rivals := _rivals(code, assignment, alone=len(submissions) == 1):
                    crowds[submission.student.name] = " and ".join(rivals[:2])
    if crowds and 2 * len(crowds) >= with_code:
        name, example = min(crowds.items())
        raise UsageError(
            f'"{name}" holds several answers, such as {example}, so it may be a group of students. '
            "Pass --layout nested if each entry in such a folder is a student (unzip it first), "
            "or --layout plain if it is all one student's"
        )
    return [replace(each, rivals=crowds.get(each.student.name, "")) for each in submissions]


def _rivals(code: Files, assignment: Assignment, *, alone: bool) -> list[str]:
    """Files of which one student would hand in just one. An untouched starter is no answer."""
    given = assignment.starter_code.values()
    code = {p: data for p, data in code.items() if data.decode("utf-8-sig", "replace") not in given}
    for task in assignment.tasks:
        if task.name:
            name = re.escape(task.name.partition(".")[0]).encode()
            defines = re.compile(rb"(?:def|class) +%b\b" % name)
            rivals = [path for path, data in code.items() if defines.search(data)]
            room = 1
        else:
            imported = imported_names(b"\n".join(code.values()))
            rivals = [path for path in code if path.stem not in imported]
            room = 1 if alone else len(assignment.tasks)
        # A notebook and the script exported from it are one answer.
        if len({path.with_suffix("") for path in rivals}) > room:
            return sorted(map(str, rivals))
    return []
