"""A folder or zip as a flat list of files, read without trusting their names or sizes."""

from __future__ import annotations

import contextlib
import os
import re
import stat
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tdcheck.grading.errors import Refusal

_LITTER = re.compile(
    r"\..*|__MACOSX|__pycache__|site-packages|node_modules|Thumbs\.db|desktop\.ini|~\$.*", re.I
)
MAX_DEPTH = 32
_TOO_DEEP = f"its folders are nested more than {MAX_DEPTH} deep"
_UTF8_FLAG = 0x800
_UNREADABLE = (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)


class Member(Struct, frozen=True):
    path: tuple[str, ...]
    source: str | int  # a path on disk, or a place in the zip's list
    folder: bool = False  # an empty one still stands for a student
    problem: str = ""  # why its owner's submission is refused
    place: str = ""  # its whole path, which stays when `path` loses the student's folder

    @property
    def in_folder(self) -> bool:
        return self.folder or len(self.path) > 1


class Download:
    """Raises `Refusal` for whatever cannot be read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_zip = not path.is_dir()
        with self._reading(path.name):
            self._zip = zipfile.ZipFile(path) if self.is_zip else None

    def close(self) -> None:
        if self._zip:
            self._zip.close()

    def members(self, ignoring: Iterable[Path] = ()) -> list[Member]:
        if self._zip:
            found = [_zipped(index, info) for index, info in enumerate(self._zip.infolist())]
        else:
            with self._reading(self.path.name):
                found = list(_walk(self.path.resolve(), {path.resolve() for path in ignoring}))
        kept = [m for m in found if m.path and not any(map(_LITTER.fullmatch, m.path))]
        # A virtual environment is large and full of links, and is not the student's work.
        venvs = {m.path[:-1] for m in kept if m.path[-1] == "pyvenv.cfg" and len(m.path) > 1}
        kept = [m for m in kept if venvs.isdisjoint(_folders_above(m))]
        parents = {folder for member in kept for folder in _folders_above(member)}
        leaves = [member for member in kept if not (member.folder and member.path in parents)]
        placed = (replace(member, place="/".join(member.path)) for member in leaves)
        return sorted(placed, key=lambda member: member.path)

    def head(self, member: Member, size: int) -> bytes:
        """At most `size` bytes of a file, whatever size the zip claims for it."""
        with self._reading(member.path[-1]):
            if isinstance(member.source, str):
                stream = open(member.source, "rb")  # noqa: SIM115
            else:
                assert self._zip
                stream = self._zip.open(self._zip.infolist()[member.source])  # type: ignore[assignment]
            with stream:
                return stream.read(size)

    @staticmethod
    @contextlib.contextmanager
    def _reading(name: str) -> Iterator[None]:
        try:
            yield
        except _UNREADABLE as error:
            reason = getattr(error, "strerror", None) or str(error)
            raise Refusal(f"{name} cannot be read: {reason}") from None


def _folders_above(member: Member) -> list[tuple[str, ...]]:
    return [member.path[:depth] for depth in range(len(member.path))]


def _zipped(index: int, info: zipfile.ZipInfo) -> Member:
    name = info.filename
    if not info.flag_bits & _UTF8_FLAG:
        with contextlib.suppress(UnicodeError):  # macOS writes UTF-8 without saying so
            name = name.encode("cp437").decode()
    parts = [part for part in re.split(r"[/\\]", name) if part not in ("", ".")]
    if ".." in parts or re.match(r"[/\\].|[A-Za-z]:[/\\]", name):
        # What follows the first name is dropped, so that no litter rule can hide the attempt.
        owner = next((part for part in parts if part != ".."), "unnamed")
        path = (owner,) if parts[-1] == owner else (owner, "escaping")
        return Member(path, index, problem=f"the path {name} leaves its folder")
    problem = ""
    if len(parts) > MAX_DEPTH:
        parts, problem = parts[:MAX_DEPTH], _TOO_DEEP
    elif stat.S_ISLNK(info.external_attr >> 16):
        problem = f"{name} is a link"
    elif info.flag_bits & 1:
        problem = f"{name} is encrypted"
    elif info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # Python unpacks the other methods without any limit on size.
        problem = f"{name} is packed by another method than the usual one, Deflate"
    return Member(tuple(parts), index, name.endswith(("/", "\\")), problem)


def _walk(root: Path, ignoring: set[Path]) -> Iterator[Member]:
    pending: list[tuple[str, tuple[str, ...]]] = [(str(root), ())]
    while pending:
        folder, above = pending.pop()
        try:
            entries = list(os.scandir(folder))
        except OSError as error:
            if not above:
                raise
            yield Member((*above, "unread"), folder, problem=f"{above[-1]}: {error.strerror}")
            continue
        for entry in entries:
            path = (*above, os.fsencode(entry.name).decode(errors="replace"))
            if _LITTER.fullmatch(entry.name) or Path(entry.path) in ignoring:
                continue
            if len(path) > MAX_DEPTH:
                yield Member(path, entry.path, problem=_TOO_DEEP)
            elif entry.is_dir(follow_symlinks=False):
                yield Member(path, entry.path, folder=True)
                pending.append((entry.path, path))
            elif entry.is_file(follow_symlinks=False):
                yield Member(path, entry.path)
            else:
                yield Member(path, entry.path, problem=f"{path[-1]} is a link or a special file")
