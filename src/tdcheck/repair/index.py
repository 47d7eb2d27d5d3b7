"""The syntax of a file and of the files that it imports, and changes to its text."""

from __future__ import annotations

import ast
import re
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, TypeVar

import asttokens

from tdcheck.load import python2
from tdcheck.model.report import Edit
from tdcheck.repair import files

Node = TypeVar("Node", bound=ast.AST)
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_MAGIC = re.compile(r"^(\s*)[%!](?![= ]).*")
_OPERATOR = re.compile(r"#.*|(\*\*|//|[-+*/%]|[<>=!]=|[<>]|not in|is not)=?")


@dataclass(frozen=True, eq=False)
class Piece:
    """A file, or a cell of a notebook."""

    path: Path
    cell: int
    offset: int  # lines of the cells before it
    text: str
    tree: ast.Module
    positions: asttokens.ASTText


class Splice(NamedTuple):
    piece: Piece
    start: int
    stop: int
    text: str

    @property
    def line(self) -> int:
        return self.piece.offset + self.piece.text.count("\n", 0, self.start) + 1


def parsed(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return None


def pieces_of(path: Path, content: bytes) -> Iterator[Piece]:
    """Those that parse, once IPython's magics and Python 2's statements are blanked."""
    offset = 0
    for cell, lines in files.cells(path, content).items():
        plain = "\n".join(_MAGIC.sub(r"\1pass", line) for line in lines)
        for text in ("\n".join(lines), plain, python2.parseable(plain, keeps_tabs=True)):
            if tree := parsed(text):
                yield Piece(path, cell, offset, text, tree, asttokens.ASTText(text, tree))
                break
        offset += len(lines)


def _bared(splice: Splice) -> Splice:
    """Without the parentheses, its own or around it, that it has no need of."""
    piece, start, stop, text = splice

    def meaning(each: Splice) -> str | None:
        tree = parsed(asttokens.util.replace(piece.text, [each[1:]]))
        return ast.dump(tree) if tree else None

    shorter = []
    if text[:1] + text[-1:] == "()":
        shorter.append(splice._replace(text=text[1:-1]))
    if piece.text[start - 1 : start] + piece.text[stop : stop + 1] == "()" and " " not in text:
        shorter.append(Splice(piece, start - 1, stop + 1, text))
    return next((each for each in shorter if meaning(each) == meaning(splice) is not None), splice)


def edits_for(splices: Iterable[Splice]) -> list[Edit]:
    """Empty if the result would not parse."""
    edits: list[Edit] = []
    ordered = sorted(splices, key=lambda splice: (splice.piece.path, splice.piece.cell))
    for piece, own in groupby(ordered, key=lambda splice: splice.piece):
        text = asttokens.util.replace(piece.text, [_bared(splice)[1:] for splice in own])
        if not parsed(text):
            return []
        lines = piece.text.split("\n"), text.split("\n")
        edits += files.differences(str(piece.path), piece.cell, *lines)
    return edits


class SourceIndex:
    def __init__(self, contents: Mapping[Path, bytes]) -> None:
        self.contents = contents
        self.pieces = [piece for file in contents.items() for piece in pieces_of(*file)]
        self.piece: dict[ast.AST, Piece] = {}
        self.parent: dict[ast.AST, ast.AST] = {}
        for piece in self.pieces:
            for node in ast.walk(piece.tree):
                self.piece[node] = piece
                self.parent.update(dict.fromkeys(ast.iter_child_nodes(node), node))
        order = {piece: rank for rank, piece in enumerate(self.pieces)}
        self.statements = sorted(
            (node for node in self.piece if isinstance(node, ast.stmt)),
            key=lambda node: (order[self.piece[node]], node.lineno, node.col_offset),
        )

    def line(self, node: ast.stmt) -> int:
        return self.piece[node].offset + node.lineno

    def at(self, path: Path, line: int) -> ast.stmt | None:
        """The innermost statement that holds a line."""
        holding = [
            node
            for node in self.statements
            if self.piece[node].path == path
            and 0 <= line - self.line(node) <= (node.end_lineno or 0) - node.lineno
        ]
        return holding[-1] if holding else None

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parent:
            yield (node := self.parent[node])

    def around(self, node: ast.AST, *kinds: type[Node]) -> Node | None:
        return next((each for each in self.ancestors(node) if isinstance(each, kinds)), None)

    def statement(self, node: ast.AST) -> ast.stmt:
        return next(each for each in (node, *self.ancestors(node)) if isinstance(each, ast.stmt))

    def function(self, node: ast.AST) -> ast.FunctionDef | None:
        return self.around(node, ast.FunctionDef)

    def block(self, statement: ast.stmt) -> list[ast.stmt]:
        fields = ast.iter_fields(self.parent[statement])
        return next(part for _, part in fields if isinstance(part, list) and statement in part)

    def span(self, node: ast.AST) -> tuple[int, int]:
        return self.piece[node].positions.get_text_range(node, padded=False)

    def text(self, node: ast.AST) -> str:
        return self.piece[node].text[slice(*self.span(node))]

    def factor(self, node: ast.AST) -> str:
        """Its text, fit to be multiplied."""
        is_sum = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)
        is_loose = is_sum or isinstance(node, ast.IfExp | ast.BoolOp | ast.Compare | ast.UnaryOp)
        return f"({self.text(node)})" if is_loose else self.text(node)

    def put(self, node: ast.AST, text: str) -> Splice:
        return Splice(self.piece[node], *self.span(node), text)

    def put_operator(self, left: ast.AST, right: ast.AST, symbol: str) -> Splice:
        """In place of the operator between two nodes."""
        piece = self.piece[left]
        between = _OPERATOR.finditer(piece.text, self.span(left)[1], self.span(right)[0])
        found = next((match for match in between if match[1]), None)
        start, stop = found.span() if found else (piece.text.index("=", self.span(left)[1]),) * 2
        return Splice(piece, start, stop + (not found), symbol)

    def _lines(self, statement: ast.stmt) -> tuple[int, int]:
        """From the start of its first line to the end of its last."""
        text, (start, stop) = self.piece[statement].text, self.span(statement)
        return text.rfind("\n", 0, start) + 1, (text + "\n").index("\n", stop)

    def indent(self, statement: ast.stmt) -> str:
        line = self.piece[statement].text[self._lines(statement)[0] :]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def unindented(self, *statements: ast.stmt) -> str:
        """The lines of consecutive statements, with their comments."""
        start, stop = self._lines(statements[0])[0], self._lines(statements[-1])[1]
        return textwrap.dedent(self.piece[statements[0]].text[start:stop])

    def before(self, statement: ast.stmt, code: str) -> Splice:
        start, lines = self._lines(statement)[0], textwrap.indent(code, self.indent(statement))
        return Splice(self.piece[statement], start, start, lines + "\n")

    def after(self, statement: ast.stmt, code: str) -> Splice:
        stop, lines = self._lines(statement)[1], textwrap.indent(code, self.indent(statement))
        return Splice(self.piece[statement], stop, stop, "\n" + lines)

    def instead(self, statement: ast.stmt, code: str) -> Splice:
        """With no code, the statement is deleted."""
        start, stop = self._lines(statement)
        if not code and self.block(statement) != [statement]:
            return Splice(self.piece[statement], start, stop + 1, "")
        lines = textwrap.indent(code or "pass", self.indent(statement))
        return Splice(self.piece[statement], start, stop, lines)
