"""Lets one attribute of several objects count as a table, as where each arm keeps its own mean."""

from __future__ import annotations

import ast
from typing import Any

from tdcheck.observe.rewriting import HOOKS


def averaged(tree: ast.AST) -> frozenset[str]:
    """The attributes that are worked out from themselves by more than one operation."""
    found = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign | ast.AugAssign) and isinstance(node.value, ast.BinOp):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            parts = list(ast.walk(node.value))
            read = {part.attr for part in parts if isinstance(part, ast.Attribute)}
            is_formula = sum(isinstance(part, ast.BinOp) for part in parts) > 1
            if isinstance(target, ast.Attribute) and target.attr in read and is_formula:
                found.add(target.attr)
    return frozenset(found)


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
        if isinstance(value, int | float):
            super().__setitem__(owner, value)
        return value

    def __setitem__(self, owner: Owner, value: Any) -> None:
        setattr(owner.instance, self._name, value)
        super().__setitem__(owner, value)
