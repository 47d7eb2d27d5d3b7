"""Lays out one student's files as they meant them: zips opened, resubmissions resolved."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from tdcheck.grading.download import Download, Member
from tdcheck.grading.errors import Refusal, UsageError
from tdcheck.grading.layouts import original_name
from tdcheck.grading.store import on_disk
from tdcheck.isolation.scratch import temporary_folder

MAX_BYTES = 100 * 2**20
MAX_FILES = 2000
MAX_ZIP_DEPTH = 3
CODE = (".py", ".ipynb")
_BAD_NAME = (errno.ENAMETOOLONG, errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.EINVAL)

Files = dict[PurePosixPath, bytes]


class Unpacker:
    def __init__(self, spare: Path) -> None:
        self._spare = spare  # a folder for nested zips
        self._room, self._count = MAX_BYTES, 0
        self.notes: list[str] = []

    def read(self, download: Download, members: Iterable[Member], depth: int = 0) -> Files:
        files: Files = {}
        zips: dict[PurePosixPath, list[tuple[int, int, PurePosixPath, Files]]] = defaultdict(list)
        for order, member in enumerate(members):
            self._count += 1
            if member.problem or self._count > MAX_FILES:
                raise Refusal(member.problem or f"it holds more than {MAX_FILES} files")
            if member.folder:
                continue
            data = download.head(member, self._room + 1)
            self._room -= len(data)
            if self._room < 0:
                raise Refusal(f"it unpacks to more than {MAX_BYTES >> 20} MB")
            path = PurePosixPath(*(re.sub(r"[\0:\\]|^\.+$", "_", part) for part in member.path))
            if path.suffix.lower() == ".zip":
                original, copy = _original(path)
                zips[original].append((copy, order, path, self._unzip(path, data, depth + 1)))
            else:
                files[path] = data
        for versions in zips.values():
            # The contents of hw.zip and hw-1.zip share a folder, where the later one wins.
            for *_, path, inner in sorted(versions, key=lambda version: version[:2]):
                files |= {path.parent / name: data for name, data in inner.items()}
        return _unwrapped(files)

    def _unzip(self, path: PurePosixPath, data: bytes, depth: int) -> Files:
        if depth > MAX_ZIP_DEPTH:
            raise Refusal(f"its zips are nested more than {MAX_ZIP_DEPTH} deep")
        # Counted before the list is parsed, which takes far more memory than its bytes.
        if data.count(b"PK\x01\x02") > 25 * MAX_FILES:
            raise Refusal(f"it holds more than {MAX_FILES} files")
        copy = self._spare / str(depth) / on_disk(path.name[-60:])
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(data)
        try:
            with contextlib.closing(Download(copy)) as nested:
                return self.read(nested, nested.members(), depth)
        finally:
            copy.unlink()

    def latest(self, files: Files) -> Files:
        """Undo the renaming by which platforms and browsers turn hw.py into hw-1.py."""
        versions: dict[PurePosixPath, list[PurePosixPath]] = defaultdict(list)
        for path in sorted(files, key=lambda path: _original(path)[1]):
            if path.suffix.lower() in CODE:
                versions[_original(path)[0]].append(path)
        files = dict(files)
        for original, (*older, newest) in versions.items():
            # part-1.py and part-2.py are not two versions of part.py.
            if original in older or all(_alike(files[path], files[newest]) for path in older):
                self.notes += [f"{newest} was graded in place of {path}" for path in older]
                for path in older:
                    del files[path]
                files[original] = files.pop(newest)
        return files


def _original(path: PurePosixPath) -> tuple[PurePosixPath, int]:
    name, copy = original_name(path.name)
    return path.with_name(name), copy


def _alike(old: bytes, new: bytes) -> bool:
    before, after = ({*re.findall(rb"(?:def|class) +(\w+)", code)} for code in (old, new))
    return before <= after or 2 * len(before & after) > len(before | after)


def _unwrapped(files: Files) -> Files:
    """Take off the folders that hold everything, unless they are packages."""
    while len({path.parts[0] for path in files}) == 1 and all(p.parent.name for p in files):
        if any(path.parts[1:] == ("__init__.py",) for path in files):
            break
        files = {PurePosixPath(*path.parts[1:]): data for path, data in files.items()}
    return files


def imported_names(code: bytes) -> set[str]:
    """Every word of the import statements, found without parsing, so also in a notebook."""
    statements = re.findall(rb"\b(?:import|from) +[\w., ]+", code)
    return set(re.findall(r"\w+", b" ".join(statements).decode()))


def modules_beside(code: bytes, folder: Path) -> list[Path]:
    """The modules in `folder` that the code imports, and the `__init__.py` of such packages."""
    names = sorted(imported_names(code))
    places = (file for name in names for file in (f"{name}.py", f"{name}/__init__.py"))
    return [folder / place for place in places if os.path.isfile(folder / place)]


def gather(paths: Iterable[Path]) -> Files:
    """Files and folders as one submission. A file brings the modules beside it that it imports."""
    files: Files = {}
    pending = list(paths)
    for path in pending:
        if path.is_dir() or path.suffix.lower() == ".zip":
            files |= _unpacked(path)
        elif path.name == "__init__.py":
            modules = path.parent.rglob("*.py")
            inner = {file.relative_to(path.parents[1]): file.read_bytes() for file in modules}
            files |= {PurePosixPath(*place.parts): data for place, data in inner.items()}
        elif (name := PurePosixPath(path.name)) not in files:
            files[name] = path.read_bytes()
            pending += modules_beside(files[name], path.parent)
    return files


def _unpacked(path: Path) -> Files:
    try:
        with contextlib.closing(Download(path)) as download, temporary_folder() as spare:
            unpacker = Unpacker(spare)
            return unpacker.latest(unpacker.read(download, download.members()))
    except Refusal as refusal:
        raise UsageError(f"{path} cannot be taken: {refusal}") from None


def lay_out(files: Files, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for path, data in files.items():
        try:
            file = folder / on_disk(path)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)
        except OSError as error:
            if error.errno not in _BAD_NAME:
                raise
            raise Refusal(f"{path} cannot be unpacked: {error.strerror}") from None
