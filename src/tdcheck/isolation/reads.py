"""Which paths a child looked at, so that its result is kept only while they stay the same.

The child keeps a journal in its scratch folder, which outlasts a crash. Hostile code can falsify
it, and so spoil the caching of its own verdict, but of no other.
"""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast, get_args

# Whether it exists and what it is; its bytes; the names in it; or something that we cannot follow.
Aspect = Literal["kind", "content", "names", "unknown"]

_JOURNAL = ".reads"
_MAX_JOURNAL = 2**24
_NOT_FILES = ("/proc/", "/sys/", "/dev/")
_EVENTS: dict[str, Aspect] = {"open": "content", "os.listdir": "names", "os.scandir": "names"}
# Compiled code opens files unseen. These packages leave that to Python.
_TRANSPARENT = (sys.stdlib_module_names - {"_dbm", "_gdbm"}) | {
    *("numpy", "scipy", "pandas", "sklearn", "matplotlib", "PIL", "kiwisolver", "contourpy"),
    *("msgspec", "yaml", "markupsafe", "charset_normalizer", "rpds", "psutil"),
}


class PathRead(NamedTuple):
    aspect: Aspect
    path: str


UNKNOWN = PathRead("unknown", "")
_collections: list[set[PathRead]] = []
_pauses: list[None] = []


@contextlib.contextmanager
def collecting() -> Iterator[set[PathRead]]:
    """In the parent: what every child that ends within this block has read."""
    _collections.append(set())
    try:
        yield _collections[-1]
    finally:
        _collections.pop()


def is_collecting() -> bool:
    return bool(_collections)


def note(*reads: PathRead) -> None:
    for collection in _collections:
        collection.update(reads)


def collect(scratch: Path) -> None:
    try:
        with open(scratch / _JOURNAL, "rb") as journal:
            text = os.fsdecode(journal.read(_MAX_JOURNAL))
            is_whole = not journal.read(1)
    except OSError:
        text, is_whole = "", False
    entries = [entry.partition(" ") for entry in text.split("\0")[:-1]]
    is_whole &= all(aspect in get_args(Aspect) for aspect, _, _ in entries)
    note(*([PathRead(cast(Aspect, a), path) for a, _, path in entries] if is_whole else [UNKNOWN]))


@contextlib.contextmanager
def unrecorded() -> Iterator[None]:
    """In the child: for our own search through a project, on which no verdict rests."""
    _pauses.append(None)
    try:
        yield
    finally:
        _pauses.pop()


class Journal:
    """In the child. Paths in `scratch` are entered as the originals under `root`."""

    def __init__(self, scratch: Path, root: Path) -> None:
        self._scratch, self._root = str(scratch), str(root)
        self._file = os.open(scratch / _JOURNAL, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self._entered: set[PathRead] = set()

    def keep(self) -> None:
        sys.addaudithook(self._audit)
        # Asking whether a file exists raises no audit event.
        for owner, names in ((os, "stat access"), (os.path, "exists isfile isdir")):
            for name in names.split():
                setattr(owner, name, self._watched(getattr(owner, name)))

    def _watched(self, ask: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(ask)
        def watched(*args: Any, **kwargs: Any) -> Any:
            self._enter("kind", args[0] if args else kwargs.get("path"))
            return ask(*args, **kwargs)

        return watched

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event in _EVENTS:
            if event != "open" or not args[2] & os.O_TRUNC:
                self._enter(_EVENTS[event], os.curdir if args[0] is None else args[0])
        elif event == "sqlite3.connect" or (
            event == "import" and args[1] and args[0].partition(".")[0] not in _TRANSPARENT
        ):
            self._write(UNKNOWN)

    def _enter(self, aspect: Aspect, file: object) -> None:
        if _pauses or not isinstance(file, str | bytes | os.PathLike):
            return
        path = os.path.abspath(os.fsdecode(file))
        if path.endswith(".pyc"):
            with contextlib.suppress(ValueError):
                path = importlib.util.source_from_cache(path)
        if path == self._scratch or path.startswith(self._scratch + os.sep):
            path = self._root + path.removeprefix(self._scratch)
        if not path.startswith(_NOT_FILES) and "\0" not in path:
            self._write(PathRead(aspect, path))

    def _write(self, read: PathRead) -> None:
        if read not in self._entered:
            self._entered.add(read)
            os.write(self._file, os.fsencode(f"{read.aspect} {read.path}\0"))
