"""A student's own check: the marks that the same files will get."""

from __future__ import annotations

import json
import os
import re
import sys
from pathlib import Path, PurePosixPath

import msgspec

from tdcheck.grading.assignment import Assignment
from tdcheck.grading.errors import UsageError
from tdcheck.grading.model_answer import as_set, examiner_for
from tdcheck.grading.results import FORMAT, Results, Student
from tdcheck.grading.text import as_plain_text, render
from tdcheck.grading.totals import mark
from tdcheck.grading.unpacking import Files, gather, modules_beside


class Marks:
    """Shows as text, or as a page in a notebook."""

    def __init__(self, results: Results, algorithms: list[str]) -> None:
        self._results, self._algorithms = results, algorithms
        (self._mark,) = results.students
        self.total, self.points = self._mark.total, results.points
        self.tasks = {task.title: task.earned for task in self._mark.tasks}
        self.is_final = self._mark.is_final
        statuses = {check.status for task in self._mark.tasks for check in task.checks}
        self.has_lost_marks = not statuses <= {"pass", "unchecked"}

    def as_json(self) -> dict[str, object]:
        results = [
            msgspec.to_builtins(task.attempt)
            | {"verdict": task.attempt.outcome.replace("missing", "fail"), "algorithm": algorithm}
            | {"title": task.title, "earned": task.earned, "points": task.points}
            for task, algorithm in zip(self._mark.tasks, self._algorithms, strict=True)
        ]
        return {"results": results, "total": self.total, "points": self.points}

    def __str__(self) -> str:
        return "\n".join(as_plain_text(self._results, self._mark))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return render("notebook.html", text=str(self))


def marks(
    *files: str | os.PathLike[str], assignment: str | os.PathLike[str] = "assignment.toml"
) -> Marks:
    """The marks for these files or, without any, for the cells that this notebook has run."""
    path, paths = Path(assignment), [*map(Path, files)]
    settled = as_set(path, paths)
    work = gather(paths) if paths else _notebook(settled)
    with examiner_for(settled, path.parent) as examiner:
        record = examiner.sit(work, settled.tasks)
    # Resemblance to the reference is for the instructor alone.
    own = mark(settled, Student(""), msgspec.structs.replace(record, flags=[]))
    results = Results(format=FORMAT, title=settled.title, points=settled.points, students=[own])
    return Marks(results, [task.algorithm for task in settled.tasks])


def _notebook(assignment: Assignment) -> Files:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None:
        raise UsageError('outside a notebook, name your file: tdcheck.marks("homework.py")')
    history = list(shell.history_manager.input_hist_raw)
    for name in filter(None, (task.name or task.terms.name for task in assignment.tasks)):
        # Earlier runs of an edited cell will not be in the notebook that is handed in.
        header = re.compile(rf"(?m)^(def|class) +({re.escape(name.partition('.')[0])})\b")
        for count in [n for n, source in enumerate(history) if header.search(source)][:-1]:
            history[count] = header.sub(r"\1 _earlier_\2", history[count])
    cells = [
        {"cell_type": "code", "source": source, "execution_count": count}
        for count, source in enumerate(history)
        if count
    ]
    data = json.dumps({"cells": cells}).encode()
    return gather(modules_beside(data, Path())) | {PurePosixPath("notebook.ipynb"): data}
