"""The statements that feed a value, the nearest first."""

from __future__ import annotations

import ast
import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count

from tdcheck.repair.index import FUNCTIONS, SourceIndex

FARTHEST = 7
_MUTATORS = ("append", "extend", "insert", "add", "setdefault", "appendleft")


def own_nodes(statement: ast.AST) -> Iterator[ast.AST]:
    """A statement and its expressions, in the order of the text, without nested statements."""
    yield statement
    for child in ast.iter_child_nodes(statement):
        if not isinstance(child, ast.stmt | ast.ExceptHandler):
            yield from own_nodes(child)


def base(node: ast.AST) -> ast.AST:
    """`self.q` of `self.q[s][a]` and of `self.q.loc[s, a]`."""
    while isinstance(node, ast.Subscript) or getattr(node, "attr", "") in (
        "loc",
        "iloc",
        "at",
        "ix",
    ):
        node = node.value  # type: ignore[attr-defined]
    return node


def name_of(node: ast.AST) -> str:
    """The last word of a name or attribute, or of what a call calls."""
    node = node.func if isinstance(node, ast.Call) else node
    return str(getattr(node, "id", getattr(node, "attr", getattr(node, "arg", ""))))


def _stored(statement: ast.stmt) -> Iterator[ast.AST]:
    return (n for n in own_nodes(statement) if isinstance(getattr(n, "ctx", None), ast.Store))


def stores(statement: ast.stmt) -> Iterator[ast.AST]:
    """The variables that it sets or changes."""
    for node in own_nodes(statement):
        if isinstance(getattr(node, "ctx", None), ast.Store) and not isinstance(node, ast.Tuple):
            yield base(node)
        elif isinstance(node, ast.Call) and name_of(node) in _MUTATORS:
            yield base(getattr(node.func, "value", node))


class Flow:
    """Where each variable is set and each function is called, judged by names alone."""

    def __init__(self, index: SourceIndex) -> None:
        self._index = index
        self._sets: dict[tuple[object, str], list[ast.stmt]] = defaultdict(list)
        self._calls: dict[str, list[ast.Call]] = defaultdict(list)
        self._defined: dict[str, list[ast.stmt]] = defaultdict(list)
        for statement in index.statements:
            if isinstance(statement, (*FUNCTIONS, ast.ClassDef)):
                self._defined[statement.name].append(statement)
            for variable in stores(statement):
                scope = "." if isinstance(variable, ast.Attribute) else index.function(statement)
                self._sets[scope, name_of(variable)].append(statement)
            for node in own_nodes(statement):
                if isinstance(node, ast.Call):
                    self._calls[name_of(node)].append(node)

    def setters(self, variable: ast.AST) -> list[ast.stmt]:
        if isinstance(variable, ast.Attribute):
            return self._in_own_class(variable, self._sets[".", variable.attr])
        name = name_of(variable)
        for scope in (
            each for each in self._index.ancestors(variable) if isinstance(each, FUNCTIONS)
        ):
            if self._sets[scope, name] or self.is_parameter(name, scope):
                return self._sets[scope, name]
        return self._sets[None, name]

    @staticmethod
    def is_parameter(name: str, function: ast.AST | None) -> bool:
        arguments = ast.walk(function.args) if isinstance(function, FUNCTIONS) else ()
        return any(isinstance(node, ast.arg) and node.arg == name for node in arguments)

    def callers(self, function: ast.FunctionDef) -> list[ast.Call]:
        owner = self._index.parent[function]
        is_constructor = function.name == "__init__" and isinstance(owner, ast.ClassDef)
        return self._calls[owner.name if is_constructor else function.name]  # type: ignore[attr-defined]

    def has_namesake(self, function: ast.FunctionDef) -> bool:
        """Then a call to it may reach the other too, which a change to the call would break."""
        return len(self._defined[function.name]) > 1

    def definitions(self, node: ast.AST) -> list[ast.stmt]:
        """The functions or classes that a name may stand for."""
        node = node.func if isinstance(node, ast.Call) else node
        return self._in_own_class(node, self._defined.get(name_of(node), []))

    def _in_own_class(self, node: ast.AST, statements: list[ast.stmt]) -> list[ast.stmt]:
        if name_of(getattr(node, "value", node)) != "self":
            return statements
        home = self._index.around(node, ast.ClassDef)
        return [s for s in statements if self._index.around(s, ast.ClassDef) is home] or statements

    def slice(self, seeds: Iterable[ast.stmt]) -> dict[ast.stmt, int]:
        """Each statement that the seeds depend on, with its distance."""
        index, ticket = self._index, count()
        found: dict[ast.stmt, int] = {}
        waiting = [(0, next(ticket), seed) for seed in seeds]
        while waiting:
            distance, _, statement = heapq.heappop(waiting)
            if statement not in found and distance <= FARTHEST:
                found[statement] = distance
                for source in self._sources(statement):
                    step = 1 if index.function(source) is index.function(statement) else 2
                    heapq.heappush(waiting, (distance + step, next(ticket), source))
        return found

    def _sources(self, statement: ast.stmt) -> Iterator[ast.stmt]:
        function = self._index.function(statement)
        for node in own_nodes(statement):
            if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
                yield from self.setters(node)
                for called in self.definitions(node):
                    yield from (each for each in ast.walk(called) if isinstance(each, ast.Return))
                if (
                    function
                    and name_of(node) != "self"
                    and self.is_parameter(name_of(node), function)
                ):
                    yield from map(self._index.statement, self.callers(function))
        if isinstance(statement, ast.AugAssign):
            yield from self.setters(base(statement.target))
        if isinstance(header := self._index.parent[statement], ast.If | ast.For | ast.While):
            yield header
        elif function and any(isinstance(node, ast.Subscript) for node in _stored(statement)):
            yield from map(self._index.statement, self.callers(function))  # they say when it writes

    def reach(self, scopes: Iterable[ast.AST]) -> list[ast.stmt]:
        """The statements of these scopes, and of all the functions that they name."""
        seen, found = list(dict.fromkeys(scopes)), set()
        for scope in seen:
            for statement in _run_by(scope):
                found.add(statement)
                named = (each for node in own_nodes(statement) for each in self.definitions(node))
                seen += [each for each in dict.fromkeys(named) if each not in seen]
        return [statement for statement in self._index.statements if statement in found]


def _run_by(scope: ast.AST) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(scope):
        if isinstance(scope, ast.Module) and isinstance(child, (*FUNCTIONS, ast.ClassDef)):
            continue
        yield from (node for node in ast.walk(child) if isinstance(node, ast.stmt))
