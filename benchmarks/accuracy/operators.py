"""The mutation operators: what one expression or statement may be changed into."""

import ast
import copy
from collections.abc import Callable, Iterator

ARITHMETIC = {
    ast.Add: (ast.Sub, ast.Mult),
    ast.Sub: (ast.Add,),
    ast.Mult: (ast.Add, ast.Div),
    ast.Div: (ast.Mult, ast.FloorDiv),
    ast.Pow: (ast.Mult,),
    ast.Mod: (ast.FloorDiv,),
    ast.MatMult: (ast.Mult,),
    ast.BitOr: (ast.BitAnd,),
}
COMPARISONS = {
    ast.Lt: (ast.LtE, ast.Gt),
    ast.LtE: (ast.Lt, ast.GtE),
    ast.Gt: (ast.GtE, ast.Lt),
    ast.GtE: (ast.Gt, ast.LtE),
    ast.Eq: (ast.NotEq, ast.GtE),
    ast.NotEq: (ast.Eq,),
    ast.In: (ast.NotIn,),
    ast.NotIn: (ast.In,),
    ast.Is: (ast.IsNot,),
    ast.IsNot: (ast.Is,),
}
FUNCTIONS = {
    "max": ("min",),
    "min": ("max",),
    "maximum": ("minimum",),
    "argmax": ("argmin",),
    "all": ("any",),
    "any": ("all",),
    "sum": ("max",),
    "reversed": ("list",),
    "abs": ("float",),
}
METHODS = FUNCTIONS | {
    "max": ("min", "argmax", "mean"),
    "argmax": ("argmin", "max"),
    "sum": ("mean", "max"),
    "mean": ("sum", "max"),
    "prod": ("sum",),
    "abs": ("array",),
    "zeros": ("ones",),
    "popleft": ("pop",),
}
LOGGERS = ("print", "sys.stdout.", "logging.", "logger.", "plt.")


def altered(node: ast.AST, **fields: object) -> ast.AST:
    node = copy.copy(node)
    vars(node).update(fields)
    return node


def is_inert(statement: ast.stmt) -> bool:
    """Imports, docstrings and pure logging."""
    match statement:
        case ast.Import() | ast.ImportFrom() | ast.Pass() | ast.Expr(value=ast.Constant()):
            return True
        case ast.Expr(value=ast.Call(func=function)):
            return ast.unparse(function).startswith(LOGGERS)
        case ast.If(body=body, orelse=[]):
            return all(map(is_inert, body))
    return False


def neighbours(index: ast.expr) -> Iterator[ast.expr]:
    for operator in (ast.Add(), ast.Sub()):
        yield ast.BinOp(index, operator, ast.Constant(1))


def index_changes(index: ast.expr) -> Iterator[ast.expr]:
    match index:
        case ast.Tuple(elts=parts):
            yield altered(index, elts=[*parts[:-2], parts[-1], parts[-2]])
            for i, part in enumerate(parts):
                for other in index_changes(part):
                    yield altered(index, elts=[*parts[:i], other, *parts[i + 1 :]])
        case ast.Slice():
            for field in ("lower", "upper"):
                if bound := getattr(index, field):
                    yield from (altered(index, **{field: other}) for other in neighbours(bound))
        case ast.Constant():
            pass  # the constant operator covers it
        case _:
            yield from neighbours(index)
            yield ast.Constant(0)


def expression_changes(
    node: ast.AST, alternatives: Callable[[str], list[str]]
) -> Iterator[tuple[str, ast.AST]]:
    """(operator, replacement) pairs for one node, given the names that may stand for a name."""
    match node:
        case ast.BinOp(op=op) | ast.AugAssign(op=op):
            for other in ARITHMETIC.get(type(op), ()):
                yield "arithmetic", altered(node, op=other())
            if isinstance(node, ast.BinOp):
                yield "operand", node.left
                yield "operand", node.right
            else:
                yield "arithmetic", ast.copy_location(ast.Assign([node.target], node.value), node)
        case ast.Compare(ops=[op]):
            for other in COMPARISONS[type(op)]:
                yield "comparison", altered(node, ops=[other()])
        case ast.BoolOp(op=op, values=values):
            yield "boolean", altered(node, op=ast.Or() if isinstance(op, ast.And) else ast.And())
            yield from (("boolean", value) for value in values)
        case ast.UnaryOp(op=op, operand=operand):
            yield "negation" if isinstance(op, ast.Not) else "arithmetic", operand
        case ast.If(test=test) | ast.IfExp(test=test) | ast.While(test=test):
            if not isinstance(test, ast.Constant | ast.UnaryOp):
                yield "negation", altered(node, test=ast.UnaryOp(ast.Not(), test))
        case ast.Constant(value=bool(value)):
            yield "constant", ast.Constant(not value)
        case ast.Constant(value=int(value) | float(value)):
            others = (value / 2,) if 0 < value < 1 else (value - 1,)
            for other in (value + 1, *others):
                yield "constant", ast.parse(repr(other), mode="eval").body
        case ast.Subscript(slice=index):
            yield from (("index", altered(node, slice=other)) for other in index_changes(index))
        case ast.Call(func=ast.Name(id="range"), args=[*rest, last]):
            yield from (("index", altered(node, args=[*rest, other])) for other in neighbours(last))
        case ast.Call(func=ast.Name(id=name)):
            for other in FUNCTIONS.get(name, ()):
                yield "function", altered(node, func=ast.Name(other))
        case ast.Call(func=ast.Attribute(attr=name) as method):
            for other in METHODS.get(name, ()):
                yield "function", altered(node, func=altered(method, attr=other))
        case ast.Name(ctx=ast.Load()) | ast.Attribute(ctx=ast.Load()):
            yield from (("name", ast.Name(other)) for other in alternatives(ast.unparse(node)))


def statement_changes(
    block: list[ast.stmt], index: int
) -> Iterator[tuple[str, list[ast.stmt], list[ast.stmt]]]:
    """(operator, old statements, new statements) for the run that starts at `block[index]`."""
    statement = block[index]
    # A learner that drops its `return` has the same table; only our view of it changes.
    if not isinstance(statement, ast.Return | ast.For | ast.While):
        yield "drop", [statement], [ast.Pass()]
    if isinstance(statement, ast.Break):
        yield "drop", [statement], [ast.Continue()]
    for following in block[index + 1 : index + 2]:
        if not is_inert(following) and depend(statement, following):
            yield "swap", [statement, following], [following, statement]


def mentioned(node: ast.AST) -> set[str]:
    parts = (part for part in ast.walk(node) if isinstance(part, ast.Name | ast.Attribute))
    return set(map(ast.unparse, parts)) - {"_", "self"}


def depend(first: ast.stmt, second: ast.stmt) -> bool:
    """Whether order can matter: one leaves the block, or may write what the other mentions."""

    def written(statement: ast.stmt) -> set[str]:
        return {
            name
            for node in ast.walk(statement)
            if isinstance(getattr(node, "ctx", None), ast.Store)
            or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Call))
            for name in mentioned(node)
        }

    if isinstance(second, ast.Return | ast.FunctionDef):
        return False
    nodes = [*ast.walk(first), *ast.walk(second)]
    leaves = any(isinstance(node, ast.Break | ast.Continue | ast.Return) for node in nodes)
    return leaves or bool(written(first) & mentioned(second) or written(second) & mentioned(first))
