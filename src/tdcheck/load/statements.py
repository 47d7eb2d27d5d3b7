"""What can be told about a top-level statement by reading it."""

from __future__ import annotations

import ast
import re
from collections.abc import Container, Iterator
from functools import cache

from tdcheck.load.guard import STEP_METHODS

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Import = ast.Import | ast.ImportFrom
Assignment = ast.Assign | ast.AnnAssign

# Calls made for their effect that still belong to setting up.
_SET_UP = re.compile(
    r"_*(append|insert|extend|update|fill|seed|remove|pop|sort|reverse|use)$"
    r"|_*(add|set|init|register|build|make|create|populate|config)|.*_(init|seed)$",
    re.IGNORECASE,
)
_OUTSIDE = frozenset({"Pool", "Process", "Thread", "ProcessPoolExecutor", "ThreadPoolExecutor"})
_WRITES = re.compile(r"(save|dump|write|to_csv|mkdir|makedirs|unlink|remove|rename|rmtree)")


def in_scope(node: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, but not into the bodies of definitions and lambdas."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, Definition | ast.Lambda):
            pending.extend(ast.iter_child_nodes(node))


def _nested_statements(tree: ast.Module) -> Iterator[ast.AST]:
    """Every statement and handler, without the cost of visiting expressions."""
    pending: list[ast.AST] = [tree]
    while pending:
        yield (node := pending.pop())
        for block in ("body", "orelse", "finalbody", "handlers", "cases"):
            pending += getattr(node, block, ())


def bound_names(statement: ast.stmt) -> list[str]:
    names = []
    local: set[ast.AST] = set()
    for node in in_scope(statement):
        if isinstance(node, Definition):
            names.append(node.name)
        elif isinstance(node, ast.alias):
            names.append(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.comprehension):
            local.update(ast.walk(node.target))
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node not in local:
            names.append(node.id)
    return names


def read_names(node: ast.AST) -> set[str]:
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}


def unbound_names(tree: ast.Module) -> set[str]:
    """The names that only a star import can supply."""
    bound = set()
    for node in ast.walk(tree):
        if isinstance(node, Definition | ast.alias):
            bound.add(getattr(node, "asname", None) or node.name.partition(".")[0])
        elif isinstance(node, ast.arg):
            bound.add(node.arg)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            bound.add(node.id)
    return read_names(tree) - bound


def _callee(call: ast.Call) -> str:
    return str(getattr(call.func, "id", None) or getattr(call.func, "attr", ""))


def training_functions(tree: ast.Module) -> set[str]:
    """The top-level functions that step an env, themselves or through each other."""
    callers: dict[str, list[str]] = {}
    pending = []
    for function in tree.body:
        if isinstance(function, ast.FunctionDef):
            for call in (n for part in function.body for n in in_scope(part)):
                if _steps(call):
                    pending.append(function.name)
                elif isinstance(call, ast.Call) and isinstance(call.func, ast.Name):
                    callers.setdefault(call.func.id, []).append(function.name)
    found: set[str] = set()
    while pending:
        found.add(name := pending.pop())
        pending += callers.pop(name, [])
    return found


def _steps(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "attr", "") in STEP_METHODS


def trains(statement: ast.AST, trainers: Container[str]) -> bool:
    return any(
        _steps(node) or (isinstance(node, ast.Call) and getattr(node.func, "id", "") in trainers)
        for node in in_scope(statement)
    )


def is_set_up(statement: ast.stmt) -> bool:
    """Whether a statement that does not train may build a constant, and reaches nothing outside."""
    nodes = list(in_scope(statement))
    callees = {_callee(node) for node in nodes if isinstance(node, ast.Call)}
    # A list's `remove` changes no file.
    if "os" not in read_names(statement):
        callees.discard("remove")
    if callees & _OUTSIDE or any(map(_WRITES.match, callees)):
        return False
    texts = [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    if callees and any(text.startswith(("http://", "https://", "ftp://")) for text in texts):
        return False
    if isinstance(statement, ast.Expr):
        call = statement.value
        return isinstance(call, ast.Call) and bool(_SET_UP.match(_callee(call)))
    if isinstance(statement, ast.For | ast.With | ast.Try | ast.Match):
        return not any(isinstance(node, ast.While) for node in nodes)
    return isinstance(statement, Assignment | ast.AugAssign)


def is_main_guard(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.If) or "__name__" not in read_names(statement.test):
        return False
    return bool(
        re.search(r"(==|(?<!not) in|is) \W*__main__|__main__' ==", ast.unparse(statement.test))
    )


@cache
def bound_afresh(statement: ast.stmt) -> list[str]:
    """The names that a statement sets without regard to their old values."""
    if isinstance(statement, Definition | Import):
        return bound_names(statement)
    if not isinstance(statement, Assignment) or statement.value is None:
        return []
    old = read_names(statement.value)
    return [name for name in bound_names(statement) if name not in old]


def optional_import_lines(tree: ast.Module) -> set[int]:
    """The lines of imports for whose failure the code has an alternative."""
    lines: set[int] = set()
    for node in _nested_statements(tree):
        if isinstance(node, ast.Try) and not any(
            isinstance(part, ast.Raise) or (isinstance(part, ast.Call) and _callee(part) == "exit")
            for handler in node.handlers
            for part in ast.walk(handler)
        ):
            supplied = {n for h in node.handlers for part in h.body for n in bound_names(part)}
            if supplied:
                lines.update(part.lineno for part in node.body if isinstance(part, Import))
    return lines


def narrow_bare_excepts(tree: ast.Module) -> None:
    """Keep `except:` from swallowing a missing import, or the signal that cuts training short."""
    for node in _nested_statements(tree):
        if isinstance(node, ast.ExceptHandler) and (
            node.type is None or getattr(node.type, "id", "") == "BaseException"
        ):
            node.type = ast.copy_location(ast.Name("Exception", ast.Load()), node)
