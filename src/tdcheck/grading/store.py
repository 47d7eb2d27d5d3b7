"""The results folder. No file in it is ever half-written, and no edit by hand is ever lost."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import filelock
import msgspec
from msgspec import Struct

from tdcheck.grading.errors import UsageError
from tdcheck.grading.results import Results

RESULTS = "results.json"
ORIGIN = ".records/origin.json"
EXPORTED = ".records/exported.json"
OVERRIDDEN = ".records/overridden.json"
_LEDGER = ".records/written.json"
T = TypeVar("T")


def on_disk(name: object) -> str:
    """A name that is stored as UTF-8 whatever the locale."""
    return os.fsdecode(str(name).encode())


def write_atomically(path: Path, data: bytes, mode: int = 0o666) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.getpid()}.draft")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def new_seed() -> int:
    return secrets.randbits(63)


def kept_seed(file: Path, given: int | None = None) -> int:
    """The seed in `file`, which is made on first use."""
    if not file.exists():
        write_atomically(file, b"%d\n" % (new_seed() if given is None else given), 0o600)
    try:
        seed = int(file.read_bytes())
    except ValueError:
        raise UsageError(f"{file} should hold the seed, a whole number") from None
    if given not in (None, seed):
        raise UsageError(f"these results have another seed; use a new folder, or delete {file}")
    return seed


class Origin(Struct, frozen=True):
    """Where a folder's results came from, as paths from that folder."""

    assignment: str
    submissions: str


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.seed_file = folder / "seed.txt"
        self.records = folder / ".records"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        self.records.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.records / "lock", timeout=0)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise UsageError(f"another run is grading into {self.folder}; wait for it") from None
        try:
            yield
        finally:
            lock.release()

    def recall(self, name: str, kind: type[T]) -> T | None:
        with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode((self.folder / name).read_bytes(), type=kind)
        return None

    def remember(self, name: str, value: object) -> None:
        write_atomically(self.folder / name, msgspec.json.encode(value))

    def origin(self, assignment: Path, submissions: Path) -> Origin:
        paths = (path.resolve() for path in (assignment, submissions))
        here = self.folder.resolve()
        return Origin(
            *(os.path.relpath(p, here) if p.drive == here.drive else str(p) for p in paths)
        )

    def admit(self, title: str, tasks: set[str], origin: Origin) -> None:
        """Refuses another assignment's folder. One change at a time is the same assignment."""
        if not (earlier := self.recall(RESULTS, Results)):
            return
        theirs = {task.title for mark in earlier.students[:1] for task in mark.tasks}
        known = self.recall(ORIGIN, Origin)
        changes = [
            earlier.title != title,
            not (theirs <= tasks or tasks <= theirs),
            not known or known.assignment != origin.assignment,
            known and known.submissions != origin.submissions,
        ]
        if sum(map(bool, changes)) > 1:
            raise UsageError(
                f'{self.folder} holds the results of another assignment, "{earlier.title}"; choose '
                f"a new --out. If it is the same one, first move {self.folder / RESULTS} away"
            )

    def keep_earlier(self, results: Results, origin: Origin) -> Path | None:
        """Copy the last results aside, unless the new ones regrade all the same work."""
        earlier = self.recall(RESULTS, Results)
        if not earlier or (
            _graded(earlier) <= _graded(results) and self.recall(ORIGIN, Origin) in (None, origin)
        ):
            return None
        spare = _unused(self.folder / f"earlier-{number}" for number in itertools.count(1))
        for name in {RESULTS, *(self.recall(_LEDGER, dict[str, str]) or ())}:
            if (file := self.folder / on_disk(name)).exists():
                (spare / on_disk(name)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, spare / on_disk(name))
        return spare

    def publish(self, files: Iterable[tuple[str, bytes]]) -> list[Path]:
        """Replace the last run's files. Returns the new names of those that someone had edited."""
        before = self.recall(_LEDGER, dict[str, str]) or {}
        now, rescued = {}, []
        for name, data in files:
            path, now[name] = self.folder / on_disk(name), _hash(data)
            present = _hash_of(path)
            if present not in (None, now[name], before.get(name)):
                rescued.append(_set_aside(path))
            if present != now[name]:
                write_atomically(path, data)
        for name in before.keys() - now.keys():
            if _hash_of(stale := self.folder / on_disk(name)) == before[name]:
                stale.unlink()
        self.remember(_LEDGER, now)
        return rescued


def _graded(results: Results) -> set[tuple[str, str, str]]:
    return {
        (results.title, mark.student.name, task.title)
        for mark in results.students
        for task in mark.tasks
    }


def _unused(names: Iterable[Path]) -> Path:
    return next(name for name in names if not name.exists())


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _hash_of(path: Path) -> str | None:
    return _hash(path.read_bytes()) if path.exists() else None


def _set_aside(path: Path) -> Path:
    spare = _unused(path.with_stem(f"{path.stem}.edited-{n}") for n in itertools.count(1))
    write_atomically(spare, path.read_bytes())
    return spare
