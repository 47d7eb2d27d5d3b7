"""Which files of a project may import which, judged by names alone, so it errs towards more."""

from __future__ import annotations

import contextlib
import re
from collections import defaultdict
from pathlib import Path

from tdcheck.isolation.project import code_files, folder_of

_IMPORT = re.compile(
    rb"(?:from +[\w.]+ +)?(?:import(?:_module)?|%run)\b *(?:\([^)]{0,2000}|(?:\\\n|[^\n]){0,2000})"
)
_WORD = re.compile(rb"[^\s.,()'\"\\/;]+")


class Importers:
    def __init__(self, root: Path) -> None:
        self._mentioning: dict[str, set[Path]] = defaultdict(set)
        for file in code_files(root):
            with contextlib.suppress(OSError):
                for statement in _IMPORT.findall(file.read_bytes()):
                    for word in _WORD.findall(statement):
                        self._mentioning[word.decode(errors="replace")].add(file)

    def of(self, code: Path) -> set[Path]:
        """The files from which this one may be reached."""
        found: set[Path] = set()
        waiting = [folder_of(code) / code.name]
        for file in waiting:
            name = file.parent.name if file.stem == "__init__" else file.stem
            new = self._mentioning.get(name, set()) - found
            found |= new
            waiting += new
        return found
