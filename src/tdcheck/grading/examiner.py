"""Takes one submission from its raw files to a stored record, redoing only what has changed."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path, PurePosixPath

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tdcheck.grading import older_python
from tdcheck.grading.archives import package_files
from tdcheck.grading.assignment import Assignment, Task
from tdcheck.grading.booth import Hall
from tdcheck.grading.copies import near_copies
from tdcheck.grading.download import Download
from tdcheck.grading.errors import Refusal
from tdcheck.grading.inspection import Code
from tdcheck.grading.intake import Submission
from tdcheck.grading.results import Attempt
from tdcheck.grading.sitting import Sitting
from tdcheck.grading.store import on_disk, write_atomically
from tdcheck.grading.terms import Conduct
from tdcheck.grading.unpacking import CODE, Files, Unpacker, lay_out
from tdcheck.isolation.sandbox import Confinement, Sandbox, Unconfined

_MAX_FLAGS = 3


class Job(Struct, frozen=True, kw_only=True):
    """All that is the same for every student."""

    assignment: Assignment
    home: Path  # the assignment file's folder
    confinement: Confinement
    seed: int | None = None  # the private one, which a student's own check does without
    secrets: tuple[Path, ...] = ()


class Flag(Struct, frozen=True):
    """A reason for review that the student is not told."""

    reason: str
    tasks: tuple[int, ...]  # overriding the marks of these settles it


class Record(Struct, frozen=True, kw_only=True):
    attempts: list[Attempt]
    conducts: dict[str, Conduct] = {}  # by learner
    keys: list[str] = []  # for each task, a digest of all that its attempt depends on
    content: str = ""  # a digest of the files
    packages: str = ""  # a digest of what was installed
    flags: list[Flag] = []
    notes: list[str] = []
    refusal: str = ""
    is_absent: bool = False
    fresh: bool = True


def unchecked(assignment: Assignment, cause: str) -> list[Attempt]:
    return [Attempt(outcome="unchecked", cause=cause)] * len(assignment.tasks)


def absence(assignment: Assignment, lookalikes: tuple[str, ...]) -> Record:
    every = tuple(range(len(assignment.tasks)))
    doubt = f"handed in nothing, unless it is theirs that is called {' or '.join(lookalikes)}"
    return Record(
        attempts=[Attempt(outcome="missing", cause="nothing was handed in")] * len(every),
        flags=[Flag(doubt, every)] * bool(lookalikes),
        is_absent=True,
    )


def _crowding(assignment: Assignment, submission: Submission) -> Flag:
    doubt = (
        f"{submission.rivals} are each an answer, and may be different people's: "
        "move them apart if so, and otherwise pass --layout plain"
    )
    return Flag(doubt, tuple(range(len(assignment.tasks))))


def _digest(*things: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(things, order="sorted")).hexdigest()


class Examiner:
    def __init__(self, job: Job, workroom: Path) -> None:
        self._job = job
        self._desk = Path(tempfile.mkdtemp(dir=workroom))
        # Copies, so that a solution lying beside a course module stays out of reach.
        course = {}
        for number, name in enumerate(job.assignment.course_files):
            source = job.home / name
            copy = course[name] = self._desk / f"course{number}" / Path(name).name
            copy.parent.mkdir()
            if source.is_dir():
                shutil.copytree(source, copy, ignore=shutil.ignore_patterns(".*", "__pycache__"))
            else:
                shutil.copyfile(source, copy)
        given = enumerate(job.assignment.starter_code.items())
        starter = {PurePosixPath(f"{n}{Path(name).suffix}"): t.encode() for n, (name, t) in given}
        self._hall = Hall(
            starter=Code(_laid_out(starter, self._desk / "starter", {})),
            allowance=job.assignment.limits,
            seed=job.seed,
            course=course,
            sandbox=Sandbox(job.confinement, job.secrets),
        )

    def close(self) -> None:
        self._hall.sandbox.close()

    @functools.cached_property
    def _grader(self) -> str:
        code = [file.read_bytes() for _, file in package_files() if file.suffix == ".py"]
        libraries = [metadata.version(name) for name in ("numpy", "gymnasium")]
        assignment = self._job.assignment
        settings = str(self._job.seed), assignment.limits, assignment.file
        return _digest(code, libraries, settings, assignment.starter_code)

    @functools.cached_property
    def _packages(self) -> str:
        """The names of their folders give their versions, and are far quicker to read."""
        found = (entry for folder in sys.path for entry in Path(folder).glob("*.*-info"))
        return _digest(sorted(os.fsencode(entry.name) for entry in found))

    @functools.cached_property
    def _tasks(self) -> list[str]:
        """Points and weights change marks but not verdicts, except through matching."""

        def essence(task: Task) -> object:
            copies = [self._hall.course[name] for name in task.course_files]
            files = [f for copy in copies for f in sorted(copy.parent.rglob("*")) if f.is_file()]
            bare = replace(task, points=0, title="", weights={}, require=task.require and ())
            return bare, task.weights["convergence"] > 0, [(f.name, f.read_bytes()) for f in files]

        tasks = self._job.assignment.tasks
        unnamed = [essence(t) if not t.is_named else t.name for t in tasks]
        return [
            _digest(essence(task)) if task.is_named else _digest(index, unnamed)
            for index, task in enumerate(tasks)
        ]

    def examine(self, download: Download, submission: Submission, records: Path) -> Record:
        assignment = self._job.assignment
        if submission.is_absent:
            return absence(assignment, submission.lookalikes)
        unpacker = Unpacker(self._desk / "zips")
        try:
            files = unpacker.latest(unpacker.read(download, submission.files))
            stored = records / f"{_digest(submission.student.name)[:32]}.json"
            record = self._remembered(files, stored)
            flags = [*record.flags, *[_crowding(assignment, submission)] * bool(submission.rivals)]
            return replace(record, notes=unpacker.notes, flags=flags)
        except Refusal as refusal:
            cause = f"the submission was refused: {refusal}"
            return Record(attempts=unchecked(assignment, cause), refusal=str(refusal))
        except (OSError, Unconfined):
            raise  # the machine's fault, which would befall every student
        except Exception as error:
            cause = f"tdcheck failed on this submission ({type(error).__name__})"
            return Record(attempts=unchecked(assignment, cause))

    def _remembered(self, files: Files, stored: Path) -> Record:
        content = _digest(sorted((str(path), data) for path, data in files.items()))
        keys = [_digest(self._grader, content, task) for task in self._tasks]
        known: dict[str, Attempt] = {}
        with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
            before = msgspec.json.decode(stored.read_bytes(), type=Record)
            # Installing what a student imports may settle what could not be checked.
            settled = all(attempt.outcome != "unchecked" for attempt in before.attempts)
            if settled or before.packages == self._packages:
                if before.keys == keys:
                    return replace(before, fresh=False)
                known = dict(zip(before.keys, before.attempts, strict=True))
        kept = {index: known[key] for index, key in enumerate(keys) if key in known}
        record = self.sit(files, self._job.assignment.tasks, kept)
        record = replace(record, keys=keys, content=content, packages=self._packages, conducts={})
        write_atomically(stored, msgspec.json.encode(record))
        return record

    def sit(
        self, files: Files, tasks: Sequence[Task], known: dict[int, Attempt] | None = None
    ) -> Record:
        """Judge the tasks that are not `known` already."""
        record = self._sit(files, tasks, known or {})
        settled = {i: made for i, made in enumerate(record.attempts) if made.outcome != "unchecked"}
        if len(settled) == len(tasks) or not (newer := older_python.translated(files)):
            return record
        again = self._sit(files | newer, tasks, settled)
        scripts = {path: files[path] for path in newer}
        made = [
            settled.get(index) or older_python.standing(attempt, scripts)
            for index, attempt in enumerate(again.attempts)
        ]
        return replace(again, attempts=made)

    def _sit(self, files: Files, tasks: Sequence[Task], known: dict[int, Attempt]) -> Record:
        job, folder = self._job, self._desk / "submission"
        files, renamed = self._prepared(files)
        if not (names := _laid_out(files, folder, renamed)):
            cause = "the submission holds no Python file or notebook"
            return Record(attempts=unchecked(job.assignment, cause))
        if job.confinement.user is not None:
            for path in (self._desk.parent, self._desk, *self._desk.rglob("*")):
                path.chmod(0o755)
        attempts = dict(known)
        with contextlib.closing(Sitting(self._hall, folder, names)) as sitting:
            tasks = [_named(task, sitting.code) for task in tasks]
            taken = {task.name for task in tasks if task.name}
            left = {index: task for index, task in enumerate(tasks) if index not in attempts}
            for index, task in left.items():
                if task.is_named:
                    attempts[index] = sitting.best_attempt(task, taken)
            if unnamed := {index: task for index, task in left.items() if not task.is_named}:
                attempts |= sitting.attempts(unnamed, taken)
        made = [attempts[index] for index in range(len(tasks))]
        callers = [sitting.caller(task, made[i].target) for i, task in enumerate(tasks)]
        flags = self._flags(sitting.code, callers)
        return Record(attempts=made, flags=flags, conducts=sitting.conducts)

    def _prepared(self, files: Files) -> tuple[Files, dict[PurePosixPath, PurePosixPath]]:
        """The course's modules prevail over a student's copies, and a lone file takes its name."""
        supplied = set()
        for copy in self._hall.course.values():
            for file in (copy, *copy.rglob("*.py")):
                supplied.add(PurePosixPath(file.relative_to(copy.parent)))
                supplied.add(PurePosixPath(file.relative_to(copy)))
        files = {path: data for path, data in files.items() if path not in supplied}
        code = [path for path in files if path.suffix.lower() in CODE]
        if not (self._job.assignment.file and len(code) == 1):
            return files, {}
        name = PurePosixPath(self._job.assignment.file).with_suffix(code[0].suffix.lower())
        files[name] = files.pop(code[0])
        return files, {name: code[0]}

    def _flags(self, code: Code, callers: list[str]) -> list[Flag]:
        every, flags = tuple(range(len(callers))), list[Flag]()
        for function, reason in near_copies(code, self._hall.starter):
            if len(flags) < _MAX_FLAGS:
                users = tuple(i for i in every if code.reaches(callers[i], function))
                flags.append(Flag(reason, users or every))
        if not code.complete:
            flags.append(Flag("it is too large to search for forbidden imports and copies", every))
        return flags


def _laid_out(
    files: Files, folder: Path, renamed: dict[PurePosixPath, PurePosixPath]
) -> dict[Path, str]:
    """Each code file on disk, with its author's own name for it."""
    lay_out(files, folder)
    code = sorted(path for path in files if path.suffix.lower() in CODE)
    return {folder / on_disk(path): str(renamed.get(path, path)) for path in code}


def _named(task: Task, code: Code) -> Task:
    """A task that accepts any name looks first under the model answer's."""
    is_found = not task.is_named and code.definitions(task.terms.name)
    return replace(task, name=task.terms.name) if is_found else task
