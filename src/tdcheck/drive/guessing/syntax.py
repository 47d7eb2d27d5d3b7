"""What code seems to do, by its syntax: where it steps an env, and where it updates a table."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from typing import Any, TypeVar

from tdcheck.drive.guessing import names

Loop = ast.For | ast.While
Test = Callable[[ast.AST], object]
N = TypeVar("N")


@lru_cache(maxsize=8192)
def within(node: ast.AST) -> tuple[ast.AST, ...]:
    """A node and all under it, but for the definitions at a module's top level."""
    if isinstance(node, ast.Module):
        own = (n for n in node.body if not isinstance(n, ast.FunctionDef | ast.ClassDef))
        return tuple(inner for statement in own for inner in within(statement))
    return tuple(ast.walk(node))


def name_of(node: ast.AST | None) -> str:
    """The name that an expression goes by: `x`, `self.x` and `config["x"]` are all x."""
    if isinstance(node, ast.Subscript):
        key = getattr(node.slice, "value", None)
        return key if isinstance(key, str) else ""
    return str(getattr(node, "id", "") or getattr(node, "attr", ""))


def mentions(node: ast.AST) -> set[str]:
    return {name_of(inner) for inner in within(node)} - {""}


def callee(node: ast.AST | None) -> str:
    return name_of(node.func) if isinstance(node, ast.Call) else ""


def literal(node: ast.AST | None) -> Any:
    """The value of a literal, or None."""
    try:
        return ast.literal_eval(node) if node else None
    except (ValueError, TypeError):
        return None


def base_of(node: ast.AST) -> str:
    """The name of the table in `self.Q[s][a]` or `table.loc[s, a]`."""
    while isinstance(node, ast.Subscript) or getattr(node, "attr", "") in ("loc", "iloc", "at"):
        node = node.value  # type: ignore[attr-defined]
    return name_of(node)


def targets(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.AugAssign | ast.AnnAssign):
        return [node.target]
    wholes = node.targets if isinstance(node, ast.Assign) else []
    return [part for whole in wholes for part in getattr(whole, "elts", [whole])]


def steps(node: ast.AST) -> bool:
    """An env's `step` takes one argument; an agent's takes more."""
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute):
        return False
    owner = names.setting_role(name_of(node.func.value))
    return node.func.attr == "step" and len(node.args + node.keywords) == 1 and owner != "agent"


def resets(node: ast.AST) -> bool:
    return callee(node) == "reset"


def draws(node: ast.AST) -> bool:
    return (
        callee(node).lower().startswith(("rand", "uniform", "choice", "integers", "sample", "flip"))
    )


def updates(node: ast.AST) -> bool:
    """Whether a statement looks like a write of something learned into a table."""
    if names.snake(callee(node)).startswith(("set_q", "set_value")):
        return True
    value = getattr(node, "value", None)
    tables = [base_of(t) for t in targets(node) if isinstance(t, ast.Subscript) and not name_of(t)]
    if not tables or value is None or _is_blank(value):
        return False
    operators = [type(n.op) for n in within(value) if isinstance(n, ast.BinOp)]
    is_averaged = len(operators) > 1 and tables[0] in mentions(value)
    is_discounted = {"alpha", "gamma"} & names.roles(mentions(value))
    is_kept = not names.BOOKKEEPING.search(names.snake(tables[0]))
    return names.names_values(tables[0]) or is_averaged or bool(is_discounted and is_kept)


def _is_blank(value: ast.AST) -> bool:
    """Whether an expression is of the kind that initialises a row."""
    first = value.left if isinstance(getattr(value, "left", None), ast.List) else value  # type: ignore[attr-defined]
    is_literal = isinstance(first, ast.Constant | ast.List | ast.Dict | ast.ListComp | ast.DictComp)
    return is_literal or draws(value) or callee(value) in ("zeros", "ones", "full", "dict")


@lru_cache(maxsize=8192)
def _used_names(tree: ast.AST) -> set[str]:
    """The names by which some code may call a function, or pass one on."""
    nodes = within(tree)
    local = {n.arg for n in nodes if isinstance(n, ast.arg)}
    local |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    calls = (n for n in nodes if isinstance(n, ast.Call) and not steps(n) and not resets(n))
    methods = {call.func.attr for call in calls if isinstance(call.func, ast.Attribute)}
    return {n.id for n in nodes if isinstance(n, ast.Name)} - local | methods


class Syntax:
    """Calls are matched to definitions by name alone."""

    def __init__(self, trees: Iterable[ast.AST]) -> None:
        self.nodes = [node for tree in trees for node in within(tree)]
        self._defined: dict[str, list[ast.AST]] = {}
        for node in self.of(ast.FunctionDef):
            self._defined.setdefault(node.name, []).append(node)
        for each in self.of(ast.arguments):  # a parameter stands for its default function
            for parameter, default in zip(each.args[::-1], each.defaults[::-1], strict=False):
                self._defined.setdefault(parameter.arg, self._defined.get(name_of(default), []))
        self._reached: dict[ast.AST, list[ast.AST]] = {}
        self._does: dict[tuple[ast.AST, Test], bool] = {}

    def of(self, kind: type[N]) -> list[N]:
        return [node for node in self.nodes if isinstance(node, kind)]

    def reached(self, node: ast.AST) -> list[ast.AST]:
        """A node, and the functions that it calls or passes on, however indirectly."""
        if node not in self._reached:
            found = self._reached[node] = [node]
            for tree in found:
                used = (
                    d for name in sorted(_used_names(tree)) for d in self._defined.get(name, ())
                )
                found += [definition for definition in used if definition not in found]
        return self._reached[node]

    def find(self, node: ast.AST, test: Test = bool) -> Iterator[ast.AST]:
        return (inner for tree in self.reached(node) for inner in within(tree) if test(inner))

    def names(self, node: ast.AST) -> set[str]:
        return set(map(name_of, self.find(node)))

    def does(self, node: ast.AST, test: Test) -> bool:
        if (node, test) not in self._does:
            self._does[node, test] = any(self.find(node, test))
        return self._does[node, test]

    def is_stepping_loop(self, node: ast.AST) -> bool:
        return isinstance(node, Loop | ast.ListComp) and self.does(node, steps)

    def is_episode_loop(self, node: ast.AST) -> bool:
        """A loop that plays many episodes."""
        return self.is_stepping_loop(node) and (self.does(node, resets) or self.nests(node))

    def nests(self, loop: ast.AST) -> bool:
        return any(inner is not loop for inner in self.find(loop, self.is_stepping_loop))

    def is_loop_of_runs(self, loop: ast.AST) -> bool:
        inner = (other for other in self.find(loop, self.is_episode_loop) if other is not loop)
        return any(self.nests(other) and self.does(other, updates) for other in inner)

    @cached_property
    def stepping_loops(self) -> list[Loop]:
        return [n for n in self.nodes if isinstance(n, Loop) and self.is_stepping_loop(n)]
