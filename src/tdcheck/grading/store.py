"""The results folder. No file in it is ever half-written, and no edit by hand is ever lost."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import os
import secrets
from collections.abc import Iterable
from pathlib import Path

import msgspec

from tdcheck.grading.errors import UsageError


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


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.seed_file = folder / "seed.txt"
        self.records = folder / ".records"
        self._ledger = self.records / "written.json"

    def publish(self, files: Iterable[tuple[str, bytes]]) -> list[Path]:
        """Replace the last run's files. Returns the new names of those that someone had edited."""
        before: dict[str, str] = {}
        with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
            before = msgspec.json.decode(self._ledger.read_bytes(), type=dict[str, str])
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
        write_atomically(self._ledger, msgspec.json.encode(now))
        return rescued


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _hash_of(path: Path) -> str | None:
    return _hash(path.read_bytes()) if path.exists() else None


def _set_aside(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}.edited-{number}") for number in itertools.count(1))
    spare = next(name for name in names if not name.exists())
    write_atomically(spare, path.read_bytes())
    return spare
