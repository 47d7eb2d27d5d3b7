"""Which files of a project may import which, judged by names alone, so it errs towards more."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from tdcheck.isolation.project import code_files, folder_of, root_of

_NAMES = rb"\b *(?:\([^)]{0,2000}|(?:\\\n|[^\n]){0,2000})"
# Each begins with plain text, which `re` finds many times faster than a choice.
_IMPORTS = [
    re.compile(pattern)
    for pattern in (
        rb"from +[\w.]+ +import",
        rb"import(?:_module)?" + _NAMES,
        rb"%run" + _NAMES,
        rb"""\((?:["']\w{1,80}["'],? ?){1,3}\)""",  # a loader may be given its name
    )
]
_WORD = re.compile(rb"[^\s.,()'\"\\/;]+")


class Importers:
    def __init__(self, root: Path) -> None:
        self._statements: dict[Path, bytes] = {}
        self._mentioning = functools.cache(self._search)
        for file in code_files(root):
            with contextlib.suppress(OSError):
                code = file.read_bytes()
                self._statements[file] = b" ".join(s for p in _IMPORTS for s in p.findall(code))

    def _search(self, name: str) -> set[Path]:
        word = os.fsencode(name)
        files = self._statements.items()
        return {file for file, text in files if word in text and word in _WORD.findall(text)}

    def of(self, code: Path) -> set[Path]:
        """The files from which this one may be reached."""
        found: set[Path] = set()
        waiting = [folder_of(code) / code.name]
        for file in waiting:
            name = file.parent.name if file.stem == "__init__" else file.stem
            new = self._mentioning(name) - found
            found |= new
            waiting += new
        return found


_surveys: list[Callable[[Path], Importers]] = [Importers]
_turn = threading.Lock()


def importers_of(code: Path) -> set[Path]:
    with _turn:
        return _surveys[-1](root_of(code)).of(code)


@contextlib.contextmanager
def reading_projects_once() -> Iterator[None]:
    _surveys.append(functools.cache(Importers))
    try:
        yield
    finally:
        _surveys.pop()
