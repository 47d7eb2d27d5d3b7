"""Lets one attribute of several objects count as a table, as where each arm keeps its own mean."""

from __future__ import annotations

import ast
from numbers import Real
from typing import Any

from tdcheck.observe.rewriting import HOOKS


def averaged(tree: ast.AST) -> frozenset[str]:
    """The attributes that are worked out from themselves."""
    found = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.AugAssign):
            found.add(getattr(node.target, "attr", ""))
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.BinOp):
            read = {part.attr for part in ast.walk(node.value) if isinstance(part, ast.Attribute)}
            found |= read & {getattr(node.targets[0], "attr", "")}
    return frozenset(name for name in found if name and not name.startswith("__"))


class AsEntries(ast.NodeTransformer):
    """`arm.mean` becomes `hooks.attributes.mean[hooks.Owner(arm)]`."""

    def __init__(self, names: frozenset[str]) -> None:
        self._names = names

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        if node.attr not in self._names:
            return node
        hooks = ast.Name(HOOKS, ast.Load())
        table = ast.Attribute(ast.Attribute(hooks, "attributes", ast.Load()), node.attr, ast.Load())
        owner = ast.Call(ast.Attribute(hooks, "Owner", ast.Load()), [node.value], [])
        entry = ast.Subscript(table, owner, node.ctx)
        for part in (hooks, table, table.value, owner, owner.func, entry):
            ast.copy_location(part, node)
        return entry


class Owner:
    """An object as a key, whatever its own notion of equality."""

    def __init__(self, instance: Any) -> None:
        self.instance = instance

    def __hash__(self) -> int:
        return id(self.instance)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Owner) and other.instance is self.instance


class AttributeTable(dict[Owner, Any]):
    """The objects keep their attributes; this mirrors them."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getitem__(self, owner: Owner) -> Any:
        value = getattr(owner.instance, self._name)
        if isinstance(value, Real):
            super().__setitem__(owner, value)
        return value

    def __setitem__(self, owner: Owner, value: Any) -> None:
        setattr(owner.instance, self._name, value)
        super().__setitem__(owner, value)
