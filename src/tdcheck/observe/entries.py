"""Finds how a file's author starts it: by another file that imports it, or by a call."""

from __future__ import annotations

import ast
import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from tdcheck.isolation import reads
from tdcheck.load import LoadError, statements, text
from tdcheck.load.answers import usual_value
from tdcheck.model.own_run import Entry, Errand
from tdcheck.observe.inventing import INVENTOR
from tdcheck.observe.leads import Leads, Loop, imported_by, loaded_by, may_learn, name_of, needed
from tdcheck.observe.series import may_estimate
from tdcheck.observe.steering import uncommented
from tdcheck.repository.importers import importers_of

_MOST_IMPORTERS = 24  # that are read
_MOST_CALLERS = 4
_MOST_CALLS = 3


class _Module(NamedTuple):
    file: Path
    tree: ast.Module


_Beside = Callable[[Path], list[_Module]]


def does_something(tree: ast.Module) -> bool:
    """Whether running it does more than define things."""
    return any(
        isinstance(node, ast.Call | Loop)
        for statement in tree.body
        for node in statements.in_scope(statement)
    )


def is_worth_running(errand: Errand) -> bool:
    with contextlib.suppress(RecursionError):
        for subject in _read(Path(errand.subject)):
            is_likely = may_learn(subject.tree) or may_estimate(subject.tree)
            return errand.has_learner or errand.adopts or is_likely
    return False


def starts(file: Path) -> Iterator[Entry]:
    """The ways to start a file. Those that its author surely uses come first."""
    with contextlib.suppress(LoadError, RecursionError):
        code = text.read(file, as_python_2=True)
        leads = Leads(file, code.tree)
        if does_something(code.tree) or uncommented(code, leads):
            yield Entry(str(file))
        yield from _further(_Module(file, code.tree), leads)


def invented_calls(file: Path) -> list[Entry]:
    """The calls of its own functions that need an argument of a made-up world."""
    with contextlib.suppress(RecursionError):
        for module in _read(file):
            calls = _calls(module, Leads(file, module.tree), lambda folder: [])
            return [call for call in calls if INVENTOR in call.call]
    return []


def _further(subject: _Module, leads: Leads) -> list[Entry]:
    importers = list(itertools.islice(_importers(subject.file), _MOST_IMPORTERS))
    for importer in importers:
        leads.extend(importer.tree)
    callers = [each for each in importers if does_something(each.tree)]
    callers.sort(key=lambda each: -_promise(each, leads))
    beside = functools.cache(lambda folder: list(_beside(folder)))
    modules = subject, *importers
    calls = [call for module in modules for call in _calls(module, leads, beside)]
    calls = [call for call in calls if INVENTOR not in call.call]
    calls.sort(key=lambda call: call.is_made_up)
    return [*(Entry(str(each.file)) for each in callers[:_MOST_CALLERS]), *calls[:_MOST_CALLS]]


def _promise(module: _Module, leads: Leads) -> int:
    """A script for another learner calls methods of the same names, but builds no such class."""
    aside = statements.Definition | statements.Import
    run = ast.Module([node for node in module.tree.body if not isinstance(node, aside)], [])
    return bool(leads.weight([run], str(module.file))) + leads.reaches_own(run)


def _importers(file: Path) -> Iterator[_Module]:
    """The nearest first."""
    with reads.unrecorded():
        importers = importers_of(file) - {file.resolve()}
    here = file.resolve().parent
    names = {f.parent.name if f.stem == "__init__" else f.stem for f in (file, *importers)}
    for other in sorted(importers, key=lambda f: (len(os.path.relpath(f.parent, here)), f)):
        is_shadowed = other.parent != here and (other.parent / file.name).exists()
        if other.stem != "__init__" and not is_shadowed:
            found = _read(_through_links(other, file))
            yield from (each for each in found if names & _imported(each.tree))


def _through_links(real: Path, file: Path) -> Path:
    """By the links that `file` was named through, or it would be imported under another path."""
    named = Path(os.path.normpath(file.parent / os.path.relpath(real, file.resolve().parent)))
    return named if named.resolve() == real else real


def _read(file: Path) -> Iterator[_Module]:
    with contextlib.suppress(LoadError):
        yield _Module(file, text.read(file, as_python_2=True).tree)


def _imported(tree: ast.Module) -> set[str]:
    names = set[str]()
    for node in ast.walk(tree):
        names.update(loaded_by(node))
        if isinstance(node, ast.alias | ast.ImportFrom):
            names.update(imported_by(node))
    return names


def _beside(folder: Path) -> Iterator[_Module]:
    files = (f for f in sorted(folder.glob("*.py")) if f.stem.isidentifier() and f.is_file())
    for file in itertools.islice(files, _MOST_IMPORTERS):
        yield from _read(file)


def _calls(module: _Module, leads: Leads, beside: _Beside) -> Iterator[Entry]:
    """Of the functions and methods that may train, where each argument can be had."""
    for node in module.tree.body[::-1]:  # a caller usually follows what it calls
        if isinstance(node, ast.FunctionDef) and _may_train(node, leads):
            yield from _call(module, node, [(node.name, needed(node))], beside)
        elif isinstance(node, ast.ClassDef):
            for method in node.body[::-1]:
                if isinstance(method, ast.FunctionDef) and _may_train(method, leads):
                    chain = [(node.name, needed(node)), (method.name, needed(method)[1:])]
                    yield from _call(module, node, chain, beside)


def _may_train(function: ast.FunctionDef, leads: Leads) -> bool:
    loops = (node for node in ast.walk(function) if isinstance(node, Loop))
    return function.name in leads and any(leads.weight([loop], leads.subject) for loop in loops)


def _call(
    module: _Module, scope: ast.stmt, chain: list[tuple[str, list[str]]], beside: _Beside
) -> Iterator[Entry]:
    """As in `env = Maze(); Agent(env).train(300)`."""
    defined = {
        name
        for statement in module.tree.body
        if isinstance(statement, statements.Assignment)
        for name in statements.bound_names(statement)
    }
    names = dict.fromkeys(name for _, wanted in chain for name in wanted)
    values = {name: name if name in defined else usual_value(name) for name in names}
    values |= {n: usual_value("episodes") for n in _repeats(scope) if values.get(n, 0) is None}
    lines = []
    for name in (name for name, value in values.items() if value is None):
        asked = _asked_of(name, scope)
        others = beside(module.file.parent) if len(asked) > 1 else []
        invented = f"{name} = {INVENTOR}.argument({name!r})"
        lines.append(next(_worlds(name, asked, others, module.file), invented))
        values[name] = name
    calls = (f"{each}({', '.join(f'{n}={values[n]}' for n in wanted)})" for each, wanted in chain)
    yield Entry(str(module.file), "; ".join([*lines, ".".join(calls)]), is_made_up=bool(names))


def _repeats(scope: ast.stmt) -> Iterator[str]:
    """The names that say how often a loop turns, where its counter picks nothing."""
    for loop in (node for node in ast.walk(scope) if isinstance(node, ast.For)):
        entries = (node.slice for node in ast.walk(loop) if isinstance(node, ast.Subscript))
        keys = {name_of(part) for key in entries for part in ast.walk(key)}
        match loop.iter:
            case ast.Call(ast.Name("range" | "xrange"), [*_, ast.Name(name)]):
                yield from [name] * (name_of(loop.target) not in keys)


def _asked_of(name: str, scope: ast.stmt) -> set[str]:
    attributes = (node for node in ast.walk(scope) if isinstance(node, ast.Attribute))
    return {node.attr for node in attributes if name_of(node.value) == name}


def _worlds(name: str, asked: set[str], modules: list[_Module], home: Path) -> Iterator[str]:
    """Code that makes an object with these attributes, from one of the project's classes."""
    for file, tree in modules:
        for node in (node for node in tree.body if isinstance(node, ast.ClassDef)):
            stored = (n for n in ast.walk(node) if isinstance(getattr(n, "ctx", None), ast.Store))
            members = {*(getattr(each, "name", "") for each in node.body), *map(name_of, stored)}
            values = {each: usual_value(each) for each in needed(node)}
            if asked <= members and None not in values.values():
                source = f"from {file.stem} import {node.name}; " * (file != home)
                arguments = ", ".join(f"{each}={value}" for each, value in values.items())
                yield f"{source}{name} = {node.name}({arguments})"
