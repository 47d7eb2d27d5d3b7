"""Runs a learner that its program never calls, in place of one that it does call."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from pathlib import Path

from tdcheck.load import text
from tdcheck.load.answers import usual_value
from tdcheck.model.own_run import Graft
from tdcheck.observe.leads import Loop, has_update, needed


def updating_functions(subject: Path) -> list[str]:
    tree = text.read(subject, as_python_2=True).tree
    classes = [(f"{node.name}.", node.body) for node in tree.body if isinstance(node, ast.ClassDef)]
    return [
        prefix + node.name
        for prefix, body in [("", tree.body), *classes]
        for node in body
        if isinstance(node, ast.FunctionDef) and has_update(node)
    ]


def find(subject: Path, learner: str, hosts: Iterable[str]) -> Graft | None:
    """The first host that is given all that the learner needs, but for usual numbers."""
    tree = text.read(subject, as_python_2=True).tree
    guest, owner = _function(tree, learner), learner.rpartition(".")[0]
    if not (guest and any(isinstance(node, Loop) for node in ast.walk(guest))):
        return None
    for host in hosts:
        if host.rpartition(".")[0] == owner and (function := _function(tree, host)):
            values: dict[str, object] = {name: usual_value(name) for name in needed(guest)}
            values |= {name: name for name in _parameters(guest) if name in _parameters(function)}
            if None not in values.values():
                arguments = ", ".join(f"{name}={value}" for name, value in values.items())
                return Graft(host, f"{learner}({arguments})")
    return None


def insert(graft: Graft, tree: ast.Module) -> None:
    if host := _function(tree, graft.host):
        call = ast.Return(ast.parse(graft.call, mode="eval").body)
        for node in ast.walk(call):
            ast.copy_location(node, host)
        host.body = [call]


def _function(tree: ast.Module, qualified_name: str) -> ast.FunctionDef | None:
    scope: ast.AST | None = tree
    for name in qualified_name.split("."):
        body = getattr(scope, "body", [])
        scope = next((node for node in body[::-1] if getattr(node, "name", "") == name), None)
    return scope if isinstance(scope, ast.FunctionDef) else None


def _parameters(function: ast.FunctionDef) -> list[str]:
    return [each.arg for each in (*function.args.args, *function.args.kwonlyargs)]
