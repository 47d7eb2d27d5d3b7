"""A starter made from a solution: its imports, signatures and docstrings, and none of its work."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection

from tdcheck.grading.inspection import Function

_UNFILLED = ast.parse("raise NotImplementedError").body


def blanked(tree: ast.Module, names: Collection[str]) -> str:
    """Keeps `names`, and whatever their headers mention, such as a base class or a default."""
    kept, wanted = list[ast.stmt](), set(names)
    for statement in reversed(tree.body):
        bound = {getattr(statement, "name", "")}
        if isinstance(statement, ast.Assign):
            bound = {target.id for target in statement.targets if isinstance(target, ast.Name)}
        if isinstance(statement, ast.Import | ast.ImportFrom) or bound & wanted:
            kept.insert(0, _emptied(statement))
            wanted -= bound
            wanted |= {node.id for node in ast.walk(kept[0]) if isinstance(node, ast.Name)}
    texts = [
        f"\n\n{ast.unparse(each)}" if hasattr(each, "body") else ast.unparse(each) for each in kept
    ]
    return "\n".join(texts).strip() + "\n"


def _emptied(statement: ast.stmt) -> ast.stmt:
    if isinstance(statement, ast.ClassDef):
        public = [s for s in statement.body if not re.match("_[^_]", getattr(s, "name", ""))]
        statement.body = [*map(_emptied, public)] or [ast.Pass()]
    elif isinstance(statement, Function) and statement.name != "__init__":
        docstring = statement.body[:1] if ast.get_docstring(statement) else []
        statement.body = docstring + _UNFILLED
    elif isinstance(statement, Function):
        # A constructor may set things up, but one that loops may be doing the task.
        nodes = (node for part in statement.body for node in ast.walk(part))
        if any(isinstance(node, ast.For | ast.While) for node in nodes):
            statement.body = list(_UNFILLED)
    return statement
