"""A file that uses torch only for its table gets NumPy's arrays, whose entries can be followed."""

from __future__ import annotations

import ast
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from tdcheck.load.placeholders import Inert, Missing, overlay

_KINDS = {"long": np.int64, "float": np.float32, "double": np.float64}
_KINDS |= {name: getattr(np, name) for name in ("int32", "int64", "float32", "float64")}
_IDLE = ("device", "cuda", "save", "manual_seed")
_REDUCTIONS = {"max": np.max, "argmax": np.argmax, "mean": np.mean, "sum": np.sum}
_MOVES = ("to", "cpu", "detach", "numpy")


def _filled(fill: Callable[[Any], Any]) -> Callable[..., Any]:
    def make(*shape: Any, dtype: Any = float, device: object = None) -> Any:
        return fill(tuple(np.ravel(shape))).astype(dtype)

    return make


def _tensor(values: Any, dtype: Any = None, device: object = None) -> Any:
    return np.array(values, dtype)


_MAKERS = {"zeros": _filled(np.zeros), "ones": _filled(np.ones), "tensor": _tensor}


def holds_only_arrays(tree: ast.Module) -> bool:
    """Whether all that it asks of torch means the same in NumPy."""
    nodes = list(ast.walk(tree))
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    asked = {each.attr for each in attributes if getattr(each.value, "id", "") == "torch"}
    # Along a dimension, torch's `max` gives indexes too.
    picks = (n for n in nodes if isinstance(n, ast.Call) and getattr(n.func, "attr", "") == "max")
    are_whole = all(
        len(n.args) + len(n.keywords) <= ("torch.m" in ast.unparse(n.func)) for n in picks
    )
    known = {*_KINDS, *_IDLE, *_REDUCTIONS, *_MAKERS, "load"}
    return are_whole and asked <= known and not asked.isdisjoint(("zeros", "ones"))


def torch() -> ModuleType:
    idle = dict.fromkeys(_IDLE, Inert("torch"))
    return overlay(
        "torch", Missing("torch").__getattr__, **_KINDS, **_REDUCTIONS, **_MAKERS, **idle
    )


class AsArrays(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if isinstance(method := node.func, ast.Attribute):
            method.attr = "copy" if method.attr == "clone" else method.attr
            return method.value if method.attr in _MOVES else node
        return node
