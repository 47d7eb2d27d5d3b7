"""Enough of Python 2 for a program's own run: its statements, builtins and dicts."""

from __future__ import annotations

import ast
import builtins
import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

# Each keeps the lines where they are. What is printed is not wanted, only that it parses.
_STATEMENTS = (
    (r"(?m)(^[ \t]*|[:;][ \t]*)print\b(?![ \t]*[=.(])(?:[ \t]*>>)?", r"\1None, "),
    (r"(?m)^([ \t]*except [\w.]+)[ \t]*,[ \t]*(\w+)[ \t]*:", r"\1 as \2:"),
    (r"(?m)^([ \t]*raise \w+)[ \t]*,(.*)$", r"\1(\2)"),
    (r"<>", "!="),
)
# A parameter such as `(x, y)` gets a name that holds its parts.
_PAIR = re.compile(r"(\bdef \w+ *\((?:[^()\n]*, *)?|\blambda *)\(( *\w+(?: *, *\w+)+ *)\)")
_JOINT = "__tdcheck__"
_SIGNS = re.compile(
    rb"""(?m)^[ \t"]*print[ \t]+[\w"'\\>]"""
    rb"""|\b(xrange|iter(items|keys|values)|maxint|cPickle)\b|\.has_key\("""
)
_OF_PYTHON_3 = re.compile(rb"""[(=] ?f["']|\) ?-> ?[\w\[\], .]+:""")
MODULES = {"cPickle": "pickle", "Queue": "queue", "StringIO": "io"}
_LISTED = {"iteritems": "items", "itervalues": "values", "iterkeys": "keys"}
_LISTED |= {name: name for name in _LISTED.values()}


def _listing(function: Callable[..., Any]) -> Callable[..., list[Any]]:
    return lambda *args: list(function(*args))


LOST_BUILTINS = frozenset(
    {"apply", "basestring", "cmp", "execfile", "file", "long", "reduce", "reload", "unichr"}
)
BUILTINS: dict[str, Any] = {
    **{name: _listing(getattr(builtins, name)) for name in ("range", "map", "filter", "zip")},
    **{"xrange": range, "reduce": functools.reduce, "long": int, "unicode": str, "basestring": str},
    **{"cmp": lambda a, b: int(a > b) - int(a < b)},
}


def has_signs(file: Path) -> bool:
    """Whether it holds a statement, builtin or method that only Python 2 has, and none newer."""
    code = file.read_bytes()
    return bool(_SIGNS.search(code)) and not _OF_PYTHON_3.search(code)


def wants_a_list(message: str) -> bool:
    """Whether an error is about something that Python 2 gave as a list."""
    return bool(re.search(r"'(dict_(keys|values|items)|range|map|filter|zip)'", message))


def parseable(code: str, *, keeps_tabs: bool = False) -> str:
    for old, new in _STATEMENTS:
        code = re.sub(old, new, code)
    while pair := _PAIR.search(code):
        code = code.replace(pair[0], pair[1] + _JOINT.join(pair[2].replace(",", " ").split()))
    return code if keeps_tabs else code.expandtabs()


def unpacking(tree: ast.Module) -> ast.Module:
    """Gives each function the parts of the parameters that `parseable` joined."""
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            for name in (each.arg for each in node.args.args if _JOINT in each.arg):
                parts = name.replace(_JOINT, ", ")
                is_block = isinstance(node, ast.FunctionDef)
                code = f"{parts} = {name}" if is_block else f"(lambda {parts}: 0)(*{name})"
                added: Any = ast.parse(code).body[0]
                for each in ast.walk(added):
                    ast.copy_location(each, node)
                if isinstance(node, ast.FunctionDef):
                    node.body.insert(0, added)
                else:
                    added.value.func.body, node.body = node.body, added.value
    return tree


def floors_division(tree: ast.Module) -> bool:
    imports = (node for node in tree.body if isinstance(node, ast.ImportFrom))
    return all(alias.name != "division" for node in imports for alias in node.names)


class ListingDicts(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        method = node.func
        if isinstance(method, ast.Attribute) and method.attr == "has_key":
            method.attr = "__contains__"
        elif isinstance(method, ast.Attribute) and method.attr in _LISTED and not node.args:
            method.attr = _LISTED[method.attr]
            return ast.copy_location(ast.Call(ast.Name("list", ast.Load()), [node], []), node)
        return node
