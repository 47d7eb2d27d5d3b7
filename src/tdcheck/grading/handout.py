"""What students are given: all that they need to see their marks, and nothing secret."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import tomli_w
from msgspec.structs import replace

from tdcheck.grading.archives import own_wheel
from tdcheck.grading.assignment import Assignment, Task, as_written
from tdcheck.grading.errors import UsageError
from tdcheck.grading.model_answer import as_set, examiner_for
from tdcheck.grading.store import Store
from tdcheck.grading.text import render
from tdcheck.grading.unpacking import gather

ASSIGNMENT = "assignment.toml"
HANDOUT = "handout"


def public_files(path: Path) -> dict[str, bytes]:
    """The assignment with its terms in place of its solution, the starter and the course's code."""
    settled, written = as_set(path), as_written(path)
    _require_unsolved(settled, path.parent)
    tasks = [
        replace(task, env=(), terms=done.terms)
        for task, done in zip(written.tasks, settled.tasks, strict=True)
    ]
    # Written anew, since the instructor's comments and the extensions are private too.
    public = replace(written, solution=None, starter=None, late=None, env=(), tasks=tuple(tasks))
    public = replace(public, starter_code=settled.starter_code)
    table = _set_keys(public) | {"task": [_set_keys(task) for task in tasks]}
    return {
        ASSIGNMENT: tomli_w.dumps(table, multiline_strings=True).encode(),
        **dict(_shared(written, path.parent)),
    }


def _require_unsolved(assignment: Assignment, home: Path) -> None:
    if assignment.starter:
        with examiner_for(replace(assignment, starter_code={}), home) as examiner:
            attempts = examiner.sit(gather([home / assignment.starter]), assignment.tasks).attempts
        for task, attempt in zip(assignment.tasks, attempts, strict=True):
            if attempt.outcome == "pass":
                raise UsageError(f"{assignment.starter} would give away the answer to {task.title}")


def _set_keys(part: Assignment | Task) -> dict[str, Any]:
    fields = msgspec.structs.fields(part)
    return {
        field.encode_name: _without_none(msgspec.to_builtins(value, order="deterministic"))
        for field in fields
        if (value := getattr(part, field.name)) not in (field.default, {})
    }


def _without_none(value: Any) -> Any:
    """TOML has no null, and every such key has it for its default."""
    if isinstance(value, dict):
        return {key: _without_none(each) for key, each in value.items() if each is not None}
    return value


def _shared(assignment: Assignment, home: Path) -> Iterator[tuple[str, bytes]]:
    for name in filter(None, (assignment.starter, *assignment.course_files)):
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise UsageError(f"{name} must lie in the assignment's folder to be handed on")
        for file in sorted((home / name, *(home / name).rglob("*"))):
            inside = file.relative_to(home / name).parts
            if file.is_file() and not any(p.startswith((".", "__pycache__")) for p in inside):
                yield file.relative_to(home).as_posix(), file.read_bytes()


def write_handout(path: Path, folder: Path) -> list[Path]:
    """Returns the new names of files there that someone had edited."""
    if path.parent.resolve().is_relative_to(folder.resolve()):
        raise UsageError(f"the handout needs a folder of its own, but {folder} holds {path.name}")
    assignment, files = as_written(path), public_files(path)
    wheel, files[wheel] = own_wheel()
    starter = assignment.starter or assignment.file or "homework.py"
    values = {"title": assignment.title, "starter": starter, "wheel": wheel}
    files["README.md"] = render("handout.md", **values).encode()
    files[".github/workflows/marks.yml"] = render("marks.yml", **values).encode()
    return Store(folder).publish(files.items())
