"""Reads a source file or notebook into one syntax tree, setting aside what does not parse."""

from __future__ import annotations

import ast
import linecache
import re
import sys
import warnings
from bisect import bisect_right
from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import Path

from tdcheck.load import notebooks, python2
from tdcheck.load.errors import LoadError

MAX_CODE_BYTES = 1_000_000
MAX_NOTEBOOK_BYTES = 100_000_000  # mostly pictures
MAX_BROKEN_BLOCKS = 20

_PYTHON_2 = re.compile(
    r"""^\s*(print[ \t]+[\w"'>]|exec[ \t]+["']|except\s+[\w.]+\s*,\s*\w+\s*:|raise\s+\w+\s*,)"""
    r"|:[ \t]*print[ \t]+[\"']|lambda\s*\(\w+,",
    re.MULTILINE,
)
# Type parameters, freer f-strings, and template strings.
_NEWER = re.compile(
    r"""\s*(type \w+.*=|(def|class) \w+\[)"""
    r"""|.*\b(r?f|fr)(["']).*\{([^}]*(\4|\\)|[^}]*$)|.*\b(r?t|tr)["']""",
    re.IGNORECASE,
)
_F_STRING = re.compile(r"""^([^"']*\(\s*)\bf(["']).*\2""")  # as a call's first argument
_BLANK = re.compile(r"[^#=]+=\s*(#.*)?$")
_BLOCK_START = re.compile(r"(?!(else|elif|except|finally)\b)[^\s#)\]}\"']")
_BLOCK_NAME = re.compile(r"^(?:(?:def|class)\s+(\w+)|(\w+)\s*=)", re.MULTILINE)


@dataclass
class Text:
    """The code of one file. A notebook's lines are numbered straight through its code cells."""

    file: str
    tree: ast.Module = field(default_factory=lambda: ast.Module([], []))
    broken: dict[str, LoadError] = field(default_factory=dict)
    set_aside: set[int] = field(default_factory=set)  # the lines that were made comments for that
    cell_starts: list[int] = field(default_factory=list)
    as_python_2: bool = False
    written: dict[str, Text] = field(default_factory=dict)  # by `%%writefile`, as module names

    def parse(self, code: str) -> ast.Module | None:
        """As its own code is."""
        tree = parse(code) or (parse(python2.parseable(code)) if self.as_python_2 else None)
        return tree and (python2.unpacking(tree) if self.as_python_2 else tree)

    def where(self, line: int) -> str:
        cell = bisect_right(self.cell_starts, line)
        if not cell:
            return f"line {line}"
        return f"cell {cell}, line {line - self.cell_starts[cell - 1] + 1}"


def read(path: Path, *, as_python_2: bool = False) -> Text:
    text = Text(str(path), as_python_2=as_python_2)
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
    if tree := text.parse(code):
        text.tree = tree
        return code.split("\n")
    lines = notebooks.without_magics(code)
    errors = _salvage(lines, 0, text)
    defines = any(isinstance(node, ast.FunctionDef | ast.ClassDef) for node in text.tree.body)
    for problem, in_definition in errors:
        if not (in_definition and defines) or _may_be_python_2(code):
            raise problem
    return lines


def _read_notebook(path: Path, text: Text) -> list[str]:
    cells = notebooks.code_cells(path)
    _check_size(path, sum(map(len, cells)))
    lines: list[str] = []
    errors = []
    for cell in cells:
        text.cell_starts.append(len(lines) + 1)
        cell = python2.parseable(cell) if text.as_python_2 else cell
        module, is_appended, cell_lines = notebooks.read_cell(cell, text.written)
        if module is None:
            errors += _salvage(cell_lines, len(lines), text)
        else:
            if not (is_appended and module in text.written):
                text.written[module] = Text(text.file, cell_starts=text.cell_starts)
            _salvage(cell_lines, len(lines), text.written[module])
        lines += cell_lines
    if errors and not text.tree.body:
        raise errors[0][0]
    if text.as_python_2:
        python2.unpacking(text.tree)
    return lines


def parse(code: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError):
        return None


def _may_be_python_2(code: str) -> bool:
    """Code that any Python would parse has no syntax error of its own."""
    older = python2.parseable(code)
    return bool(_PYTHON_2.search(code) or (older != code and parse(older)))


def _salvage(lines: list[str], offset: int, text: Text) -> list[tuple[LoadError, bool]]:
    """Add to `text` the top-level blocks that parse, and comment out the others in `lines`.

    Returns each error, and whether it lies in a function or class.
    """
    errors: list[tuple[LoadError, bool]] = []
    code, python_2 = "\n".join(lines), False
    while True:
        try:
            tree = ast.parse("\n".join(lines))
        except (SyntaxError, ValueError) as problem:
            line = min(getattr(problem, "lineno", 1) or 1, len(lines))
            message = getattr(problem, "msg", str(problem))
        else:
            text.tree.body += ast.increment_lineno(tree, offset).body
            return errors
        # What a newer f-string says does not matter, only that its line parses.
        is_nested = "f-string" in message and _NEWER.match(lines[line - 1])
        if sys.version_info < (3, 12) and is_nested and _F_STRING.match(lines[line - 1]):
            lines[line - 1] = _F_STRING.sub(r'\1""', lines[line - 1])
            continue
        python_2 = python_2 if errors else _may_be_python_2(code)
        empty_body = re.search(r"expected an indented block.* on line (\d+)", message)
        culprit = int(empty_body[1]) if empty_body else line
        too_new = sys.version_info < (3, 14) and bool(_NEWER.match(lines[line - 1]))
        is_blank = bool(_BLANK.match(lines[line - 1]))
        if is_blank:
            message = "a line of it is not filled in"
        elif python_2:
            message = f"this is Python 2 code ({message})"
        elif too_new:
            message = f"this may need a newer Python ({message})"
        else:
            message = f"SyntaxError: {message}"
        error = LoadError(
            message, text.file, offset + culprit, not (is_blank or python_2 or too_new)
        )
        span = _block(lines, culprit) if len(errors) < MAX_BROKEN_BLOCKS else slice(None)
        named = _BLOCK_NAME.search("\n".join(lines[span]))
        text.broken[(named[1] or named[2]) if named else text.where(error.line)] = error
        errors.append((error, bool(named and named[1])))
        lines[span] = ["# " + code for code in lines[span]]
        text.set_aside.update(offset + index + 1 for index in range(len(lines))[span])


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
    while before > 0 and not parse("\n".join(lines[: bounds[before]])):
        before = 0 if after - before > MAX_BROKEN_BLOCKS else before - 1
    return slice(bounds[before], bounds[after])
