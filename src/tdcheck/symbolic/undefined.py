"""Names that no input could get a learner past."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Iterator
from pathlib import Path

from tdcheck.load import python2, statements, text
from tdcheck.model.own_run import Mishap
from tdcheck.observe.leads import Loop, has_update, may_learn
from tdcheck.observe.mishaps import place

_MAY_DEFINE = re.compile(
    rb"import +\*|%run|%store|%pylab|\b(exec|execfile|globals|locals|setattr)\(|builtins?_*\."
)
_GIVEN = {"__file__", "display", "get_ipython", *dir(builtins), *python2.BUILTINS}
_GIVEN |= python2.LOST_BUILTINS


def undefined_names(file: Path, tree: ast.Module) -> set[str]:
    """Those that it reads, and that nothing sets at its top level."""
    if _MAY_DEFINE.search(file.read_bytes()):
        return set()
    return statements.read_names(tree) - _shared(tree)


def _shared(tree: ast.Module) -> set[str]:
    shared = {name for n in ast.walk(tree) if isinstance(n, ast.Global) for name in n.names}
    shared |= {name for statement in tree.body for name in statements.bound_names(statement)}
    return shared | _GIVEN | _caught(tree)


def _caught(tree: ast.Module) -> set[str]:
    catchers = ast.ExceptHandler | ast.MatchAs | ast.MatchStar
    return {node.name or "" for node in ast.walk(tree) if isinstance(node, catchers)}


def undefined_name(subject: Path) -> Mishap | None:
    """No input could take an update past a name that is defined nowhere."""
    code = text.read(subject, as_python_2=True)
    source = subject.read_bytes()
    if code.broken or _MAY_DEFINE.search(source):
        return None
    shared = _shared(code.tree)
    for function, update, known in _updates(code.tree, "", shared):
        bound = known | _local_names(update)
        for node in ast.walk(update):
            if isinstance(node, ast.Name) and node.id not in bound:
                here = place(str(subject), node.lineno, function)
                message = f"NameError: name '{node.id}' is not defined"
                return Mishap(message, [here], is_own=True, within=[function])
    return next(_read_too_soon(subject, code.tree, "", shared), None)


def _read_too_soon(subject: Path, scope: ast.AST, prefix: str, known: set[str]) -> Iterator[Mishap]:
    """What a learner's class or function reads on every path, before anything can have set it."""
    for node in ast.iter_child_nodes(scope):
        if not (isinstance(node, ast.ClassDef | ast.FunctionDef) and has_update(node)):
            continue
        name = f"{prefix}.{node.name}".lstrip(".")
        if isinstance(node, ast.ClassDef):
            unset = [n for n in node.bases if isinstance(n, ast.Name) and n.id not in known]
            yield from _read_too_soon(subject, node, name, known)
        else:
            unset = list(_unset_locals(node))
        for each in unset:
            message = f"NameError: '{each.id}' is read before anything sets it"
            yield Mishap(message, [place(str(subject), each.lineno, name)], True, [name])


def _unset_locals(function: ast.FunctionDef) -> Iterator[ast.Name]:
    """In the test of a `while` loop that is sure to be reached, as `done` often is."""
    nodes = list(ast.walk(function))
    outer = {name for n in nodes if isinstance(n, ast.Global | ast.Nonlocal) for name in n.names}
    outer |= {n.arg for n in nodes if isinstance(n, ast.arg)}
    stores = [n for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    local = {name for statement in function.body for name in statements.bound_names(statement)}
    blocks = [function.body]
    for statement in (statement for block in blocks for statement in block):
        if isinstance(statement, Loop):
            blocks.append(statement.body)
        if isinstance(statement, ast.While):
            earlier = {n.id for n in stores if n.lineno <= (statement.test.end_lineno or 0)}
            first = statement.test
            while isinstance(first, ast.UnaryOp | ast.Compare | ast.BoolOp):
                first = next(n for n in ast.iter_child_nodes(first) if isinstance(n, ast.expr))
            if isinstance(first, ast.Name) and first.id in local - outer - earlier:
                yield first
        elif isinstance(statement, ast.If) and ast.Continue in map(type, ast.walk(statement)):
            return  # an earlier turn may have set it


def _updates(
    scope: ast.AST, name: str, known: set[str]
) -> Iterator[tuple[str, ast.stmt, set[str]]]:
    """The statements that multiply and store to an entry, with function and bound names."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            own = known if isinstance(node, ast.ClassDef) else known | _local_names(node)
            yield from _updates(node, f"{name}.{node.name}".lstrip("."), own)
        elif isinstance(node, ast.Assign | ast.AugAssign):
            yield from [(name, node, known)] * may_learn(node)
        else:
            yield from _updates(node, name, known)


def _local_names(node: ast.stmt) -> set[str]:
    return statements.read_names(node) - statements.unbound_names(ast.Module([node], []))
