"""Gradescope's autograder: building the zip, and grading one submission inside it."""

from __future__ import annotations

import contextlib
import sys
import time
import zipfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

import msgspec

from tdcheck.grading.archives import package_files, requirements, zipped
from tdcheck.grading.assignment import read_assignment
from tdcheck.grading.download import Download
from tdcheck.grading.errors import UsageError
from tdcheck.grading.examiner import Job
from tdcheck.grading.handout import public_files
from tdcheck.grading.intake import Submission
from tdcheck.grading.pool import Pile, examine_all
from tdcheck.grading.results import Mark, Student
from tdcheck.grading.store import kept_seed, new_seed, write_atomically
from tdcheck.grading.text import printable, render
from tdcheck.grading.totals import mark
from tdcheck.isolation.sandbox import Confinement

USER = "tdcheck-student"


def build(
    assignment_file: Path, zip_file: Path, seed: int | None, extra: Path | None = None
) -> None:
    """A zip that replaces an earlier one keeps its seed, so that a regrade repeats."""
    if zip_file.exists():
        try:
            with zipfile.ZipFile(zip_file) as earlier:
                earlier.getinfo("packages/tdcheck/__init__.py")
                seed = int(earlier.read("seed.txt")) if seed is None else seed
        except (zipfile.BadZipFile, KeyError, ValueError):
            raise UsageError(f"{zip_file} exists, and is not an autograder of ours") from None
    seed = new_seed() if seed is None else seed
    write_atomically(zip_file, zipped(_contents(assignment_file, seed, extra)), 0o600)


def _contents(assignment_file: Path, seed: int, extra: Path | None) -> Iterator[tuple[str, bytes]]:
    for script in ("setup.sh", "run_autograder"):
        yield script, render(script, user=USER).encode()
    pinned = f"gymnasium=={metadata.version('gymnasium')}"  # its envs are part of what is checked
    yield "requirements.txt", "".join(f"{line}\n" for line in (*requirements(), pinned)).encode()
    yield "course-requirements.txt", extra.read_bytes() if extra else b""
    yield "seed.txt", b"%d\n" % seed
    for name, data in public_files(assignment_file).items():
        yield f"course/{name}", data
    for place, file in package_files():
        yield f"packages/{place}", file.read_bytes()


def run(root: Path, user: int | None) -> None:
    """Grade the one submission in Gradescope's layout under `root`."""
    began = time.monotonic()
    source, results = root / "source", root / "results"
    # This stands if the grader is killed, and tells the student that the zero is not theirs.
    unfinished = "The autograder did not finish. This is no mark: tell your instructor."
    write_atomically(
        results / "results.json", msgspec.json.encode({"score": 0, "output": unfinished})
    )
    job = Job(
        assignment=read_assignment(source / "course" / "assignment.toml"),
        home=source / "course",
        seed=kept_seed(source / "seed.txt"),
        confinement=msgspec.structs.replace(Confinement.available(), user=user),
        secrets=(source, results, root / "submission_metadata.json"),
    )
    pile = Pile(root / "submission", results / ".records")
    with contextlib.closing(Download(pile.download)) as download:
        submission = Submission(Student("student", "gradescope"), download.members())
    ((_, record),) = examine_all(job, pile, [submission], jobs=1)
    graded = mark(job.assignment, submission.student, record)
    for reason in graded.reasons:
        print(f"Needs review: {printable(reason)}")  # only instructors see this output
    timed = report(graded) | {"execution_time": round(time.monotonic() - began)}
    write_atomically(results / "results.json", msgspec.json.encode(timed))


def report(graded: Mark) -> dict[str, object]:
    tests: list[dict[str, object]] = [
        {
            "name": task.title + " (needs review)" * task.review,
            "number": str(number),
            "score": task.earned,
            "max_score": task.points,
            "status": "passed"
            if all(c.status == "pass" for c in task.checks) and not task.review
            else "failed",
            "output": render("task.txt", task=task),
            "output_format": "text",
            "visibility": "visible",
        }
        for number, task in enumerate(graded.tasks, 1)
    ]
    return {
        "score": graded.total,
        "output": "\n".join(graded.notes),
        "output_format": "text",
        "stdout_visibility": "hidden",
        "tests": tests,
        # Not a hidden test: that would hide the total, and so tell a copier of the suspicion.
        "extra_data": {"status": graded.status, "reasons": graded.reasons},
    }


if __name__ == "__main__":
    run(Path(sys.argv[1]), int(sys.argv[2]))
