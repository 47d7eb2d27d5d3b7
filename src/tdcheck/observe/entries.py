"""Finds how a file's author starts it: by another file that imports it, or by its defaults."""

from __future__ import annotations

import ast
import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from tdcheck.isolation import reads
from tdcheck.isolation.project import root_of
from tdcheck.load import LoadError, statements, text
from tdcheck.model.own_run import Entry
from tdcheck.repository.importers import Importers

_MOST_CALLERS = 4
_MOST_CALLS = 4


def may_learn(tree: ast.AST) -> bool:
    """Whether it multiplies or divides, and stores to something whose entries it also reads."""
    nodes = list(ast.walk(tree))
    targets = [n for n in nodes if isinstance(n, ast.Subscript) and isinstance(n.ctx, ast.Store)]
    within = {part for target in targets for part in ast.walk(target)}
    read = {_base(n) for n in nodes if isinstance(n, ast.Subscript | ast.Call) and n not in within}
    read |= {_base(n.target) for n in nodes if isinstance(n, ast.AugAssign)}
    for node in (node for node in nodes if isinstance(node, ast.Assign)):
        # Another name for a table, or for a row of one.
        if isinstance(node.value, ast.Name | ast.Attribute | ast.Subscript):
            read |= {_base(node.value), *(t.id for t in node.targets if isinstance(t, ast.Name))}
    computes = any(isinstance(node, ast.Mult | ast.Div | ast.MatMult) for node in nodes)
    return computes and not read.isdisjoint(map(_base, targets))


def _base(node: ast.AST) -> str:
    """`Q`, for `Q[s][a]` and for `Q.get(key)`."""
    if isinstance(node, ast.Call):
        node = getattr(node.func, "value", node.func)
    while isinstance(node, ast.Subscript):
        node = node.value
    return ast.unparse(node) if isinstance(node, ast.Name | ast.Attribute) else ""


def does_something(tree: ast.Module) -> bool:
    """Whether running it does more than define things."""
    return any(
        isinstance(node, ast.Call | ast.While | ast.For)
        for statement in tree.body
        for node in statements.in_scope(statement)
    )


def further_entries(file: Path, tree: ast.Module) -> list[Entry]:
    callers = itertools.islice(_callers(file), _MOST_CALLERS)
    calls = itertools.islice(_default_calls(tree), _MOST_CALLS)
    return [*(Entry(str(caller)) for caller in callers), *(Entry(str(file), c) for c in calls)]


def _callers(file: Path) -> Iterator[Path]:
    """The nearest first."""
    with reads.unrecorded():
        importers = Importers(root_of(file)).of(file) - {file.resolve()}
    here = file.resolve().parent
    for caller in sorted(
        importers, key=lambda each: (len(os.path.relpath(each.parent, here)), each)
    ):
        with contextlib.suppress(LoadError):
            is_shadowed = caller.parent != here and (caller.parent / file.name).exists()
            if (
                caller.stem != "__init__"
                and not is_shadowed
                and _imports(caller, {file, *importers})
            ):
                yield caller


def _imports(caller: Path, files: set[Path]) -> bool:
    """Whether it runs something, and one of these files is among the modules that it imports."""
    tree = text.read(caller, as_python_2=True).tree
    named = [
        getattr(node, "module", None) or getattr(node, "name", "")
        for node in ast.walk(tree)
        if isinstance(node, ast.alias | ast.ImportFrom)
    ]
    modules = {file.parent.name if file.stem == "__init__" else file.stem for file in files}
    return does_something(tree) and any(
        part in modules for name in named for part in name.split(".")
    )


def _default_calls(tree: ast.Module) -> Iterator[str]:
    """Calls that need no argument, of functions and methods that may train."""
    for node in tree.body:
        if isinstance(node, ast.FunctionDef) and _may_train(node, given=0):
            yield f"{node.name}()"
        elif isinstance(node, ast.ClassDef):
            methods = {m.name: m for m in node.body if isinstance(m, ast.FunctionDef)}
            if "__init__" not in methods or _needs(methods.pop("__init__")) == 1:
                trainers = (name for name, method in methods.items() if _may_train(method, given=1))
                yield from (f"{node.name}().{name}()" for name in trainers)


def _needs(function: ast.FunctionDef) -> int:
    arguments = function.args
    positional = len(arguments.posonlyargs) + len(arguments.args) - len(arguments.defaults)
    return positional + arguments.kw_defaults.count(None)


def _may_train(function: ast.FunctionDef, given: int) -> bool:
    loops = [node for node in ast.walk(function) if isinstance(node, ast.For | ast.While)]
    is_busy = any(isinstance(n, ast.Call | ast.AugAssign) for loop in loops for n in ast.walk(loop))
    return _needs(function) == given and is_busy
