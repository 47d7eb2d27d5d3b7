"""Settings that do not reach the code that they are meant for. It goes by the text alone."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import combinations

from tdcheck.observe.leads import name_of


def miswirings(tree: ast.Module) -> Iterator[str]:
    """Each completes "it …"."""
    nodes = list(ast.walk(tree))
    yield from _swapped_arguments(nodes)
    yield from _unread_attributes(nodes)


def _swapped_arguments(nodes: list[ast.AST]) -> Iterator[str]:
    signatures = _signatures(nodes)
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        given = (name_of(argument).lower() for argument in call.args)
        pairs = zip(signatures.get(name_of(call.func), ()), given, strict=False)
        for (one, for_one), (other, for_other) in combinations(pairs, 2):
            # Other things, such as two players or two tables, are swapped on purpose.
            if (one, other) == (for_other, for_one) and _is_setting(one, other):
                yield f"passes `{other}` as `{one}` and `{one}` as `{other}` at line {call.lineno}"


def _is_setting(*names: str) -> bool:
    from tdcheck.drive.guessing.names import setting_role  # slow to import, and seldom needed

    return all(setting_role(name) in ("alpha", "gamma", "epsilon", "lam") for name in names)


def _signatures(nodes: list[ast.AST]) -> dict[str, list[str]]:
    """The positional parameters of the functions and classes whose names are their own."""
    found: dict[str, list[str]] = {}
    for scope in (node for node in nodes if isinstance(node, ast.Module | ast.ClassDef)):
        is_class = isinstance(scope, ast.ClassDef)
        for function in (each for each in scope.body if isinstance(each, ast.FunctionDef)):
            name = getattr(scope, "name", "") if function.name == "__init__" else function.name
            taken = [each.arg.lower() for each in function.args.args[is_class:]]
            found[name] = [] if name in found or function.decorator_list else taken
    return found


def _unread_attributes(nodes: list[ast.AST]) -> Iterator[str]:
    """Those set from outside on an object of the file's own class, which has no such attribute."""
    plain = {n.name for n in nodes if isinstance(n, ast.ClassDef) and not n.bases}
    made = {
        ast.unparse(node.targets[0])
        for node in nodes
        if isinstance(node, ast.Assign) and name_of(getattr(node.value, "func", node)) in plain
    }
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    outer = [n for n in attributes if isinstance(n.ctx, ast.Store) and ast.unparse(n.value) in made]
    known = {node.attr for node in attributes if node not in outer}
    known |= {str(node.value) for node in nodes if isinstance(node, ast.Constant)}
    for node in outer:
        if node.attr not in known and _is_setting(node.attr):
            yield f"sets `{ast.unparse(node)}` at line {node.lineno}, which nothing reads"
