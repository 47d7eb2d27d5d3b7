"""What the code would change outside its scratch folder happens inside it, or not at all.

Saving a table beside `__file__` is no fault, so it should neither fail nor overwrite anything.
This keeps honest code going. It is the kernel that stops the rest.
"""

from __future__ import annotations

import builtins
import contextlib
import functools
import io
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


class Diversion:
    def __init__(self, scratch: Path, original: Path) -> None:
        """`scratch` holds a partial copy of the folder `original`."""
        self._scratch, self._original = scratch, original
        self._substitutes: dict[str, Path] = {}
        self._open, self._os_open, self._replace = builtins.open, os.open, os.replace

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        with contextlib.ExitStack() as undo:
            for owner, name, replacement in self._replacements():
                undo.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, replacement)
            yield

    def _replacements(self) -> Iterator[tuple[ModuleType, str, Callable[..., Any]]]:
        yield from ((owner, "open", self._diverted_open) for owner in (builtins, io))
        yield os, "open", self._diverted_os_open
        yield from ((os, name, self._diverted_rename) for name in ("rename", "replace"))
        for name in ("mkdir", "remove", "unlink", "rmdir", "truncate"):
            yield os, name, self._only_inside(getattr(os, name))
        yield shutil, "rmtree", self._only_inside(shutil.rmtree)
        for name in ("chmod", "fchmod", "lchmod", "chown", "lchown", "utime", "setxattr"):
            if hasattr(os, name):
                yield os, name, lambda *args, **kwargs: None

    def _is_inside(self, path: Any) -> bool:
        return Path(os.path.realpath(os.fsdecode(path))).is_relative_to(self._scratch)

    def _only_inside(self, change: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(change)
        def guarded(path: Any, *args: Any, **kwargs: Any) -> None:
            if isinstance(path, int) or self._is_inside(path):
                change(path, *args, **kwargs)

        return guarded

    def _to_write(self, file: Any, *, keep: bool) -> Any:
        path = os.path.realpath(os.fsdecode(file))
        if os.path.exists(path) and not os.path.isfile(path):
            return file
        if self._is_inside(path):
            # The copy is partial, and code may count on a folder or file that it lacks.
            uncopied = self._original / os.path.relpath(path, self._scratch)
            if os.path.isdir(uncopied.parent):
                os.makedirs(os.path.dirname(path), exist_ok=True)
            if keep and os.path.isfile(uncopied) and not os.path.exists(path):
                shutil.copyfile(uncopied, path)
            return file
        if path not in self._substitutes:
            substitute = self._scratch / f".diverted-{len(self._substitutes)}"
            if keep and os.path.exists(path):
                shutil.copyfile(path, substitute)
            self._substitutes[path] = substitute
        return self._substitutes[path]

    def _to_read(self, file: Any) -> Any:
        path = os.path.abspath(os.fsdecode(file))
        if Path(path).is_relative_to(self._scratch) and not os.path.exists(path):
            uncopied = self._original / os.path.relpath(path, self._scratch)
            return uncopied if os.path.isfile(uncopied) else file
        return self._substitutes.get(os.path.realpath(path), file) if self._substitutes else file

    def _diverted_open(self, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if not isinstance(file, int):
            writes = not set(mode).isdisjoint("wax+")
            file = self._to_write(file, keep="w" not in mode) if writes else self._to_read(file)
        return self._open(file, mode, *args, **kwargs)

    def _diverted_os_open(self, path: Any, flags: int, *args: Any, **kwargs: Any) -> int:
        if flags & _WRITING:
            path = self._to_write(path, keep=not flags & os.O_TRUNC)
        return self._os_open(path, flags, *args, **kwargs)

    def _diverted_rename(self, src: Any, dst: Any, **kwargs: Any) -> None:
        if os.path.isdir(src) and not (self._is_inside(src) and self._is_inside(dst)):
            return
        self._replace(self._to_write(src, keep=True), self._to_write(dst, keep=False), **kwargs)


@contextlib.contextmanager
def diverting() -> Iterator[None]:
    """For the user's own process: work in a scratch folder, and then put everything back."""
    folder, diversion = _kept_for(Path.cwd())
    with contextlib.chdir(folder.name), diversion.installed():
        yield


@functools.cache
def _kept_for(original: Path) -> tuple[tempfile.TemporaryDirectory[str], Diversion]:
    """What one run saves, a later one may load."""
    folder = tempfile.TemporaryDirectory(prefix="tdcheck-", ignore_cleanup_errors=True)
    return folder, Diversion(Path(folder.name).resolve(), original)
