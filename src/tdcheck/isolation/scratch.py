"""The child's working folder: a throwaway likeness of the folder that the code lies in."""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tdcheck.isolation.diversion import Diversion
from tdcheck.isolation.project import CODE_SUFFIXES, MAX_ENTRIES, is_private, is_shared

_PREFIX = "tdcheck-"
_MIRRORED_ENTRIES = 200
_MIRRORED_BYTES = 16 * 2**20
_PLACES_TO_WRITE = ("TMPDIR", "NUMBA_CACHE_DIR", "MPLCONFIGDIR")
_NO_SCREEN = {"MPLBACKEND": "agg", "SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}


@contextlib.contextmanager
def temporary_folder() -> Iterator[Path]:
    folder = tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True)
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


class UnsetVariable(KeyError, OSError):
    """As an OSError it counts as something that is not here, and not as a fault of the code."""


class _Environment(os._Environ[str]):
    def __getitem__(self, name: str) -> str:
        try:
            return super().__getitem__(name)
        except KeyError:
            raise UnsetVariable(name) from None


def move_in(scratch: Path, root: Path, home: Path) -> contextlib.AbstractContextManager[None]:
    """In the child: work in a copy of `home`, which lies in the project `root`.

    The child is confined by now, so no link in the project can bring in what it may not read.
    """
    copy = scratch / home.relative_to(root)
    copy.mkdir(parents=True, exist_ok=True)
    if not is_shared(root):
        _mirror(str(home), str(copy), ())  # first, so that its neighbours cannot crowd it out
        if home != root:
            _mirror(str(root), str(scratch), CODE_SUFFIXES)  # code is imported where it lies
    os.chdir(copy)
    tempfile.tempdir = str(scratch)
    os.environ.update(dict.fromkeys(_PLACES_TO_WRITE, str(scratch)) | _NO_SCREEN)
    os.environ.setdefault("LOGNAME", "tdcheck")  # libraries name their caches after the user
    os.environ.__class__ = _Environment
    return Diversion(scratch, root).installed()


def _mirror(source: str, copy: str, skipped: tuple[str, ...]) -> None:
    """Copy the nearest small files, so that data is found by its relative path."""
    room, left = _MIRRORED_BYTES, _MIRRORED_ENTRIES
    folders = [(source, copy)]
    for folder, its_copy in folders:
        with contextlib.suppress(OSError), os.scandir(folder) as listing:
            for entry in sorted(itertools.islice(listing, MAX_ENTRIES), key=_data_first):
                if is_private(entry.name) or entry.name.startswith(("__pycache__", _PREFIX)):
                    continue
                if (left := left - 1) < 0:
                    return
                twin = os.path.join(its_copy, entry.name)
                with contextlib.suppress(OSError):
                    if entry.is_dir():
                        folders.append((entry.path, twin))
                        os.mkdir(twin)
                    elif entry.name.endswith(skipped) or os.path.exists(twin):
                        continue
                    elif entry.is_file() and entry.stat().st_size <= room:
                        shutil.copyfile(entry, twin)
                        room -= entry.stat().st_size


def _data_first(entry: os.DirEntry[str]) -> tuple[bool, str]:
    return entry.name.endswith(CODE_SUFFIXES), entry.name
