"""Keeps code that is checked in the user's own process from changing their files."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from typing import Any

from tdcheck.isolation.diversion import diverting
from tdcheck.load.patches import Patches

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# Audit events that change files, with how many of their first arguments are paths.
_CHANGING = {"open": 1, "sqlite3.connect": 1, "shutil.rmtree": 1, "os.rename": 2, "os.link": 2}
_CHANGING |= {f"os.{name}": 1 for name in ("remove", "rmdir", "mkdir", "truncate", "chmod")}


@contextmanager
def sparing_files() -> Iterator[None]:
    """Writes are diverted to a scratch folder, and any that gets past the diversion is refused."""
    with diverting(), Patches() as patches:
        patches.attribute(os, "system", lambda command: 0)
        patches.attribute(logging.FileHandler, "emit", lambda handler, record: None)
        if save := getattr(sys.modules.get("torch"), "save", None):  # it opens a path in C++
            patches.attribute(sys.modules["torch"], "save", partial(_save_by_open, save))
        _scratch_folders().append(os.getcwd())
        patches.callback(_scratch_folders().pop)
        yield


def _save_by_open(save: Callable[..., None], value: object, f: Any, **options: Any) -> None:
    with open(f, "wb") if isinstance(f, str | os.PathLike) else nullcontext(f) as file:
        save(value, file, **options)


@cache
def _scratch_folders() -> list[str]:
    """An audit hook cannot be removed, so this one idles while the list is empty."""
    folders: list[str] = []

    def refuse(event: str, arguments: tuple[Any, ...]) -> None:
        if not folders or (event == "open" and not arguments[2] & _WRITING):
            return
        if event == "subprocess.Popen":
            raise PermissionError("tdcheck starts no program for code in your own process")
        for path in arguments[: _CHANGING.get(event, 0)]:
            real = os.devnull if isinstance(path, int) else os.path.realpath(os.fsdecode(path))
            if real != os.devnull and os.path.commonpath([real, folders[-1]]) != folders[-1]:
                raise PermissionError(f"tdcheck lets no code that it checks change {real}")

    sys.addaudithook(refuse)
    return folders
