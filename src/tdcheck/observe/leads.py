"""Which code leads to a file's updates. It goes by names alone, so it errs towards more."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from pathlib import Path

Function = ast.FunctionDef | ast.AsyncFunctionDef
Loop = ast.For | ast.While
_DISPLAYS = ast.List | ast.Tuple | ast.Dict | ast.DictComp
_OF_FILLING = ast.For | ast.If | ast.Assign
_MAKERS = ("range(", "len(", "tuple(", "dict(", "random.", "np.random.", "np.zeros", "np.ones")
# Another learner's methods often have the same names, but seldom its class or module.
_METHOD, _DEFINITION, _OWN, _UPDATE = 1, 3, 30, 100


def may_learn(tree: ast.AST) -> bool:
    """Whether it multiplies or divides, and stores to something whose entries it also reads."""
    nodes = list(ast.walk(tree))
    # A model's outcomes and a table's rows are stored as displays, and a value never is.
    rows = {
        n.targets[0] for n in nodes if isinstance(n, ast.Assign) and isinstance(n.value, _DISPLAYS)
    }
    targets = [n for n in nodes if isinstance(n, ast.Subscript) and isinstance(n.ctx, ast.Store)]
    targets = [target for target in targets if target not in rows]
    if not (targets and _computes(tree)):
        return False
    within = {part for target in targets for part in ast.walk(target)}
    read = {_base(n) for n in nodes if isinstance(n, ast.Subscript | ast.Call) and n not in within}
    read |= {_base(n.target) for n in nodes if isinstance(n, ast.AugAssign)}
    for node in (node for node in nodes if isinstance(node, ast.Assign)):
        # Another name for a table, or for a row of one.
        if isinstance(node.value, ast.Name | ast.Attribute | ast.Subscript):
            read |= {_base(node.value), *(t.id for t in node.targets if isinstance(t, ast.Name))}
    return not read.isdisjoint(map(_base, targets))


def has_update(definition: ast.AST) -> bool:
    """Whether one statement of it does all that."""
    stores = (n for n in ast.walk(definition) if isinstance(n, ast.Assign | ast.AugAssign))
    return any(map(may_learn, stores))


def only_fills(loop: Loop) -> bool:
    """Whether it stores entries, and neither reads one nor calls anything that could."""
    nodes = list(ast.walk(loop))
    entries = [node for node in nodes if isinstance(node, ast.Subscript)]
    rows = {entry.value for entry in entries}
    return (
        any(isinstance(entry.ctx, ast.Store) for entry in entries)
        and all(isinstance(entry.ctx, ast.Store) or entry in rows for entry in entries)
        and all(isinstance(n, _OF_FILLING) for n in nodes if isinstance(n, ast.stmt))
        and all(ast.unparse(n).startswith(_MAKERS) for n in nodes if isinstance(n, ast.Call))
    )


def _computes(tree: ast.AST) -> bool:
    return any(isinstance(node, ast.Mult | ast.Div | ast.MatMult) for node in ast.walk(tree))


def _base(node: ast.AST) -> str:
    """`Q`, for `Q[s][a]` and for `Q.get(key)`."""
    if isinstance(node, ast.Call):
        node = getattr(node.func, "value", node.func)
    while isinstance(node, ast.Subscript):
        node = node.value
    return ast.unparse(node) if isinstance(node, ast.Name | ast.Attribute) else ""


def name_of(node: ast.AST | None) -> str:
    """Of a variable or an attribute; else empty."""
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")


def imported_by(node: ast.alias | ast.ImportFrom) -> list[str]:
    return (node.name if isinstance(node, ast.alias) else node.module or "").split(".")


def loaded_by(node: ast.AST) -> list[str]:
    """The modules that it may name to a loader, as in `Glue("maze", "agent")`."""
    given = node.args if isinstance(node, ast.Call) else []
    words = [e.value for e in given if isinstance(e, ast.Constant) and isinstance(e.value, str)]
    return words * (len(words) == len(given))


class Leads:
    def __init__(self, subject: Path, tree: ast.Module) -> None:
        self.subject = str(subject)
        self.trees: list[ast.Module] = []
        self._names = {subject.stem: _DEFINITION}
        self._definitions: list[tuple[str, int, set[str]]] = []
        self._top_level: list[tuple[str, set[str]]] = []  # each name, with those that it uses
        self._surely_leading: set[str] = set()
        functions = [node for node in ast.walk(tree) if isinstance(node, Function)]
        updating = [each for each in functions if may_learn(each)]
        if not (
            updating
            or any(may_learn(n) for n in tree.body if not isinstance(n, Function | ast.ClassDef))
        ):
            updating = [each for each in functions if _computes(each)] or functions
        self.updating = {each.name for each in updating}
        self._names |= {name: _METHOD for name in self.updating if not name.startswith("__")}
        self.extend(tree)
        own = (node.name for node in tree.body if isinstance(node, Function | ast.ClassDef))
        self._names |= {name: _OWN for name in (subject.stem, *own) if name in self}
        self._spread({name for name, weight in self._names.items() if weight == _OWN})

    def _spread(self, names: set[str]) -> None:
        sure = self._surely_leading
        sure |= names
        while more := {name for name, uses in self._top_level if uses & sure} - sure:
            sure |= more

    def extend(self, tree: ast.Module) -> None:
        """Take in another file of the program."""
        self.trees.append(tree)
        self._definitions += _definitions(tree)
        self._top_level += [(name, _uses(s)) for s in tree.body for name in _defined_by(s)]
        self._spread(set())
        while new := {
            name: weight
            for name, weight, uses in self._definitions
            if self._names.get(name, 0) < weight and not self._names.keys().isdisjoint(uses)
        }:
            self._names |= new

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def is_own(self, node: ast.AST) -> bool:
        """Whether it names the subject's file, or a class or function of it that leads there."""
        return any(self._names.get(name) == _OWN for name in _uses(node))

    def reaches_own(self, node: ast.AST) -> bool:
        """As `is_own`, but also through what the program defines at its top level."""
        return not self._surely_leading.isdisjoint(_uses(node))

    def weight(self, block: Iterable[ast.AST], file: str) -> int:
        """How surely these statements lead there: 0 if they do not."""
        whole = ast.Module(list(block), [])  # type: ignore[arg-type]
        named = sum(self._names.get(name, 0) for name in _uses(whole))
        return named + _UPDATE * (file == self.subject and may_learn(whole))


def needed(definition: ast.FunctionDef | ast.ClassDef) -> list[str]:
    """The arguments that a call of it must give."""
    if isinstance(definition, ast.ClassDef):
        made = [
            m for m in definition.body if isinstance(m, ast.FunctionDef) and m.name == "__init__"
        ]
        return needed(made[-1])[1:] if made else []
    arguments = definition.args
    required = arguments.args[: len(arguments.args) - len(arguments.defaults)]
    keywords = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    return [each.arg for each in (*required, *(name for name, default in keywords if not default))]


def _definitions(tree: ast.Module) -> Iterator[tuple[str, int, set[str]]]:
    """Each name, its weight, and the names through which it may lead on."""
    for node in ast.walk(tree):
        if isinstance(node, ast.alias) and node.asname:
            yield node.asname, _DEFINITION, set(node.name.split("."))
        elif isinstance(node, ast.ClassDef):
            methods = {each.name for each in node.body if isinstance(each, Function)}
            yield node.name, _DEFINITION, methods | _uses(node)
        elif isinstance(node, Function) and not node.name.startswith("__"):
            weight = _DEFINITION if node in tree.body else _METHOD
            yield node.name, weight, {node.name, *_uses(node)}


def _defined_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, Function | ast.ClassDef):
        return [statement.name]
    return [*filter(None, map(name_of, getattr(statement, "targets", ())))]


def _uses(tree: ast.AST) -> set[str]:
    """The names that it calls, hands on or imports."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.alias | ast.ImportFrom):
            names.update(imported_by(node))
        elif isinstance(getattr(node, "ctx", None), ast.Load):
            names.add(name_of(node))
    return names
