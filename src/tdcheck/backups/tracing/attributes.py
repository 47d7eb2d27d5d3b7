"""Lets one field of several objects or records count as a table, as where each arm has a mean."""

from __future__ import annotations

import ast
from numbers import Real
from typing import Any

from tdcheck.observe.rewriting import HOOKS


def _field(node: ast.AST) -> str:
    """`mean` for `arm.mean`, and `[mean` for `arm["mean"]`."""
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        return f"[{node.slice.value}" if isinstance(node.slice.value, str) else ""
    return node.attr if isinstance(node, ast.Attribute) else ""


def averaged(tree: ast.AST) -> frozenset[str]:
    """The fields that are worked out from themselves."""
    found = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.AugAssign):
            found.add(_field(node.target))
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.BinOp):
            found |= {*map(_field, ast.walk(node.value))} & {_field(node.targets[0])}
    return frozenset(name for name in found if name and not name.startswith("__"))


class AsEntries(ast.NodeTransformer):
    """`arm.mean` becomes `hooks.attributes.mean[hooks.Owner(arm)]`."""

    def __init__(self, names: frozenset[str]) -> None:
        self._names = names

    def visit_Attribute(self, node: ast.Attribute | ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        if (name := _field(node)) not in self._names:
            return node
        hooks = ast.Name(HOOKS, ast.Load())
        table = ast.Attribute(ast.Attribute(hooks, "attributes", ast.Load()), name, ast.Load())
        owner = ast.Call(ast.Attribute(hooks, "Owner", ast.Load()), [node.value], [])
        entry = ast.Subscript(table, owner, node.ctx)
        for part in (hooks, table, table.value, owner, owner.func, entry):
            ast.copy_location(part, node)
        return entry

    visit_Subscript = visit_Attribute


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
        self._name, self._is_key = name.removeprefix("["), name.startswith("[")

    def __getitem__(self, owner: Owner) -> Any:
        value = owner.instance[self._name] if self._is_key else getattr(owner.instance, self._name)
        if isinstance(value, Real):
            super().__setitem__(owner, value)
        return value

    def __setitem__(self, owner: Owner, value: Any) -> None:
        if self._is_key:
            owner.instance[self._name] = value
        else:
            setattr(owner.instance, self._name, value)
        super().__setitem__(owner, value)
