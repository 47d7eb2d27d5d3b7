"""Edits that suit many faults: another operator, function, name or number."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator

from tdcheck.repair.index import Splice
from tdcheck.repair.slicing import name_of
from tdcheck.repair.suspects import ENDING, Suspects, is_op, mentions, pairs

# Each is one way to change the code. Its first splice is where the fault is.
Changes = Iterator[list[Splice]]
Editor = Callable[[Suspects], Changes]

_OTHER_OPERATORS = {ast.Add: "-*", ast.Sub: "+*", ast.Mult: "+", ast.Div: "*", ast.FloorDiv: "/"}
_FLIPPED = {ast.Lt: ">", ast.LtE: ">", ast.Gt: "<", ast.GtE: "<"}
_WIDENED = {ast.Lt: "<=", ast.LtE: "<", ast.Gt: ">=", ast.GtE: ">"}


def calling(**others: str) -> Editor:
    """Call one function in place of another."""

    def editor(code: Suspects) -> Changes:
        for node in code.nodes(ast.Name, ast.Attribute):
            parent = code.index.parent[node]
            if name_of(node) in others and getattr(parent, "func", None) is node:
                text = code.index.text(node).removesuffix(name_of(node))
                yield [code.index.put(node, text + others[name_of(node)])]

    return editor


def operators(code: Suspects) -> Changes:
    for node in code.nodes(ast.BinOp, ast.AugAssign, within=3):
        symbols = _OTHER_OPERATORS.get(type(node.op), "")
        if isinstance(node, ast.AugAssign):
            yield from (
                [code.index.put_operator(node.target, node.value, f"{s}=")] for s in symbols[:1]
            )
        elif not code.index.around(node, ast.Subscript):
            yield from ([code.index.put_operator(node.left, node.right, s)] for s in symbols)


def accumulating(code: Suspects) -> Changes:
    """`+=` for `=` in a loop, and the other way round."""
    for node in code.nodes(ast.Assign, ast.AugAssign, within=4):
        if isinstance(node, ast.AugAssign):
            yield [code.index.put_operator(node.target, node.value, "=")]
        elif code.index.around(node, ast.For, ast.While) and not isinstance(
            node.targets[0], ast.Tuple
        ):
            yield [code.index.put_operator(node.targets[0], node.value, "+=")]


def comparing(code: Suspects, wanted: Callable[[ast.Compare], bool], *, flip: bool) -> Changes:
    for node in filter(wanted, code.nodes(ast.Compare)):
        if symbol := (_FLIPPED if flip else _WIDENED).get(type(node.ops[0])):
            yield [code.index.put_operator(node.left, node.comparators[0], symbol)]


def flipped(code: Suspects) -> Changes:
    return comparing(code, lambda node: True, flip=True)


def inverted_equality(code: Suspects) -> Changes:
    for node in code.nodes(ast.Compare, within=5):
        if symbol := {ast.Eq: "!=", ast.NotEq: "=="}.get(type(node.ops[0])):
            yield [code.index.put_operator(node.left, node.comparators[0], symbol)]


def widened(code: Suspects) -> Changes:
    return comparing(code, lambda node: True, flip=False)


def by_one(code: Suspects, node: ast.expr) -> Changes:
    """One more or one less, by dropping a 1 if there is one to drop."""
    index = code.index
    if isinstance(node, ast.Constant) and type(node.value) is int:
        yield from ([index.put(node, str(node.value + change))] for change in (-1, 1))
    elif isinstance(node, ast.BinOp) and is_op(node, ast.Add, ast.Sub) and _is_one(node.right):
        yield [index.put(node, index.text(node.left))]
    elif not isinstance(node, ast.Constant | ast.Tuple | ast.Slice):
        form = "({} {} 1)" if isinstance(index.parent[node], ast.BinOp) else "{} {} 1"
        yield from ([index.put(node, form.format(index.text(node), sign))] for sign in "+-")


def _is_one(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and node.value == 1


def exponents(code: Suspects) -> Changes:
    for node in code.nodes(ast.BinOp, ast.Call, within=4):
        if isinstance(node, ast.BinOp) and is_op(node, ast.Pow):
            yield from by_one(code, node.right)
        elif isinstance(node, ast.Call) and name_of(node) in ("pow", "power") and node.args[1:]:
            yield from by_one(code, node.args[1])


def bounds(code: Suspects) -> Changes:
    for node in code.nodes(ast.Call, ast.Slice):
        if isinstance(node, ast.Slice):
            ends = [end for end in (node.upper, node.lower) if end]
        else:
            ends = node.args[:2][::-1] if name_of(node) == "range" else []
        for end in ends:
            yield from by_one(code, end)


def indexes(code: Suspects) -> Changes:
    """Of the kind that count steps: in lists, and in rings."""
    for node in code.nodes(ast.Subscript, ast.BinOp, within=3):
        if isinstance(node, ast.BinOp) and is_op(node, ast.Mod):
            yield from by_one(code, node.left)
        elif isinstance(node, ast.Subscript) and not is_op(node.slice, ast.Mod):
            is_list = any(
                isinstance(each, ast.Expr) or any(isinstance(v, ast.List) for _, v in pairs(each))
                for each in code.flow.setters(node.value)
            )
            yield from by_one(code, node.slice) if is_list else ()


def stray_ones(code: Suspects) -> Changes:
    for node in code.nodes(ast.BinOp, within=4):
        if is_op(node, ast.Add, ast.Sub) and _is_one(node.right):
            yield from by_one(code, node)


def none_for_false(code: Suspects) -> Changes:
    """0 is a value: only None is missing."""
    index = code.index
    for either in code.nodes(ast.BoolOp):
        value, *defaults = map(index.text, either.values)
        if isinstance(either.op, ast.Or) and len(defaults) == 1 and not mentions(either, ENDING):
            if isinstance(either.values[0], ast.Name | ast.Attribute):
                yield [index.put(either, f"({defaults[0]} if {value} is None else {value})")]
            else:
                yield [index.put(either, value)]
    for test in (node.test for node in code.nodes(ast.If, ast.IfExp)):
        if isinstance(test, ast.Name | ast.Attribute):
            yield [index.put(test, f"{index.text(test)} is not None")]
        elif isinstance(test, ast.UnaryOp) and name_of(test.operand):
            yield [index.put(test, f"{index.text(test.operand)} is None")]


def unconditional(code: Suspects, wanted: Callable[[ast.expr], bool]) -> Changes:
    """Drop a test that stands in the way."""
    for node in code.nodes(ast.If):
        if wanted(node.test) and not node.orelse:
            skips = isinstance(node.body[-1], ast.Continue | ast.Return)
            yield [code.index.instead(node, "" if skips else code.index.unindented(*node.body))]


def each_once(code: Suspects) -> Changes:
    """The loop around a write goes over a list that repeats some entries."""
    for loop in (code.index.around(write, ast.For) for write in code.writes[:1]):
        if loop and isinstance(loop.iter, ast.Name | ast.Attribute):
            yield [code.index.put(loop.iter, f"dict.fromkeys({code.index.text(loop.iter)})")]


def from_minus_infinity(code: Suspects) -> Changes:
    """A search for a maximum must not start at a number that values can fall below."""
    index = code.index
    compared = {name_of(each) for node in code.nodes(ast.Compare) for each in node.comparators}
    compared |= {name_of(node.left) for node in code.nodes(ast.Compare)}
    compared |= {name_of(each) for call in code.calls("max") for each in call.args}
    for statement in code.statements:
        for target, value in pairs(statement):
            is_number = isinstance(getattr(value, "operand", value), ast.Constant)
            if is_number and name_of(target) in compared:
                yield [index.put(value, 'float("-inf")')]
    for call in code.calls("max", "maximum"):
        kept = [each for each in call.args if not isinstance(each, ast.Constant)]
        if len(call.args) == 2 and len(kept) == 1:
            is_row = isinstance(kept[0], ast.Starred)
            text = index.text(kept[0]).removeprefix("*")
            yield [index.put(call, f"max({text})" if is_row else text)]


def passed_on(code: Suspects) -> Changes:
    """Give a helper the variable that it has a default for."""
    changes = []
    for call in code.nodes(ast.Call):
        for called in code.flow.definitions(call)[:1]:
            bodies = called.body if isinstance(called, ast.ClassDef) else [called]
            for function in (each for each in bodies if isinstance(each, ast.FunctionDef)):
                if function is called or function.name == "__init__":
                    changes += _missing_arguments(code, call, function)
    yield from ([change] for change in changes)
    for text in dict.fromkeys(change.text for change in changes):
        if len(alike := [change for change in changes if change.text == text]) > 1:
            yield alike


def _missing_arguments(code: Suspects, call: ast.Call, function: ast.FunctionDef) -> list[Splice]:
    names = [each.arg for each in function.args.args if each.arg != "self"]
    given = {*names[: len(call.args)], *(keyword.arg for keyword in call.keywords)}
    visible = {text.rpartition(".")[2]: text for text in reversed(code.visible(call))}
    return [
        argument_added(code, call, f"{name}={visible[name]}")
        for name in names
        if name not in given and name in visible
    ]


def argument_added(code: Suspects, call: ast.Call, text: str) -> Splice:
    spans = [code.index.span(each) for each in (*call.args, *call.keywords)]
    piece, closing = code.index.piece[call], code.index.span(call)[1] - 1
    inside = piece.text[:closing].rstrip()
    separator = "" if not spans else " " if inside.endswith(",") else ", "
    return Splice(piece, len(inside), len(inside), separator + text)
