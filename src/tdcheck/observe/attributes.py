"""Values kept in an attribute of many objects are a table, whose keys are the objects."""

from __future__ import annotations

import ast
from collections import defaultdict
from typing import Any

from tdcheck.model.own_run import Errand
from tdcheck.observe.recorder import Recorder
from tdcheck.observe.rewriting import hook

_ABSENT = object()


def value_attributes(tree: ast.AST) -> tuple[str, ...]:
    """Those that are set after an object is made and computed with, not only through `self`."""
    nodes = list(ast.walk(tree))
    makers = (n for n in nodes if isinstance(n, ast.FunctionDef) and n.name == "__init__")
    making = {part for maker in makers for part in ast.walk(maker)}
    operands = {
        part
        for node in nodes
        if isinstance(node, ast.BinOp | ast.AugAssign)
        for part in ast.iter_child_nodes(node)
    }
    uses: defaultdict[str, list[ast.Attribute]] = defaultdict(list)
    for use in (node for node in nodes if isinstance(node, ast.Attribute) and node not in making):
        if isinstance(use.ctx, ast.Store) or use in operands:
            uses[use.attr].append(use)
    return tuple(
        name
        for name, each in uses.items()
        if any(isinstance(use.ctx, ast.Store) for use in each)
        and not operands.isdisjoint(each)
        and any(ast.unparse(use.value) != "self" for use in each)
        and not name.startswith("__")
    )


class Column(dict[int, Any]):
    """One attribute of all the objects that have it, by their numbers."""

    def __init__(self, name: str, owners: list[Any]) -> None:
        self._name, self._owners = name, owners

    def __missing__(self, number: int) -> Any:
        return getattr(self._owners[number], self._name)

    def __setitem__(self, number: int, value: Any) -> None:
        setattr(self._owners[number], self._name, value)
        super().__setitem__(number, value)


class AttributeRecorder(Recorder):
    """Has `cell.value` run as `columns["value"][number(cell)]`."""

    def __init__(self, errand: Errand) -> None:
        super().__init__(errand)
        self._owners: list[Any] = []
        self._numbers: dict[int, int] = {}
        self.columns = tuple(Column(name, self._owners) for name in errand.attributes)
        for column in self.columns:  # so that whole zeros and counts are followed too
            self.memory.address(column)[0].depth = 1

    def prepared(self, statement: ast.stmt) -> ast.stmt:
        changed: ast.stmt = _AsSubscripts(self.errand.attributes).visit(statement)
        return ast.fix_missing_locations(changed)

    def number(self, owner: Any, column: int) -> int:
        """Also brings its entry up to date, for a library may have set the attribute."""
        number = self._numbers.setdefault(id(owner), len(self._owners))
        if number == len(self._owners):
            self._owners.append(owner)
        if (value := getattr(owner, self.errand.attributes[column], _ABSENT)) is not _ABSENT:
            dict.__setitem__(self.columns[column], number, value)
        return number


class _AsSubscripts(ast.NodeTransformer):
    def __init__(self, names: tuple[str, ...]) -> None:
        self._names = names

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        if node.attr not in self._names or isinstance(node.ctx, ast.Del):
            return node
        column = ast.Constant(self._names.index(node.attr))
        table = ast.Subscript(hook("columns"), column, ast.Load())
        number = ast.Call(hook("number"), [node.value, column], [])
        entry = ast.copy_location(ast.Subscript(table, number, node.ctx), node)
        return ast.fix_missing_locations(entry)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        node.value = node.value and self.visit(node.value)
        return node

    def visit_MatchValue(self, node: ast.MatchValue) -> ast.pattern:
        return node
