"""Edits to which entries an update reads, and to how it weights them."""

from __future__ import annotations

import ast
import re

from tdcheck.repair.edits.general import Changes
from tdcheck.repair.slicing import base, name_of
from tdcheck.repair.suspects import (
    EPSILON,
    Suspects,
    is_op,
    pairs,
    target_of,
    variables,
)


def advanced(code: Suspects) -> Changes:
    """Read the next state or action, where the present one is read."""
    index = code.index
    first = [variable for term in code.next_terms()[:1] for variable in variables(term)]
    reads = [
        variable
        for variable in (*first, *code.nodes(ast.Name, ast.Attribute, within=4))
        if isinstance(getattr(variable, "ctx", None), ast.Load)
        and isinstance(index.parent[variable], ast.Subscript | ast.Tuple | ast.Call)
        and getattr(index.parent[variable], "func", None) is not variable
        and (variable in first or not _is_in_entry(code, variable))
    ]
    # The likeliest place for the slip is where the best action is sought.
    reads.sort(
        key=lambda variable: "max" not in name_of(index.around(variable, ast.Call) or variable)
    )
    for variable in dict.fromkeys(reads):
        statement, text = index.statement(variable), ast.unparse(variable)
        alike = [
            v
            for v in dict.fromkeys(reads)
            if index.statement(v) is statement and ast.unparse(v) == text
        ]
        for successor in code.successors(variable):
            yield [index.put(variable, successor)]
            yield [index.put(each, successor) for each in alike]


def _is_in_entry(code: Suspects, node: ast.AST) -> bool:
    around = (
        each for each in code.index.ancestors(node) if isinstance(each, ast.Subscript | ast.Call)
    )
    return any(map(code.is_old, around))


def not_advanced(code: Suspects) -> Changes:
    """Write the present entry, where the next one is written."""
    for write in code.writes:
        entries = [n for n in code.nodes(ast.Subscript, within=2) if code.is_old(n)]
        earlier = {
            later: ast.unparse(v)
            for s in code.scope(write)
            for v, _ in pairs(s)
            if name_of(v)
            for later in code.successors(v)
        }
        for key in dict.fromkeys(map(ast.unparse, variables(target_of(write)))):
            uses = [v for entry in entries for v in variables(entry) if ast.unparse(v) == key]
            if key in earlier:
                yield [code.index.put(use, earlier[key]) for use in dict.fromkeys(uses)]


def _other_entries(code: Suspects, write: ast.Assign | ast.AugAssign) -> list[ast.expr]:
    """Whole reads of the table, near a write, but for those of the entry written."""
    table, parent = ast.unparse(base(target_of(write))), code.index.parent
    return [
        node
        for node in code.nodes(ast.expr, within=3)
        if ast.unparse(base(node)) == table and isinstance(getattr(node, "ctx", None), ast.Load)
        if base(parent[node]) is not base(node) and not code.is_old(node)
    ]


def old_entry_read(code: Suspects) -> Changes:
    """The entry that is written, where another stands for the old value."""
    for write in code.writes:
        for read in reversed(_other_entries(code, write)):
            if not isinstance(code.index.parent[read], ast.Call | ast.Attribute):
                yield [code.index.put(read, code.index.text(target_of(write)))]


def next_row_read(code: Suspects) -> Changes:
    """The row of the entry written, with each part of its state advanced."""
    for write in code.writes[:1]:
        entry = target_of(write)
        row, keys = ast.unparse(getattr(entry, "value", entry)), getattr(entry, "slice", None)
        if isinstance(keys, ast.Tuple):
            row += f"[{', '.join(map(ast.unparse, keys.elts[:-1]))}]"
        later = {ast.unparse(v): s for v in variables(entry) for s in code.successors(v)[:1]}
        reads = [*_other_entries(code, write)]
        for read in reads:
            key, mended = ast.unparse(read), _renamed(ast.unparse(read), later)
            # Only an entry that has some part advanced already is meant for the next.
            if mended != key and {*map(ast.unparse, variables(read))} & {*later.values()}:
                yield [code.index.put(read, mended)]
        yield from ([code.index.put(read, _renamed(row, later))] for read in reads)


def _renamed(text: str, names: dict[str, str]) -> str:
    return re.sub(r"[\w.]+", lambda word: names.get(word[0], word[0]), text)


def state_advanced(code: Suspects) -> Changes:
    for write in code.writes[:1]:
        loop = code.index.around(write, ast.While, ast.For)
        for key in variables(target_of(write)) if loop else ():
            is_advanced = any(loop in [*code.index.ancestors(s)] for s in code.flow.setters(key))
            for successor in () if is_advanced else code.successors(key):
                yield [code.index.after(loop.body[-1], f"{ast.unparse(key)} = {successor}")]  # type: ignore[union-attr]


def whole_row(code: Suspects, *, in_max: bool = False) -> Changes:
    """The best of the next row, where one entry of it is read."""
    index = code.index
    for node in code.nodes(ast.Subscript, within=3):
        parent = index.parent[node]
        if (
            code.is_old(node)
            or isinstance(parent, ast.Subscript)
            or in_max != ("max" in name_of(parent))
        ):
            continue
        if row := _row(code, node):
            yield [index.put(node, row if in_max else f"max({row})")]


def whole_row_of_max(code: Suspects) -> Changes:
    return whole_row(code, in_max=True)


def row_for_its_entries(code: Suspects) -> Changes:
    """A maximum that lists the entries of a row may leave some out."""
    index = code.index
    for call in (call for call in code.calls("max") if len(call.args) > 1):
        rows = {_row(code, each) for each in call.args}
        if len(rows) == 1 and (row := rows.pop()):
            yield [index.put(call, f"max({row})")]


def _row(code: Suspects, entry: ast.expr) -> str:
    index = code.index
    if isinstance(entry, ast.Subscript) and isinstance(entry.slice, ast.Tuple):
        return f"{index.text(entry.value)}[{', '.join(map(index.text, entry.slice.elts[:-1]))}]"
    is_nested = isinstance(entry, ast.Subscript) and isinstance(entry.value, ast.Subscript)
    return index.text(entry.value) if is_nested else ""  # type: ignore[attr-defined]


def played_entry(code: Suspects) -> Changes:
    """The entry of the next action, where the best of the next row is read."""
    index = code.index
    actions = [
        each
        for w in code.writes[:1]
        for v in variables(target_of(w))
        for each in code.successors(v)
    ]
    for call in code.calls("max", "amax", "mean"):
        row = call.args[0] if call.args else getattr(call.func, "value", call)
        if isinstance(row, ast.Subscript):
            text = index.text(row).replace(", :]", "]")
            yield from ([index.put(call, f"{text}[{action}]")] for action in actions)


def both_tables(code: Suspects) -> Changes:
    index = code.index
    tables = [
        ast.unparse(base(target_of(w)))
        for w in code.nodes(ast.AugAssign)
        if isinstance(w.target, ast.Subscript)
    ]
    for call in code.calls("argmax"):
        for row in (each for each in call.args if isinstance(each, ast.Subscript)):
            text, own = index.text(row), ast.unparse(base(row))
            for other in dict.fromkeys(table for table in tables if table != own):
                yield [index.put(row, f"{text} + {text.replace(own, other, 1)}")]


def another_alias(code: Suspects) -> Changes:
    """For a pair whose tables go by a second name, or by the indexes i and 1 − i."""
    index = code.index
    reads = [
        n
        for n in code.nodes(ast.Subscript, within=2)
        if not _is_in_entry(code, n) and not code.is_old(n)
    ]
    names = dict.fromkeys(ast.unparse(base(n)) for n in code.nodes(ast.Subscript, within=2))
    for read in sorted(reads, key=lambda n: not index.around(n, ast.Call)):
        first = read.slice.elts[0] if isinstance(read.slice, ast.Tuple) else read.slice
        if read.value is base(read):
            others = (name for name in names if name != ast.unparse(read.value))
            yield from ([index.put(read.value, name)] for name in others)
            if isinstance(first, ast.BinOp):
                yield [index.put(first, index.text(first.right))]
            elif len(names) == 1:
                yield [index.put(first, f"1 - {index.text(first)}")]


def other_table(code: Suspects) -> Changes:
    """Double Q picks the action in the table that it updates, and values it in the other."""
    index, pair = code.index, code.tables
    if len(pair) < 2:
        return
    other = dict(zip(pair, pair[::-1], strict=True))
    picking, valuing, maxima = [], [], []
    for write in code.writes:
        own, block = ast.unparse(base(target_of(write))), index.block(write)
        for node in (v for statement in block for v in variables(statement)):
            if ast.unparse(node) not in other or own not in other or _is_in_entry(code, node):
                continue
            call = index.around(node, ast.Call)
            if call and name_of(call) == "max":
                row = index.text(call.args[0] if call.args else call.func.value)  # type: ignore[attr-defined]
                mine, theirs = (row.replace(ast.unparse(node), t, 1) for t in (own, other[own]))
                maxima.append(index.put(call, f"{theirs}[{_argmax(code, call, mine)}]"))
            elif call and "max" in name_of(call):
                picking.append(index.put(node, own))
            else:
                valuing.append(index.put(node, other[own]))
    yield from filter(None, (maxima, picking + valuing))


def _argmax(code: Suspects, node: ast.AST, row: str) -> str:
    has_numpy = any(
        "import numpy as np" in piece.text
        for piece in code.index.pieces
        if piece.path == code.index.piece[node].path
    )
    return f"np.argmax({row})" if has_numpy else f"list({row}).index(max({row}))"


def expectation(code: Suspects) -> Changes:
    """The weights of an ε-greedy policy."""
    index = code.index
    for call in code.calls("mean", "average", "sum"):
        row = index.text(call.args[0] if call.args else getattr(call.func, "value", call))
        mean: ast.AST = call
        text = index.text(call)
        if name_of(call) == "sum":  # it is divided, perhaps after γ has multiplied it
            quotient = (n for n in index.ancestors(call) if is_op(n, ast.Div))
            if not isinstance(mean := next(quotient, call), ast.BinOp):
                continue
            text = f"{text} / {index.factor(mean.right)}"
        (start, stop), (at, end) = index.span(getattr(mean, "left", call)), index.span(call)
        before, after = index.piece[call].text[start:at], index.piece[call].text[end:stop]
        for epsilon in code.named(call, EPSILON)[:2]:
            expected = f"((1 - {epsilon}) * max({row}) + {epsilon} * {text})"
            yield [index.put(mean, before + expected + after)]
    for node in code.nodes(ast.Compare, within=4):
        if isinstance(node.ops[0], ast.Eq) and "max" in index.text(node):
            tied = index.text(node)
            yield [index.put(node, f"({tied}) / ({tied}).sum()")]


def epsilon_divided(code: Suspects) -> Changes:
    index = code.index
    uses = [n for n in code.nodes(ast.Name, ast.Attribute, within=5) if EPSILON.search(name_of(n))]
    uses = [n for n in uses if isinstance(n.ctx, ast.Load) and not index.around(n, ast.Compare)]
    for node in uses:
        parent = index.parent[node]
        sizes = [
            v
            for v in code.visible(node)
            if v.lower().replace("_", "").endswith(("na", "actions", "actionsize"))
        ]
        rows = [index.text(call.args[0]) for call in code.calls("max", "argmax") if call.args]
        for size in [*sizes[:1], *(f"len({row})" for row in rows[:1])]:
            share = f"{index.text(node)} / {size}"
            if isinstance(parent, ast.BinOp) and is_op(parent, ast.Sub) and parent.right is node:
                yield [index.put(node, f"{index.text(node)} + {share}")]
            elif not is_op(parent, ast.Div):
                yield [index.put(node, share)]
