"""Reads a source file or notebook into one syntax tree, setting aside what does not parse."""

from __future__ import annotations

import ast
import json
import linecache
import re
import sys
import warnings
from bisect import bisect_right
from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import Path

from tdcheck.load.errors import LoadError

MAX_CODE_BYTES = 1_000_000
MAX_NOTEBOOK_BYTES = 100_000_000  # mostly pictures
MAX_BROKEN_BLOCKS = 20

_PYTHON_2 = re.compile(
    r"""^\s*(print[ \t]+[\w"'>]|exec[ \t]+["']|except\s+[\w.]+\s*,\s*\w+\s*:|raise\s+\w+\s*,)"""
    r"|:[ \t]*print[ \t]+[\"']|lambda\s*\(\w+,",
    re.MULTILINE,
)
_PYTHON_3_12 = re.compile(r"""\s*(type \w+.*=|(def|class) \w+\[)|.*\bf(["']).*\{[^}]*\3""")
_NOT_TEXT = re.compile(r"[\x00\ufeff\ud800-\udfff]")
_BLOCK_START = re.compile(r"(?!(else|elif|except|finally)\b)[^\s#)\]}\"']")
_BLOCK_NAME = re.compile(r"^(?:(?:def|class)\s+(\w+)|(\w+)\s*=)", re.MULTILINE)
# The commonest magics do nothing that matters here, and are not worth IPython's slow import.
_ADD_TO = re.compile(r"^%%add_to +(\w+)", re.MULTILINE)  # jdc's way to define a method
_IDLE_MAGIC = re.compile(
    r"^(!(?!=)|%(matplotlib|(re)?load_ext|autoreload|pip|config)\b|%%(time(it)?|capture|prun|\w*write_?file)\b).*(?<!\\)$"
    r"|^%time +",
    re.MULTILINE,
)


@dataclass
class Text:
    """The code of one file. A notebook's lines are numbered straight through its code cells."""

    file: str
    tree: ast.Module = field(default_factory=lambda: ast.Module([], []))
    broken: dict[str, LoadError] = field(default_factory=dict)
    cell_starts: list[int] = field(default_factory=list)

    def where(self, line: int) -> str:
        cell = bisect_right(self.cell_starts, line)
        if not cell:
            return f"line {line}"
        return f"cell {cell}, line {line - self.cell_starts[cell - 1] + 1}"


def read(path: Path) -> Text:
    text = Text(str(path))
    is_notebook = path.suffix.lower() == ".ipynb"
    try:
        _check_size(path, path.stat().st_size, MAX_NOTEBOOK_BYTES if is_notebook else None)
        with warnings.catch_warnings(action="ignore"):
            lines = (_read_notebook if is_notebook else _read_module)(path, text)
    except OSError as error:
        raise LoadError(f"cannot read {path.name}: {error.strerror}", text.file) from None
    except (RecursionError, MemoryError):
        raise LoadError(f"{path.name} is nested too deeply to parse", text.file) from None
    # With no modification time, linecache never goes back to the file.
    linecache.cache[text.file] = (0, None, [line + "\n" for line in lines], text.file)
    return text


def _check_size(path: Path, size: int, limit: int | None = None) -> None:
    limit = limit or MAX_CODE_BYTES
    if size > limit:
        raise LoadError(f"{path.name} is over the limit of {limit // 10**6} MB", str(path))


def _read_module(path: Path, text: Text) -> list[str]:
    try:
        code = decode_source(path.read_bytes())
    except (SyntaxError, UnicodeError, LookupError) as error:
        message = f"cannot decode {path.name} ({error}); save it as UTF-8"
        raise LoadError(message, text.file) from None
    if "\0" in code:
        raise LoadError(f"{path.name} holds null bytes; save it as UTF-8 text", text.file)
    if tree := _parse(code):
        text.tree = tree
        return code.split("\n")
    lines = _IDLE_MAGIC.sub("", code).split("\n")
    errors = _salvage(lines, 0, text)
    defines = any(isinstance(node, ast.FunctionDef | ast.ClassDef) for node in text.tree.body)
    for problem, in_definition in errors:
        if not (in_definition and defines) or _PYTHON_2.search(code):
            raise problem
    return lines


def _read_notebook(path: Path, text: Text) -> list[str]:
    cells = _code_cells(path)
    _check_size(path, sum(map(len, cells)))
    lines: list[str] = []
    errors = []
    for cell in cells:
        text.cell_starts.append(len(lines) + 1)
        cell_lines = _without_magics(_NOT_TEXT.sub("", re.sub(r"\r\n?", "\n", cell)))
        errors += _salvage(cell_lines, len(lines), text)
        lines += cell_lines
    if errors and not text.tree.body:
        raise errors[0][0]
    return lines


def _code_cells(path: Path) -> list[str]:
    try:
        notebook = json.loads(path.read_bytes())
        if "cells" not in notebook:
            import nbformat

            notebook = nbformat.reads(json.dumps(notebook), 4)  # type: ignore[no-untyped-call]
        return ["".join(c["source"]) for c in notebook["cells"] if c["cell_type"] == "code"]
    except Exception as error:  # nbformat's errors have no common base
        message = f"{path.name} is not a readable notebook ({type(error).__name__}: {error})"
        raise LoadError(message, str(path)) from None


def _parse(code: str) -> ast.Module | None:
    try:
        return ast.parse(code)
    except (SyntaxError, ValueError):
        return None


def _without_magics(cell: str) -> list[str]:
    """The cell as plain Python, in as many lines."""
    cell = _ADD_TO.sub(r"@lambda method: setattr(\1, method.__name__, method)", cell)
    if _parse(cell) or _parse(cell := _IDLE_MAGIC.sub("", cell)):
        return cell.split("\n")
    from IPython.core.inputtransformer2 import TransformerManager

    lines = cell.split("\n")
    blank = next(i for i, line in enumerate(lines) if line.strip())
    try:
        python = TransformerManager().transform_cell(cell)  # type: ignore[no-untyped-call]
    except (SyntaxError, RuntimeError):
        return lines
    plain = [""] * blank + python.removesuffix("\n").split("\n")
    return plain + [""] * (len(lines) - len(plain))


def _salvage(lines: list[str], offset: int, text: Text) -> list[tuple[LoadError, bool]]:
    """Add to `text` the top-level blocks that parse, and comment out the others in `lines`.

    Returns each error, and whether it lies in a function or class.
    """
    errors: list[tuple[LoadError, bool]] = []
    python_2 = bool(_PYTHON_2.search("\n".join(lines)))
    while True:
        try:
            tree = ast.parse("\n".join(lines))
        except (SyntaxError, ValueError) as problem:
            line = min(getattr(problem, "lineno", 1) or 1, len(lines))
            message = getattr(problem, "msg", str(problem))
        else:
            text.tree.body += ast.increment_lineno(tree, offset).body
            return errors
        if empty_body := re.search(r"expected an indented block.* on line (\d+)", message):
            line = int(empty_body[1])
        too_new = sys.version_info < (3, 12) and bool(_PYTHON_3_12.match(lines[line - 1]))
        if python_2:
            message = f"this is Python 2 code ({message})"
        elif too_new:
            message = f"this needs Python 3.12 or later ({message})"
        else:
            message = f"SyntaxError: {message}"
        error = LoadError(message, text.file, offset + line, not (python_2 or too_new))
        span = _block(lines, line) if len(errors) < MAX_BROKEN_BLOCKS else slice(None)
        named = _BLOCK_NAME.search("\n".join(lines[span]))
        text.broken[(named[1] or named[2]) if named else text.where(error.line)] = error
        errors.append((error, bool(named and named[1])))
        lines[span] = ["# " + code for code in lines[span]]


def _block(lines: list[str], line: int) -> slice:
    """The top-level statement around a line, judged by indentation alone."""
    starts = [
        index
        for index, code in enumerate(lines)
        if _BLOCK_START.match(code) and not (index and lines[index - 1].startswith("@"))
    ]
    bounds = [0, *starts, len(lines)]
    after = bisect_right(bounds, line - 1)
    # A start that lies inside a string or bracket leaves the code before it unfinished.
    before = after - 1
    while before > 0 and not _parse("\n".join(lines[: bounds[before]])):
        before = 0 if after - before > MAX_BROKEN_BLOCKS else before - 1
    return slice(bounds[before], bounds[after])
