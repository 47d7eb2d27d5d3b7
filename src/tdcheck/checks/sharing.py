"""Copies that are none: two names, or two rows, that are one object which is changed in place.

It goes by the text, since a run cannot tell a checkpoint from another name for the table.
"""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterator

from tdcheck.observe.leads import name_of

_KEPT = re.compile(r"best|old|prev|snap|check|back|saved|target|frozen|before|copy|hist", re.I)
_SHALLOW = re.compile(r"(\S+)\.copy\(\)|(?:dict|list|copy|copy\.copy)\((\S+)\)|(\S+)\[:\]")
_ROW = r"(\[|\{|dict\W|defaultdict\(|(np|numpy)\.(zeros|ones|full)\()"
_OF_ROWS = re.compile(rf"(\[|\{{[^:]+: |(\w+\.)?defaultdict\(lambda: ){_ROW}")
_ONE_ROW = re.compile(rf"\[{_ROW}(?!.* for ).*\] \* \S+$|dict\.fromkeys\(.*, {_ROW}")


def slips(tree: ast.Module) -> Iterator[str]:
    """Each completes "it …"."""
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    depths: defaultdict[str, set[int]] = defaultdict(set)  # of the subscripts stored through
    bindings: defaultdict[str, list[ast.AST]] = defaultdict(list)
    for node in (node for node in parents if isinstance(getattr(node, "ctx", None), ast.Store)):
        base, depth = node, 0
        while isinstance(base, ast.Subscript):
            base, depth = base.value, depth + 1
        depths[name_of(base)].add(depth) if depth else bindings[name_of(base)].append(parents[node])

    def is_repeated(node: ast.AST, kept: str) -> bool:
        """Whether it runs as training goes on, while `kept` stays the same object."""
        while not isinstance(node, ast.For | ast.While | ast.FunctionDef | ast.Module):
            if isinstance(node, ast.If) and isinstance(node.body[-1], ast.Break | ast.Return):
                return False
            node = parents[node]
        if isinstance(node, ast.For | ast.While):
            inside = {*ast.walk(node)}
            is_bound = any(inside.intersection(bindings[part]) for part in kept.split("."))
            return not is_bound and ("." not in kept or len(bindings[kept.split(".")[-1]]) < 2)
        is_method = getattr(node, "name", "__init__") != "__init__" and kept.startswith("self.")
        return is_method and len(bindings[kept.split(".")[-1]]) == 1

    for node, keeper, value in _keepings(parents):
        text, said = ast.unparse(value), f"at line {value.lineno}, `{ast.unparse(node):.60}`"
        copied = (
            "".join(filter(None, match.groups())) if (match := _SHALLOW.fullmatch(text)) else ""
        )
        made = (getattr(each, "value", None) for each in bindings[copied.split(".")[-1]])
        is_nested = copied and any(each and _OF_ROWS.match(ast.unparse(each)) for each in made)
        if is_nested and 2 in depths[copied.split(".")[-1]] and is_repeated(node, copied):
            yield f"copies only the outside of its table {said}, so the rows go on changing"
        elif depths[name_of(value)] and _KEPT.search(keeper) and is_repeated(node, text):
            yield f"keeps no copy {said}, so `{keeper:.30}` goes on changing with it"
        elif _ONE_ROW.match(text) and min(depths[keeper], default=0) > 1:
            yield f"makes one object for all the items of `{keeper:.30}` {said}"


def _keepings(nodes: dict[ast.AST, ast.AST]) -> Iterator[tuple[ast.AST, str, ast.expr]]:
    """Each value that is assigned or appended, alone or in a tuple, with the name that keeps it."""
    for node in nodes:
        pairs: list[tuple[ast.expr, ast.expr]] = []
        if isinstance(node, ast.Assign):
            pairs = [(node.targets[0], node.value)]
        elif isinstance(node, ast.Call) and name_of(node.func) == "append" and node.args:
            pairs = [(getattr(node.func, "value", node.func), node.args[0])]
        for keeper, value in pairs:
            parts = value.elts if isinstance(value, ast.Tuple) else [value]
            keepers = keeper.elts if isinstance(keeper, ast.Tuple) else [keeper] * len(parts)
            yield from ((node, name_of(k), part) for k, part in zip(keepers, parts, strict=False))
