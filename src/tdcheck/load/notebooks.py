"""A notebook's cells as plain Python, line for line, read as IPython reads them."""

from __future__ import annotations

import ast
import json
import re
import shlex
import textwrap
from collections.abc import Container
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tdcheck.load.errors import LoadError

_NOT_TEXT = re.compile(r"[\x00\ufeff\ud800-\udfff]")
_CELL_MAGIC = re.compile(r"\s*%%(\w+)(.*)")
_RUN_THEIR_CELL = ("time", "timeit", "capture", "prun", "debug")
_ESCAPE = re.compile(
    r"(\s*)(?:%(?:time|prun) +(?P<timed>.*)|(?P<names>[\w, ]+=\s*)?[%!?].*|[\w.]+\?+\s*"
    r"|(?:pip3?|conda|cd|ls|pwd|mkdir|matplotlib) +[^=(\s].*|ls|pwd)"
)
_RUNS_A_FILE = re.compile(r"\s*(?:!\s*python3?|%run) +(\w+)\.py\b.*")
_DEFINES_NAMES = re.compile(r"%run +(?:-\w+ +)*[\"']?(?P<path>[^\"']+?)(?:\.\w+)?[\"']?(?: .*)?")


class NotebookCell(NamedTuple):
    module: str | None  # that it is written to, in which case it does not run
    is_appended: bool
    lines: list[str]


def code_cells(path: Path) -> list[str]:
    try:
        notebook = json.loads(path.read_bytes())
        if "cells" not in notebook:
            import nbformat

            notebook = nbformat.reads(json.dumps(notebook), 4)  # type: ignore[no-untyped-call]
        return ["".join(c["source"]) for c in notebook["cells"] if c["cell_type"] == "code"]
    except Exception as error:  # nbformat's errors have no common base
        message = f"{path.name} is not a readable notebook ({type(error).__name__}: {error})"
        raise LoadError(message, str(path)) from None


def read_cell(source: str, written: Container[str]) -> NotebookCell:
    """`written` holds the modules that earlier cells wrote."""
    code = textwrap.dedent(_NOT_TEXT.sub("", re.sub(r"\r\n?", "\n", source)))
    if not (magic := _CELL_MAGIC.match(code)):
        return NotebookCell(None, False, without_magics(code, written))
    name, above, body = magic[1], "\n" * magic[0].count("\n"), code[magic.end() :]
    if name == "add_to":  # jdc's way to define a method
        above += f"@lambda method: setattr({magic[2].strip()}, method.__name__, method)"
    elif name in ("writefile", "file"):
        words = shlex.split(magic[2].replace("\\", "/"), posix=False)
        file = PurePosixPath(words[-1].strip("\"'") if words else "")
        if file.suffix == ".py":
            module = ".".join(file.with_suffix("").parts[-1 if file.is_absolute() else 0 :])
            is_appended = not {"-a", "--append"}.isdisjoint(words)
            return NotebookCell(module, is_appended, (above + body).split("\n"))
    if name not in (*_RUN_THEIR_CELL, "add_to"):
        body = "\n" * body.count("\n")
    return NotebookCell(None, False, without_magics(above + body, written))


def without_magics(code: str, written: Container[str] = ()) -> list[str]:
    """Only a line that Python rejects is taken for a magic: `% 2` may continue an expression."""
    lines = code.split("\n")
    while (index := _first_error(lines)) is not None:
        if not (escape := _ESCAPE.fullmatch(lines[index])):
            break
        runs = _RUNS_A_FILE.fullmatch(lines[index])
        plain = f"{escape['names']}[]" if escape["names"] else escape["timed"] or "pass"
        end = next((i for i in range(index, len(lines)) if not lines[i].endswith("\\")), index)
        plain = f"import {runs[1]}" if runs and runs[1] in written else plain
        if defines := _DEFINES_NAMES.fullmatch(lines[index]):
            module = re.sub(r"\W|^(?=\d)", "_", PurePosixPath(defines["path"]).name)
            plain = f"from {module} import *"
        lines[index : end + 1] = [escape[1] + plain, *[""] * (end - index)]
    return lines


def _first_error(lines: list[str]) -> int | None:
    try:
        ast.parse("\n".join(lines))
    except SyntaxError as error:
        line = min(error.lineno or 1, len(lines))
        return line - 1
    return None
