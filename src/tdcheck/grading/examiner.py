"""Takes one submission from its raw files to a stored record, redoing only what has changed."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from importlib import metadata, resources
from pathlib import Path, PurePosixPath

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tdcheck.grading.assignment import Assignment, Task
from tdcheck.grading.download import Download
from tdcheck.grading.errors import Refusal
from tdcheck.grading.intake import Submission
from tdcheck.grading.results import Attempt
from tdcheck.grading.sitting import Sitting
from tdcheck.grading.store import on_disk, write_atomically
from tdcheck.grading.unpacking import CODE, Files, Unpacker, lay_out
from tdcheck.isolation.sandbox import Confinement, Sandbox, Unconfined


class Job(Struct, frozen=True, kw_only=True):
    """All that is the same for every student."""

    assignment: Assignment
    home: Path  # the assignment file's folder
    submissions: Path
    records: Path
    seed: int
    confinement: Confinement
    secrets: tuple[Path, ...]


class Record(Struct, frozen=True, kw_only=True):
    attempts: list[Attempt]
    keys: list[str] = []  # for each task, a digest of all that its attempt depends on
    packages: str = ""  # a digest of what was installed
    flags: list[str] = []
    notes: list[str] = []
    refusal: str = ""
    fresh: bool = True


def unchecked(assignment: Assignment, cause: str) -> list[Attempt]:
    return [Attempt(outcome="unchecked", cause=cause)] * len(assignment.tasks)


def package_files() -> Iterator[tuple[PurePosixPath, Path]]:
    """tdcheck's own files, with their places in an installed copy."""
    for package in ("tdcheck", "tdcheck.reference", "tdcheck.oracles"):
        root = Path(str(resources.files(package)))
        for file in sorted(root.rglob("*")):
            inside = file.relative_to(root).parts
            elsewhere = inside[0] in ("reference", "oracles") or "__pycache__" in inside
            if file.is_file() and not elsewhere:
                yield PurePosixPath(*package.split("."), *inside), file


def _digest(*things: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(things, order="sorted")).hexdigest()


class Examiner:
    def __init__(self, job: Job, workroom: Path) -> None:
        self._job = job
        self._download = Download(job.submissions)
        self._desk = Path(tempfile.mkdtemp(dir=workroom))
        self._sandbox = Sandbox(job.confinement, job.secrets)
        # Copies, so that a solution lying beside a course module stays out of reach.
        self._course: dict[str, Path] = {}
        for number, name in enumerate(job.assignment.course_files):
            source = job.home / name
            copy = self._course[name] = self._desk / f"course{number}" / Path(name).name
            copy.parent.mkdir()
            if source.is_dir():
                shutil.copytree(source, copy, ignore=shutil.ignore_patterns(".*", "__pycache__"))
            else:
                shutil.copyfile(source, copy)

    def close(self) -> None:
        self._sandbox.close()
        self._download.close()

    @functools.cached_property
    def _grader(self) -> str:
        code = [file.read_bytes() for _, file in package_files() if file.suffix == ".py"]
        libraries = [metadata.version(name) for name in ("numpy", "gymnasium")]
        assignment = self._job.assignment
        return _digest(code, libraries, str(self._job.seed), assignment.limits, assignment.file)

    @functools.cached_property
    def _packages(self) -> str:
        return _digest(sorted(f"{each.name} {each.version}" for each in metadata.distributions()))

    @functools.cached_property
    def _tasks(self) -> list[str]:
        """Points and weights change marks but not verdicts, except through matching."""

        def essence(task: Task) -> object:
            copies = [self._course[name] for name in task.course_files]
            files = [f for copy in copies for f in sorted(copy.parent.rglob("*")) if f.is_file()]
            bare = replace(task, points=0, title="", weights={}, require=())
            return bare, task.weights["convergence"] > 0, [(f.name, f.read_bytes()) for f in files]

        tasks = self._job.assignment.tasks
        unnamed = [essence(t) if not t.is_named else t.name for t in tasks]
        return [
            _digest(essence(task)) if task.is_named else _digest(index, unnamed)
            for index, task in enumerate(tasks)
        ]

    def examine(self, submission: Submission) -> Record:
        assignment = self._job.assignment
        unpacker = Unpacker(self._desk / "zips")
        try:
            files = self._prepared(unpacker.latest(unpacker.read(self._download, submission.files)))
            if not any(path.suffix.lower() in CODE for path in files):
                cause = "the submission holds no Python file or notebook"
                return Record(attempts=unchecked(assignment, cause))
            stored = self._job.records / f"{_digest(submission.student.name)[:32]}.json"
            return replace(self._record(files, stored), notes=unpacker.notes)
        except Refusal as refusal:
            cause = f"the submission was refused: {refusal}"
            return Record(attempts=unchecked(assignment, cause), refusal=str(refusal))
        except (OSError, Unconfined):
            raise  # the machine's fault, which would befall every student
        except Exception as error:
            cause = f"tdcheck failed on this submission ({type(error).__name__})"
            return Record(attempts=unchecked(assignment, cause))

    def _prepared(self, files: Files) -> Files:
        """The course's modules prevail over a student's copies, and a lone file takes its name."""
        supplied = set()
        for copy in self._course.values():
            for file in (copy, *copy.rglob("*.py")):
                supplied.add(PurePosixPath(file.relative_to(copy.parent)))
                supplied.add(PurePosixPath(file.relative_to(copy)))
        files = {path: data for path, data in files.items() if path not in supplied}
        code = [path for path in files if path.suffix.lower() in CODE]
        if self._job.assignment.file and len(code) == 1:
            name = PurePosixPath(self._job.assignment.file).with_suffix(code[0].suffix.lower())
            files[name] = files.pop(code[0])
        return files

    def _record(self, files: Files, stored: Path) -> Record:
        content = sorted((str(path), hashlib.sha256(data).digest()) for path, data in files.items())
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
        record = replace(self._sit(files, keys, known), packages=self._packages)
        write_atomically(stored, msgspec.json.encode(record))
        return record

    def _sit(self, files: Files, keys: list[str], known: dict[str, Attempt]) -> Record:
        job, folder = self._job, self._desk / "submission"
        lay_out(files, folder)
        if job.confinement.user is not None:
            for path in (self._desk.parent, self._desk, *self._desk.rglob("*")):
                path.chmod(0o755)
        code = sorted(folder / on_disk(path) for path in files if path.suffix.lower() in CODE)
        sitting = Sitting(
            self._sandbox, job.assignment.limits, job.seed, folder, code, self._course
        )
        attempts = {index: known[key] for index, key in enumerate(keys) if key in known}
        left = {i: task for i, task in enumerate(job.assignment.tasks) if i not in attempts}
        with contextlib.closing(sitting):
            for index, task in left.items():
                if task.is_named:
                    attempts |= sitting.attempts({index: task}, set())
            if unnamed := {index: task for index, task in left.items() if not task.is_named}:
                taken = {task.name for task in job.assignment.tasks if task.name}
                attempts |= sitting.attempts(unnamed, taken)
        flags = sitting.code.near_copies()[:3]
        if not sitting.code.complete:
            flags.append("it is too large to search for forbidden imports and copies")
        return Record(attempts=[attempts[i] for i in range(len(keys))], keys=keys, flags=flags)
