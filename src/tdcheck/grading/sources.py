"""A student's file as they see it: its own name, its cells, and its lines as they wrote them."""

from __future__ import annotations

import ast
import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tdcheck.grading.results import Excerpt
from tdcheck.load import LoadError, text

_LONGEST_LINE = 300
_Simple = ast.Expr | ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Assert


class SourceFile:
    """A notebook's lines are numbered straight through its code cells, as the loader's are."""

    def __init__(self, path: Path, name: str) -> None:
        self.name, self.path = name, path
        self.error: LoadError | None = None  # why none of it loads
        try:
            parsed = text.read(path)
        except LoadError as error:
            parsed, self.error = text.Text(str(path)), error
        self.tree, self.broken = parsed.tree, parsed.broken
        self._data = path.read_bytes()
        self.is_notebook = path.suffix.lower() == ".ipynb"
        self._parts = list(self._read_parts())
        self._starts = [1]
        for _, lines in self._parts[:-1]:
            self._starts.append(self._starts[-1] + len(lines))

    def _read_parts(self) -> Iterator[tuple[str, list[str]]]:
        if not self.is_notebook:
            yield (
                self.name,
                _lines(self._data[: text.MAX_CODE_BYTES].decode("utf-8-sig", "replace")),
            )
            return
        for position, cell in _code_cells(_notebook(self._data)):
            count = cell.get("execution_count")
            label = f"{self.name}, cell {position}" + f" (In [{count}])" * isinstance(count, int)
            yield label, _lines("".join(cell["source"]))

    @property
    def lines(self) -> list[str]:
        return [line for _, lines in self._parts for line in lines]

    def excerpts(self, first: int = 1, last: int = 10**9) -> Iterator[Excerpt]:
        for start, (label, lines) in zip(self._starts, self._parts, strict=False):
            skipped = max(first - start, 0)
            shown = lines[skipped : max(last - start + 1, 0)]
            if any(map(str.strip, shown)):
                yield Excerpt(label, skipped + 1, tuple(line[:_LONGEST_LINE] for line in shown))

    def place(self, line: int) -> str:
        if line < 1 or not self._parts:
            return self.name
        part = bisect_right(self._starts, line) - 1
        return f"{self._parts[part][0]}, line {line - self._starts[part] + 1}"

    def statement(self, line: int) -> ast.stmt | None:
        """The simple statement that a line is part of."""
        found = [
            node
            for node in ast.walk(self.tree)
            if isinstance(node, ast.stmt) and node.lineno <= line <= (node.end_lineno or 0)
            if not hasattr(node, "body")
        ]
        return found[0] if len(found) == 1 else None

    def quote(self, line: int) -> str:
        """The whole statement, without the indentation that its lines share."""
        node = self.statement(line)
        first, last = (node.lineno, node.end_lineno) if node else (line, line)
        lines = self.lines[first - 1 : last] if line > 0 else []
        margin = min((len(each) - len(each.lstrip()) for each in lines if each.strip()), default=0)
        return "\n".join(each[margin:].rstrip() for each in lines)

    def is_incidental(self, line: int) -> bool:
        """Whether the statement only prints, or follows every loop of its function."""
        if (statement := self.statement(line)) is None:
            return False
        called = getattr(getattr(statement, "value", None), "func", None)
        if isinstance(statement, ast.Expr) and getattr(called, "id", "") == "print":
            return True
        functions = [node for node in ast.walk(self.tree) if isinstance(node, ast.FunctionDef)]
        around = [node for node in functions if node.lineno <= line <= (node.end_lineno or 0)]
        loops = [n for f in around[-1:] for n in ast.walk(f) if isinstance(n, ast.For | ast.While)]
        return bool(loops) and all((loop.end_lineno or 0) < line for loop in loops)

    def block(self, line: int) -> tuple[int, int]:
        """The top-level statement around a line, by indentation alone, as it may not parse."""
        lines = self.lines
        starts = [n for n, code in enumerate(lines, 1) if re.match(r"(def|class) |\w+ *[=(]", code)]
        bounds = sorted({*self._starts, *starts, len(lines) + 1})
        after = min(bisect_right(bounds, line), len(bounds) - 1)
        return bounds[max(after - 1, 0)], bounds[after] - 1

    def without(self, crashing: Iterable[int]) -> bytes | None:
        """The file with `pass` for the statement on each of these lines, if all can be spared."""
        lines = self.lines
        for node in map(self.statement, crashing):
            if not isinstance(node, _Simple) or not node.end_lineno:
                return None
            before = lines[node.lineno - 1].encode()[: node.col_offset].decode(errors="replace")
            blanks = [""] * (node.end_lineno - node.lineno)
            lines[node.lineno - 1 : node.end_lineno] = [f"{before}pass", *blanks]
        return self._holding(lines)

    def up_to(self, line: int) -> bytes:
        """The file with every later line left empty."""
        lines = self.lines
        return self._holding(lines[:line] + [""] * len(lines[line:]))

    def _holding(self, lines: list[str]) -> bytes:
        if not self.is_notebook:
            return "\n".join(lines).encode()
        notebook = _notebook(self._data)
        ends = [*self._starts[1:], len(lines) + 1]
        for (_, cell), start, end in zip(_code_cells(notebook), self._starts, ends, strict=True):
            cell["source"] = "\n".join(lines[start - 1 : end - 1])
        return json.dumps(notebook).encode()


def as_written(excerpt: Excerpt, script: str | None) -> Excerpt:
    """The same lines from another version of the script, if there is one."""
    if script is None:
        return excerpt
    lines = _lines(script)[excerpt.first - 1 :][: len(excerpt.lines)]
    return Excerpt(excerpt.place, excerpt.first, tuple(line[:_LONGEST_LINE] for line in lines))


def _lines(code: str) -> list[str]:
    return re.split(r"\r\n?|\n", code.encode(errors="replace").decode())


def _notebook(data: bytes) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return {}


def _code_cells(notebook: Any) -> list[tuple[int, dict[str, Any]]]:
    """Each with its position among all the cells. None, if it is no notebook."""
    try:
        cells = [(n, c) for n, c in enumerate(notebook["cells"], 1) if c["cell_type"] == "code"]
        return [(n, c) for n, c in cells if isinstance("".join(c["source"]), str)]
    except (KeyError, TypeError):
        return []
