"""Rewrites a module so that its arithmetic, subscripts, calls and loops go through the recorder."""

from __future__ import annotations

import ast
import copy
import linecache
from typing import Any

from tdcheck.model.own_run import Place
from tdcheck.observe.leads import only_fills

HOOKS = "_tdcheck_"  # the builtin that holds the recorder
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.MatMult)
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
# These look at their caller's frame, or are too common and tell nothing.
_DIRECT = frozenset(
    {"super", "locals", "globals", "vars", "eval", "exec", "dir", "input"}
    | {"range", "len", "isinstance", "print", "str", "enumerate", "zip", "namedtuple"}
)


def hook(name: str) -> ast.expr:
    return ast.Attribute(ast.Name(HOOKS, ast.Load()), name, ast.Load())


def _call(name: str, *arguments: ast.expr | int | str) -> ast.Call:
    given = [each if isinstance(each, ast.expr) else ast.Constant(each) for each in arguments]
    return ast.Call(hook(name), given, [])


def _key(index: ast.expr) -> ast.expr:
    """A slice is an expression only between brackets."""
    parts = index.elts if isinstance(index, ast.Tuple) else [index]
    if any(isinstance(part, ast.Slice) for part in parts):
        return ast.Subscript(hook("keys"), index, ast.Load())
    return index


def _is_literal(node: ast.expr) -> bool:
    return isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant)


def _reread(target: ast.expr) -> ast.expr | None:
    """The value of a variable or attribute, if reading it a second time does nothing else."""
    if isinstance(target, ast.Name):
        return ast.Name(target.id, ast.Load())
    if isinstance(target, ast.Attribute) and (owner := _reread(target.value)):
        return ast.Attribute(owner, target.attr, ast.Load())
    return None


def _has_exit(loop: ast.For | ast.While) -> bool:
    """Whether anything but a count of its turns can end it."""
    if any(isinstance(part, ast.Break | ast.Return) for part in ast.walk(loop)):
        return True
    match loop:
        case ast.While(ast.Compare(ast.Name(counter), [ast.Lt() | ast.LtE()])):
            stores = (n for n in ast.walk(loop) if isinstance(n, ast.Name) and n.id == counter)
            counts = [each for each in loop.body if ast.unparse(each) == f"{counter} += 1"]
            return not len(counts) == sum(isinstance(n.ctx, ast.Store) for n in stores) == 1
    return isinstance(loop, ast.While)


class Rewriter(ast.NodeTransformer):
    """Each rewritten spot is numbered by its index in `places`."""

    def __init__(self, file: str, places: list[Place], *, floors: bool) -> None:
        self._file, self._places = file, places
        self._floors = floors  # as Python 2 divides integers
        self._scope: list[str] = []
        self._used_whole: list[ast.expr] = []  # named or compared, by the latest code to do so

    def rewrite(self, statement: ast.stmt) -> ast.stmt:
        rewritten: ast.stmt = ast.fix_missing_locations(self.visit(statement))
        return rewritten

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.pattern | ast.arg):
            return node
        return ast.copy_location(super().visit(node), node)

    def _site(self, node: ast.expr | ast.stmt) -> int:
        source = linecache.getline(self._file, node.lineno).strip()
        self._places.append(Place(self._file, node.lineno, source, ".".join(self._scope)))
        return len(self._places) - 1

    def _operator(self, op: ast.operator) -> str:
        return "Div2" if self._floors and isinstance(op, ast.Div) else type(op).__name__

    def _definition(self, node: ast.FunctionDef | ast.ClassDef) -> ast.stmt:
        self._scope.append(node.name)
        node.body = [self.visit(statement) for statement in node.body]
        self._scope.pop()
        return node

    visit_FunctionDef = visit_ClassDef = _definition

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.op, _ARITHMETIC):
            return node
        return _call("operate", self._operator(node.op), node.left, node.right, self._site(node))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.op, ast.USub) and not isinstance(node.operand, ast.Constant):
            return _call("negate", node.operand, self._site(node))
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self._used_whole = [node.left, *node.comparators]
        self.generic_visit(node)
        if len(node.ops) > 1 or not isinstance(node.ops[0], _ORDERINGS):
            return node
        return _call("compare", type(node.ops[0]).__name__, node.left, node.comparators[0])

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        site = self._site(node) if isinstance(node.ctx, ast.Store) else None
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            return _call("get", node.value, _key(node.slice))
        if site is not None:
            node.value = _call("slot", node.value, site)
        return node

    def visit_List(self, node: ast.List) -> ast.expr:
        self.generic_visit(node)
        is_start = node in self._used_whole and len(node.elts) == 1
        return _call("started", node, self._site(node)) if is_start else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        # As in `uniform(-1, 0)`, which may be called a million times to fill a table.
        is_fixed = len(node.args) > 1 and all(_is_literal(each) for each in node.args)
        is_fixed &= node not in self._used_whole  # as a coin's draw is
        match node:  # a running maximum is followed further than one through lists
            case ast.Call(ast.Name("max" | "min"), [ast.List([_, _] as pair)], []):
                node.args = node.args if ast.Starred in map(type, pair) else pair
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id in ("enumerate", "zip"):
            node.args = [a if isinstance(a, ast.Starred) else _call("items", a) for a in node.args]
        if not (is_fixed or (isinstance(node.func, ast.Name) and node.func.id in _DIRECT)):
            node.args = [ast.Constant(self._site(node)), node.func, *node.args]
            node.func = hook("call")
        return node

    def visit_Starred(self, node: ast.Starred) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            node.value = _call("items", node.value)
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.comprehension:
        self.generic_visit(node)
        node.iter = _call("items", node.iter)
        return node

    def _comprehension(self, node: ast.ListComp | ast.DictComp) -> ast.expr:
        self.generic_visit(node)
        return _call("built", node, self._site(node))

    visit_ListComp = visit_DictComp = _comprehension

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        target, name, value = node.target, f"i{self._operator(node.op)}", self.visit(node.value)
        if isinstance(node.op, _ARITHMETIC):
            if isinstance(target, ast.Subscript):
                site = self._site(target)
                held = _call("fetch", self.visit(target.value), _key(self.visit(target.slice)))
                return ast.Expr(_call("update", name, held, value, site))
            if old := _reread(target):
                return ast.Assign([target], _call("operate", name, old, value, self._site(node)))
        node.value = value
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        node.value = node.value and self.visit(node.value)
        return node

    def visit_For(self, node: ast.For) -> ast.stmt:
        has_exit = _has_exit(node)
        unwatched = copy.deepcopy(node.body) if only_fills(node) and not self._floors else []
        self.generic_visit(node)
        if unwatched:
            node.body = [ast.If(_call("has_seen_filling"), unwatched, node.body)]
        node.iter = _call("loop", self._site(node), has_exit, node.iter)
        return node

    def visit_While(self, node: ast.While) -> ast.stmt:
        has_exit = _has_exit(node)
        self.generic_visit(node)
        if node.orelse:
            return node
        leave = ast.If(
            ast.UnaryOp(ast.Not(), node.test), [ast.Expr(_call("leave")), ast.Break()], []
        )
        turn = ast.Name("_tdcheck_turn", ast.Store())
        return ast.For(turn, _call("loop", self._site(node), has_exit), [leave, *node.body], [])

    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        if not isinstance(node.value, ast.Call):
            self.generic_visit(node)
            return node
        return self._optional(node, ast.Expr(_call("go_without")))

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        if any(isinstance(part, ast.Subscript) for t in node.targets for part in ast.walk(t)):
            self.generic_visit(node)
            return node
        self._used_whole = [*node.value.elts] if isinstance(node.value, ast.Tuple) else [node.value]
        return self._optional(node, ast.Assign(node.targets, _call("go_without")))

    def _optional(self, node: ast.stmt, instead: ast.stmt) -> ast.stmt:
        """A statement that needs something absent is passed over: most only draw or log."""
        self.generic_visit(node)
        return ast.Try([node], [ast.ExceptHandler(hook("Absent"), None, [instead])], [], [])
