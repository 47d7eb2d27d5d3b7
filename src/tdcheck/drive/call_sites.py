"""What the author passes for a parameter, where the file shows it."""

from __future__ import annotations

import ast
from functools import cache
from typing import Any

from tdcheck.drive.rig import Shape
from tdcheck.drive.syntax import callee, name_of
from tdcheck.load import is_placeholder

_PLAIN = (int, float, str, list, tuple, dict, range)


def _value(shape: Shape, node: ast.expr) -> list[Any]:
    if isinstance(node, ast.Name):
        value = shape.neighbours.get(node.id)
        is_known = isinstance(value, _PLAIN) or (callable(value) and not is_placeholder(value))
        return [value] * is_known
    try:
        return [ast.literal_eval(node)]
    except (ValueError, TypeError):
        return []


@cache
def _calls(shape: Shape) -> list[ast.Call]:
    nodes = ast.walk(shape.source.tree) if shape.source else ()
    return [node for node in nodes if isinstance(node, ast.Call)]


def passed_values(shape: Shape, function: str, position: int, name: str) -> list[Any]:
    values = []
    for call in _calls(shape):
        if callee(call) == function:
            by_name = [keyword.value for keyword in call.keywords if keyword.arg == name]
            for node in by_name or call.args[position : position + 1]:
                values += _value(shape, node)
    return values


def compared_texts(shape: Shape, name: str) -> list[str]:
    """The choices for a switch such as `method`, from the code's tests of it."""
    known = shape.usage.aliases(name)
    return [
        node.comparators[0].value
        for node in shape.code.syntax.nodes
        if isinstance(node, ast.Compare) and name_of(node.left) in known
        if isinstance(node.comparators[0], ast.Constant)
        and isinstance(node.comparators[0].value, str)
    ]
