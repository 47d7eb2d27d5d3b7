"""Keeps each file's reports for as long as nothing that they rest on has changed.

It lies in the user's cache folder, where the code under test can write nothing.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import stat
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import msgspec
from msgspec import Struct

from tdcheck.isolation.project import is_shared, root_of
from tdcheck.isolation.reads import UNKNOWN, Aspect, PathRead
from tdcheck.model.options import Options
from tdcheck.model.report import Report
from tdcheck.repository.importers import importers_of
from tdcheck.repository.targets import FileJob

KEPT_DAYS = 30
_LARGEST_HASHED = 64 * 2**20


class CacheEntry(Struct, frozen=True):
    software: str
    surroundings: str
    states: list[tuple[Aspect, bytes, str]]
    reports: list[Report]


class Cache:
    """For one run, in which each file is looked at once."""

    def __init__(self) -> None:
        from platformdirs import user_cache_path

        self._folder = user_cache_path("tdcheck", appauthor=False).absolute()
        self._began = time.time_ns()
        self._state = functools.cache(_state)
        self.software = functools.cache(_software)

    def get(self, job: FileJob, options: Options) -> tuple[list[Report], set[PathRead]] | None:
        if (file := self._file(job, options)) is None:
            return None
        try:
            entry = msgspec.msgpack.decode(file.read_bytes(), type=CacheEntry)
        except (OSError, msgspec.DecodeError):
            return None
        reads = {PathRead(aspect, os.fsdecode(path)): state for aspect, path, state in entry.states}
        if (
            any(self._state(read) != state for read, state in reads.items())
            or entry.surroundings != self._surroundings(job)
            or entry.software != self.software()
        ):
            return None
        with contextlib.suppress(OSError):
            os.utime(file)
        return entry.reports, set(reads)

    def put(
        self, job: FileJob, options: Options, reports: list[Report], reads: set[PathRead]
    ) -> None:
        """A cache that cannot be written only costs time."""
        if UNKNOWN in reads or (file := self._file(job, options)) is None:
            return
        reads = reads | {PathRead("content", os.path.abspath(job.path))}
        if any(report.verdict == "unchecked" for report in reports):
            reads |= _neighbours(Path(job.path).absolute().parent)
        states = [(read.aspect, os.fsencode(read.path), self._state(read)) for read in reads]
        entry = CacheEntry(self.software(), self._surroundings(job), states, reports)
        # What was saved while we ran may not be what was checked.
        if any(map(self._is_fresh, (*reads, *self._callers(job)))):
            return
        with contextlib.suppress(OSError, UnicodeError):
            body = msgspec.msgpack.encode(entry)
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as draft:
                draft.write(body)
            os.replace(draft.name, file)

    def prune(self) -> None:
        with contextlib.suppress(OSError), os.scandir(self._folder) as entries:
            for entry in entries:
                if entry.stat().st_mtime < time.time() - KEPT_DAYS * 86_400:
                    os.unlink(entry)

    def _file(self, job: FileJob, options: Options) -> Path | None:
        """None if the result may rest on chance or on the outside, or the project may forge it."""
        root = root_of(Path(job.path).absolute())
        is_exposed = Path(os.path.realpath(self._folder)).is_relative_to(root)
        if options.trust or options.thorough or (is_exposed and not is_shared(root)):
            return None
        return self._folder / _digest([sys.prefix, os.getcwd(), job, options])

    def _callers(self, job: FileJob) -> list[PathRead]:
        return [PathRead("content", str(each)) for each in importers_of(Path(job.path).absolute())]

    def _surroundings(self, job: FileJob) -> str:
        """Which files may be its driver, even if none of them was, and what it may read."""
        callers = [(read.path, self._state(read)) for read in self._callers(job)]
        return _digest([root_of(Path(job.path).absolute()), sorted(callers)])

    def _is_fresh(self, read: PathRead) -> bool:
        try:
            status = os.stat(read.path)
        except OSError:  # it may have been removed just now
            folder = Path(read.path).parent
            is_watched = read.aspect != "kind" and os.path.isdir(folder) and not is_shared(folder)
            return is_watched and self._is_fresh(PathRead("names", str(folder)))
        is_only_named = read.aspect == "kind" and stat.S_ISDIR(status.st_mode)
        return not is_only_named and max(status.st_mtime_ns, status.st_ctime_ns) >= self._began


def _neighbours(folder: Path) -> set[PathRead]:
    """Any of them may come to hold the env without which a learner could not be run."""
    return {PathRead("names", str(folder))} | {
        PathRead("content", str(f)) for f in folder.glob("*.py")
    }


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def _state(read: PathRead) -> str:
    try:
        status = os.stat(read.path)
        if stat.S_ISDIR(status.st_mode):
            names = os.listdir(read.path) if read.aspect == "names" else []
            return _digest(sorted(name for name in names if name != "__pycache__"))
        if read.aspect != "content" or not stat.S_ISREG(status.st_mode):
            return "file"
        if status.st_size > _LARGEST_HASHED:
            return _digest((status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        with open(read.path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "absent"


def _software() -> str:
    """Python, tdcheck's own code, and the record of every installed package's files."""
    specs = map(find_spec, ("tdcheck", "tdcheck.oracles", "tdcheck.reference"))
    own = [Path(f) for spec in specs if spec for f in spec.submodule_search_locations or ()]
    # The first entry is where we were started, which children do not import from.
    folders = [*map(Path, sys.path if sys.flags.safe_path else sys.path[1:])]
    files = {file for folder in own for file in folder.rglob("*.py")}
    files |= {file for folder in folders for file in folder.glob("*.dist-info/RECORD")}
    eggs = [egg for folder in folders for egg in folder.glob("*.egg-info")]
    states = [_state(PathRead("content", str(file))) for file in sorted(files)]
    return _digest([sys.version, folders, sorted(eggs), states])
