"""Where a finding lies, as a person or a code host names it.

Reports count a notebook's lines straight through its code cells.
"""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import NamedTuple

from tdcheck.isolation.project import repository_of


class CellLine(NamedTuple):
    cell: int  # code cells are counted from 1
    line: int
    line_in_file: int


def shortened(file: str) -> str:
    return file.removeprefix(os.getcwd() + os.sep)


def described(file: str, line: int) -> str:
    if place := in_notebook(file, line):
        return f"{shortened(file)}, cell {place.cell}, line {place.line}"
    return shortened(file) + (f":{line}" if line else "")


def in_repository(file: str) -> str:
    """Code hosts want the path from the repository's root, wherever the command ran."""
    path = Path(os.path.realpath(file))
    root = repository_of(path) or Path(os.path.realpath(os.getcwd()))
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def in_notebook(file: str, line: int) -> CellLine | None:
    if not (line and file.lower().endswith(".ipynb") and os.path.isfile(file)):
        return None
    try:
        text = Path(file).read_text("utf-8-sig")
        sources = [c["source"] for c in json.loads(text)["cells"] if c["cell_type"] == "code"]
        position = 0
        for number, source in enumerate(sources, 1):
            code = "".join(source).split("\n")
            position = text.find('"source"', text.find('"code"', position))
            for each in code[:line]:
                spellings = (json.dumps(each, ensure_ascii=only)[1:-1] for only in (False, True))
                found = ((text.find(spelled, position), len(spelled)) for spelled in spellings)
                position = next((at + length for at, length in found if at >= 0), position)
            if line <= len(code):
                return CellLine(number, line, text.count("\n", 0, position) + 1)
            line -= len(code)
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        pass  # it has changed since, or is of an old format
    return None
