"""Finds functions that are tdcheck's reference under other names."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator
from importlib import resources

from tdcheck.grading.inspection import Code, Function

_GRAM = 6
_MIN_GRAMS = 45  # anything shorter is just the formula, which everyone writes alike
_NEAR_COPY = 0.6


def near_copies(code: Code, starter: Code) -> Iterator[tuple[Function, str]]:
    """Each such function, and what to tell the instructor. What the starter gave is no copy."""
    given = {g for file in starter.files.values() for _, grams in _shapes(file.tree) for g in grams}
    for file in code.files.values():
        for function, grams in _shapes(file.tree):
            share, original = max(
                (len(grams & theirs - given) / len(theirs), name) for name, theirs in _reference()
            )
            if share >= _NEAR_COPY:
                who = f"{function.name[:60]} ({file.place(function.lineno)})"
                yield function, f"{who} has {share:.0%} of the structure of {original}"


def _shapes(tree: ast.AST) -> Iterator[tuple[Function, frozenset[tuple[str, ...]]]]:
    """Each function's runs of syntax, which renaming, comments and annotations do not change."""
    for function in ast.walk(tree):
        if isinstance(function, Function):
            kinds, pending = [], list[ast.AST](function.body[::-1])
            while pending:
                node = pending.pop()
                is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
                if not (is_text or isinstance(node, ast.expr_context | Function)):
                    kinds.append(type(node).__name__ + str(len(getattr(node, "elts", ())) or ""))
                    pending += reversed(list(ast.iter_child_nodes(node)))
            grams = frozenset(zip(*(kinds[start:] for start in range(_GRAM)), strict=False))
            if len(grams) >= _MIN_GRAMS:
                yield function, grams


@functools.cache
def _reference() -> list[tuple[str, frozenset[tuple[str, ...]]]]:
    return [
        (f"tdcheck's reference {function.name}", grams)
        for file in resources.files("tdcheck.reference").iterdir()
        if file.name.endswith(".py")
        for function, grams in _shapes(ast.parse(file.read_bytes()))
        if any(node.arg == "gamma" for node in ast.walk(function) if isinstance(node, ast.arg))
    ]
