"""feedback.zip, which Moodle and Canvas hand back to the whole class at once."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from tdcheck.grading.archives import zipped
from tdcheck.grading.moodle import folder_name
from tdcheck.grading.pages import student_page
from tdcheck.grading.results import Mark, Results
from tdcheck.grading.text import as_plain_text


def feedback_zip(results: Results) -> bytes | None:
    """A mark that is not final stays with the instructor."""
    marks = [mark for mark in results.students if mark.is_final and mark.student.id and mark.files]
    files = [file for mark in marks for file in _returned(results, mark)]
    return zipped(files) if files else None


def _returned(results: Results, mark: Mark) -> Iterator[tuple[str, bytes]]:
    student = mark.student
    if student.platform == "moodle":
        # The download's own number, be it a participant's or a team's, after the first underscore.
        name = folder_name(student).replace("_", " ")
        page = student_page(results, mark)
        yield f"{name}_{student.id}_assignsubmission_file_feedback.html", page
    elif student.platform == "canvas":
        yield from _in_place_of(results, mark, [PurePosixPath(file) for file in mark.files])


def _in_place_of(
    results: Results, mark: Mark, files: Sequence[PurePosixPath]
) -> Iterator[tuple[str, bytes]]:
    """Canvas names a returned file as the student named theirs, so it must open as one of those."""
    comments = "".join(f"# {line}".rstrip() + "\n" for line in as_plain_text(results, mark))
    cell: dict[str, object] = {
        "cell_type": "code",
        "metadata": {},
        "execution_count": None,
        "outputs": [],
    }
    notebook = {"nbformat": 4, "nbformat_minor": 4, "metadata": {}}
    forms = {
        ".py": lambda: comments.encode(),
        ".ipynb": lambda: json.dumps(notebook | {"cells": [cell | {"source": comments}]}).encode(),
        ".zip": lambda: zipped([("feedback.html", student_page(results, mark))]),
    }
    for file in [file for file in files if file.suffix.lower() in forms][-1:]:
        yield file.name, forms[file.suffix.lower()]()
