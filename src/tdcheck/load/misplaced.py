"""Looks through a project for a module that is not where its import says.

Its author may have installed a folder of it, or have renamed a package or a file since.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

NEARBY = "", "*/", "../*/"  # where data is looked for: beside the code, below it, and next door

_MOST_FILES = 24


def find_misplaced(home: Path, name: str, members: Sequence[str]) -> tuple[Path, list[str]] | None:
    """A file or package, and the parts of the name that lie within it. None if several fit."""
    fitting = (found for found in _candidates(home, name.split("."), members) if found)
    return found[0] if len(found := next(fitting, [])) == 1 else None


def _candidates(
    home: Path, parts: list[str], members: Sequence[str]
) -> Iterator[list[tuple[Path, list[str]]]]:
    top, *rest = parts
    for folder in ("*", "*/*"):
        yield [(file, rest) for file in home.glob(f"{folder}/{top}.py")]
        yield [(file.parent, rest) for file in home.glob(f"{folder}/{top}/__init__.py")]
    for start in range(1, len(parts)):
        file = home.joinpath(*parts[start:]).with_suffix(".py")
        yield [(file, [])] * (file.is_file() and _defines(file, members))
    if members and members[0] != "*":  # a function's name, such as `plot`, says too little
        files = itertools.islice(sorted(home.glob("*.py")), _MOST_FILES)
        fitting = (file for file in files if file.is_file() and _defines(file, members))
        yield [(f, []) for f in fitting if any(_defines(f, [m], rb"class +") for m in members)]


def _defines(file: Path, members: Sequence[str], by: bytes = rb"class +|def +|(?=\w+ *=)") -> bool:
    names = re.findall(rb"(?m)^(?:%b)(\w+)" % by, file.read_bytes())
    return {member.encode() for member in members} <= {b"*", *names}
