"""A scratch copy of what a file may read of its project, to try edits in."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from tdcheck.isolation.project import CODE_SUFFIXES, is_shared, root_of, view_from

MOST_FILES = 3000
MOST_BYTES = 50_000_000
LARGEST_DATA = 5_000_000


def readable_files(path: Path) -> list[Path]:
    """Code before data, and of each the nearest first."""

    def under(top: Path) -> Iterator[Path]:
        yield top
        for folder, _, names in os.walk(top):
            yield from (Path(folder, name) for name in sorted(names))

    def rank(file: Path) -> tuple[bool, bool, int, int]:
        shared = len(Path(os.path.commonpath([file, path])).parts)
        return file != path, not file.name.endswith(".py"), -shared, len(file.parts)

    found = {file for top in view_from(path).whole for file in under(top)}
    plain = [file for file in found if file.is_file() and not file.is_symlink()]
    return sorted(sorted(plain), key=rank)[:MOST_FILES]


def copy_project(path: Path, files: list[Path], folder: Path) -> dict[Path, Path]:
    """Where each file's copy is. Of a large project, the farthest files are left out."""
    root = root_of(path)
    base = Path(os.path.commonpath([root.parent, *files]))
    copies, room = {}, MOST_BYTES
    for file in files:
        with contextlib.suppress(OSError):
            size = file.stat().st_size
            is_code = file.name.endswith(CODE_SUFFIXES)
            if file == path or size <= (room if is_code else min(room, LARGEST_DATA)):
                copy = folder / file.relative_to(base)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)
                copies[file], room = copy, room - size * (file != path)
    # The marks of a project's root are hidden files, which the copy lacks.
    if is_shared(root) or all(file.is_relative_to(root) for file in files):
        (folder / root.relative_to(base) / ".git").mkdir(parents=True, exist_ok=True)
    return copies
