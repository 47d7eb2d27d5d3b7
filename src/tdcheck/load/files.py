"""Keeps loaded code from overwriting its author's files: it may write only where it is run."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from types import FrameType
from typing import Any

from tdcheck.load.errors import MissingImport
from tdcheck.load.placeholders import is_loaded_code

_protected: set[Path] = set()


def is_elsewhere(file: object) -> bool:
    """Whether this is a path outside the working folder."""
    if not isinstance(file, str | os.PathLike):
        return False
    return not Path(os.path.abspath(file)).is_relative_to(os.getcwd())


def only_here(write: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function that changes a path do nothing for a path elsewhere."""

    @wraps(write)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        path = next(iter([*args, *kwargs.values()]), None)
        return None if is_elsewhere(path) else write(*args, **kwargs)

    return guarded


def protect(folder: Path) -> None:
    """Stop loaded code that reaches into this folder by a way that `only_here` does not cover."""
    if not _protected:
        sys.addaudithook(_audit)
    _protected.add(folder)


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event == "open":
        file = args[0] if args[2] & (os.O_WRONLY | os.O_RDWR) else None
    elif event in ("os.remove", "os.rename", "shutil.rmtree"):
        file = args[1 if event == "os.rename" else 0]
    else:
        return
    if file is None or not is_elsewhere(file):
        return
    path = Path(os.path.abspath(file))
    if "__pycache__" in path.parts or _protected.isdisjoint([path, *path.parents]):
        return
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if is_loaded_code(frame):
            raise MissingImport(f"permission to overwrite {path.name}")
        frame = frame.f_back
