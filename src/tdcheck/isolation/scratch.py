"""The child's working folder: a throwaway likeness of the folder that the code lies in."""

from __future__ import annotations

import builtins
import contextlib
import io
import itertools
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_MIRRORED_ENTRIES = 200
_MIRRORED_BYTES = 16 * 2**20


@contextlib.contextmanager
def temporary_folder() -> Iterator[Path]:
    folder = tempfile.TemporaryDirectory(prefix="tdcheck-", ignore_cleanup_errors=True)
    try:
        yield Path(folder.name).resolve()
    finally:
        try:
            folder.cleanup()
        except RecursionError:  # folders nested deeper than shutil can follow
            subprocess.run(["rm", "-rf", folder.name], check=False)


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    """Breadth first, and never through a link."""
    folders = [os.fspath(folder)]
    for current in folders:
        with os.scandir(current) as entries:
            for entry in entries:
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)


def exceeds(scratch: Path, size: int, count: int) -> bool:
    try:
        for seen, entry in enumerate(_entries(scratch), 1):
            size -= entry.stat(follow_symlinks=False).st_size
            if size < 0 or seen > count:
                return True
    except FileNotFoundError:
        return False  # removed while we looked; the next look decides
    except OSError:
        return True  # what cannot be measured could be of any size
    return False


def mirror(source: Path, scratch: Path) -> None:
    """Copy the nearest small files, so that data opens by its relative path."""
    room, left = _MIRRORED_BYTES, _MIRRORED_ENTRIES
    folders = [Path()]
    for folder in folders:
        with contextlib.suppress(OSError), os.scandir(source / folder) as entries:
            for entry in itertools.islice(entries, left):
                left -= 1
                if entry.name.startswith((".", "__pycache__")) or entry.name == scratch.name:
                    continue
                with contextlib.suppress(OSError):
                    if entry.is_dir():
                        (scratch / folder / entry.name).mkdir()
                        folders.append(folder / entry.name)
                    elif entry.is_file() and entry.stat().st_size <= room:
                        room -= entry.stat().st_size
                        shutil.copyfile(entry, scratch / folder / entry.name)


def move_in(scratch: Path) -> None:
    """In the child: work in `scratch`, and divert there what `open` would write elsewhere.

    Saving a table beside `__file__` is no fault, so it should neither fail nor overwrite anything.
    """
    os.chdir(scratch)
    tempfile.tempdir = str(scratch)
    os.environ.update(TMPDIR=str(scratch), NUMBA_CACHE_DIR=str(scratch), MPLBACKEND="agg")
    plain_open = builtins.open
    diverted: dict[str, Path] = {}

    def diverting_open(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        writes = not set(mode).isdisjoint("wax+")
        if (writes or diverted) and not isinstance(file, int):
            path = os.path.realpath(os.fsdecode(file))
            special = os.path.exists(path) and not os.path.isfile(path)
            if writes and not (special or path in diverted or Path(path).is_relative_to(scratch)):
                diverted[path] = scratch / f".diverted-{len(diverted)}"
                if "w" not in mode and os.path.exists(path):
                    shutil.copyfile(path, diverted[path])
            file = diverted.get(path, file)
        return plain_open(file, mode, *args, **kwargs)

    builtins.open = io.open = diverting_open
