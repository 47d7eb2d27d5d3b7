"""Why a loop was left. A count, a clock or a switch ends it rightly at any time."""

from __future__ import annotations

import ast
import linecache
from collections.abc import Iterator

from tdcheck.load.text import parse
from tdcheck.model.own_run import Place
from tdcheck.observe.leads import name_of

_MATCHES = ("array_equal", "array_equiv", "allclose")
_WRAPPERS = ("all", "any", "bool")


def awaits_a_match(place: Place) -> bool:
    """Whether only finding two things alike can end the loop early."""
    tree = parse("".join(linecache.getlines(place.file)))
    loops = (n for n in (ast.walk(tree) if tree else ()) if isinstance(n, ast.For | ast.While))
    if not (tree and (loop := next((n for n in loops if n.lineno == place.line), None))):
        return False
    tests = [test for node, test in _guarded(loop) if isinstance(node, ast.Break | ast.Return)]
    if isinstance(loop, ast.While) and not isinstance(loop.test, ast.Constant):
        tests.append(loop.test)
    counting = [loop, *(node for node in ast.walk(loop) if isinstance(node, ast.AugAssign))]
    counters = {name_of(getattr(node, "target", None)) for node in counting} - {""}
    grounds = [each for test in tests for each in _grounds(test, tree, set())]
    return bool(grounds) and all(_is_match(each, counters) for each in grounds)


def _is_match(node: ast.AST | None, counters: set[str]) -> bool:
    if not (isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq | ast.NotEq)):
        return isinstance(node, ast.Call) and name_of(node.func) in _MATCHES
    sides = [node.left, *node.comparators]
    return not any(
        isinstance(side, ast.Constant | ast.BinOp)
        or name_of(side) in counters
        or (isinstance(side, ast.Call) and name_of(side.func) == "len")
        for side in sides
    )


def _grounds(node: ast.AST | None, tree: ast.AST, seen: set[str]) -> Iterator[ast.AST | None]:
    """What a test comes down to, through the flags and functions of its file."""
    parts: list[ast.AST | None] = []
    if isinstance(node, ast.UnaryOp):
        parts = [node.operand]
    elif isinstance(node, ast.BoolOp):
        parts = [*node.values]
    elif isinstance(node, ast.GeneratorExp | ast.ListComp):
        parts = [node.elt]
    elif isinstance(node, ast.Compare) and _is_flag(node.comparators[0]):
        parts = [node.left]
    elif isinstance(node, ast.Call) and name_of(node.func) in _WRAPPERS:
        parts = [node.args[0] if node.args else getattr(node.func, "value", None)]
    elif name := name_of(node.func if isinstance(node, ast.Call) else node):
        if name in seen:
            return
        seen, parts = seen | {name}, list(_sources(name, tree))
    if not parts:
        yield node
    for part in parts:
        yield from _grounds(part, tree, seen)


def _sources(name: str, tree: ast.AST) -> Iterator[ast.AST | None]:
    """What is assigned to it or returned by it. For `True` and `False`, the test that led there."""
    for node, test in _guarded(tree):
        given: list[tuple[ast.AST | None, ast.AST | None]] = []
        if isinstance(node, ast.FunctionDef) and node.name == name:
            given = [(n.value, t) for n, t in _guarded(node) if isinstance(n, ast.Return)]
        elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            given = [(node.value, test)] * (name in map(name_of, targets))
        for value, guard in given:
            if guard or not _is_flag(value):
                yield guard if _is_flag(value) else value


def _guarded(
    node: ast.AST, test: ast.AST | None = None
) -> Iterator[tuple[ast.AST, ast.AST | None]]:
    """Each statement, with the test of the `if` that it stands directly in."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt | ast.ExceptHandler):
            yield child, test
            yield from _guarded(child, child.test if isinstance(child, ast.If) else None)


def _is_flag(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, bool)
