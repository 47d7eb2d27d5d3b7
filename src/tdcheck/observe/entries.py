"""Finds how a file's author starts it: by another file that imports it, or by its defaults."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from tdcheck.isolation.project import CODE_SUFFIXES, is_shared, root_of
from tdcheck.load import LoadError, statements, text
from tdcheck.model.own_run import Entry

_MOST_FILES = 400
_MOST_CALLERS = 4
_MOST_CALLS = 4
_LINKS = 3  # the longest chain of imports from a caller to the file
_IMPORT = re.compile(r"^[\s\"]*(?:from|import) ([\w., ]+)", re.MULTILINE)


def stores_computed_values(tree: ast.AST) -> bool:
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign | ast.AugAssign) and not isinstance(
            node.value, ast.Constant
        ):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            if any(isinstance(part, ast.Subscript) for t in targets for part in ast.walk(t)):
                return True
    return False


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
    imported = {other: _imported_names(other) for other in _neighbours(file) if other != file}
    reached = [file]
    for _ in range(_LINKS):
        names = {each.parent.name if each.stem == "__init__" else each.stem for each in reached}
        reached = [other for other, used in imported.items() if used & names]
        for caller in reached:
            del imported[caller]
            try:
                if caller.stem != "__init__" and does_something(text.read(caller).tree):
                    yield caller
            except LoadError:
                continue


def _neighbours(file: Path) -> Iterator[Path]:
    """The code of its project, the nearest first."""
    root, seen = root_of(file), set()
    tops = [folder for folder in file.resolve().parents if folder.is_relative_to(root)]

    def under(top: Path) -> Iterator[Path]:
        folders = [top]
        for folder in (each for each in folders if each not in seen):
            seen.add(folder)
            try:
                found = sorted(each for each in folder.iterdir() if not each.name.startswith("."))
            except OSError:
                continue
            yield from (each for each in found if each.suffix.lower() in CODE_SUFFIXES)
            if not is_shared(folder):
                folders += [d for d in found if d.is_dir() and not (d / "pyvenv.cfg").exists()]

    return itertools.islice((each for top in tops for each in under(top)), _MOST_FILES)


def _imported_names(file: Path) -> set[str]:
    try:
        code = file.read_bytes()[: text.MAX_NOTEBOOK_BYTES].decode(errors="replace")
    except OSError:
        return set()
    return {name for line in _IMPORT.findall(code) for name in re.findall(r"\w+", line)}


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
