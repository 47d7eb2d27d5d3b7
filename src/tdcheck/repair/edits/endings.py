"""Edits to how episodes end."""

from __future__ import annotations

import ast
import re

from tdcheck.repair.edits.general import Changes, argument_added, unconditional
from tdcheck.repair.index import Splice
from tdcheck.repair.slicing import name_of, own_nodes
from tdcheck.repair.suspects import (
    ENDING,
    GAMMA,
    REWARD,
    Suspects,
    factors,
    is_op,
    mentions,
    negated,
    pairs,
    target_of,
    terms,
)


def _masked(code: Suspects, term: ast.expr, ending: str) -> Splice:
    return code.index.put(term, f"{code.index.factor(term)} * ({negated(ending)})")


def _next_values(code: Suspects) -> list[ast.expr]:
    """Within γ·(R + next) there is more than the next value, so go inside it."""
    return [term for term in code.next_terms() if not mentions(term, REWARD)][:3]


def masked(code: Suspects) -> Changes:
    """Drop the next value at the end, with a flag that is at hand, discarded, or the caller's."""
    for term in _next_values(code):
        yield from ([_masked(code, term, ending)] for ending in code.endings(term))
        for flag in _discarded_flags(code, term):
            yield [_masked(code, term, "terminated"), code.index.put(flag, "terminated")]
        yield from _with_callers_flag(code, term)


def _discarded_flags(code: Suspects, node: ast.AST) -> list[ast.expr]:
    """In the answer of `step` it comes third, and in an outcome of `P` last."""
    flags = []
    for each in (n for statement in code.scope(node) for n in own_nodes(statement)):
        if (
            isinstance(each, ast.For | ast.comprehension)
            and len(getattr(each.target, "elts", ())) == 4
        ):
            flags.append(each.target.elts[3])  # type: ignore[attr-defined]
        for target, value in pairs(each):
            if isinstance(target, ast.Tuple) and len(target.elts) >= 4:
                flags.append(target.elts[2 if name_of(value) == "step" else 3])
    return [flag for flag in flags if name_of(flag) == "_"]


def _with_callers_flag(code: Suspects, term: ast.expr) -> Changes:
    index, function = code.index, code.index.function(term)
    if function is None or not function.args.args or code.named(term, ENDING):
        return
    calls = [call for call in code.flow.callers(function) if code.endings(call)]
    last = (function.args.defaults or function.args.args)[-1]
    parameter = index.put(last, f"{index.text(last)}, terminated=False")
    for choice in range(2) if calls else ():
        flags = [(call, code.endings(call)[: choice + 1][-1]) for call in calls]
        passing = [argument_added(code, call, f"terminated={flag}") for call, flag in flags]
        yield [_masked(code, term, "terminated"), parameter, *passing]


def zero_start(code: Suspects) -> Changes:
    """Terminal states that start at 0 stay there."""
    index = code.index
    for call in code.calls("rand", "randn", "random", "uniform", "normal", "ones", "full"):
        sizes = [index.text(k.value) for k in call.keywords if k.arg == "size"]
        arguments = list(map(index.text, call.args))
        shapes = {"uniform": arguments[2:], "normal": arguments[2:], "full": arguments[:1]}
        shape = sizes or shapes.get(name_of(call), arguments)
        module = index.text(call).partition(".")[0]
        if shape and module in ("np", "numpy") and isinstance(index.statement(call), ast.Assign):
            text = shape[0] if len(shape) == 1 else f"({', '.join(shape)})"
            yield [index.put(call, f"{module}.zeros({text})")]


def terminated_only(code: Suspects) -> Changes:
    """A time limit ends the loop, but must not drop the next value."""
    index = code.index
    for node in code.nodes(ast.BoolOp, ast.Name, ast.BinOp, within=4):
        if isinstance(node, ast.BoolOp):
            yield from ([index.put(node, index.text(value))] for value in node.values[:1])
        elif isinstance(node, ast.BinOp):
            yield from [[index.put(node, index.text(node.left))]] * is_op(node, ast.BitOr)
        elif isinstance(node.ctx, ast.Load) and not isinstance(index.statement(node), ast.While):
            values = (value for each in code.flow.setters(node) for _, value in pairs(each))
            for either in (value for value in values if isinstance(value, ast.BoolOp)):
                yield [index.put(node, index.text(either.values[0]))]


def last_update_made(code: Suspects) -> Changes:
    index = code.index
    for write in code.writes[:1]:
        anchors = [write, *map(index.statement, _calls_to(code, write))]
        for anchor in anchors:
            loop = index.around(anchor, ast.While, ast.For)
            exits = [s for s in (loop.body if loop else []) if isinstance(s, ast.If) and _exits(s)]
            for branch in exits:
                holder = next(s for s in (anchor, *index.ancestors(anchor)) if s in loop.body)  # type: ignore[union-attr]
                if branch.lineno < holder.lineno and not branch.orelse:  # type: ignore[attr-defined]
                    yield [index.instead(branch, ""), index.after(holder, index.unindented(branch))]  # type: ignore[arg-type]
        old, rate = index.text(target_of(write)), code.step_size(write)
        for reward in code.reward(write)[:1]:
            update = f"{old} += {rate} * ({reward} - {old})"
            for branch in (s for s in code.scope(write) if isinstance(s, ast.If)):
                if write in branch.body and not branch.orelse:
                    step = index.text(branch.body[0]) and " " * (
                        branch.body[0].col_offset - branch.col_offset
                    )
                    unit = "\t" if len(step) == 1 else step
                    yield [index.after(branch, f"else:\n{unit}{update}")]
                elif write not in ast.walk(branch) or write in branch.orelse:
                    if _exits(branch) or mentions(branch.test, ENDING):
                        yield [index.before(branch.body[0], update)]
                elif branch.orelse:
                    yield [index.before(branch.orelse[0], update)]
    yield from unconditional(code, lambda test: mentions(test, ENDING))


def _calls_to(code: Suspects, node: ast.AST) -> list[ast.Call]:
    function = code.index.function(node)
    return code.flow.callers(function) if function else []


def _exits(branch: ast.If) -> bool:
    return isinstance(branch.body[-1], ast.Break | ast.Return | ast.Continue)


def last_reward_kept(code: Suspects) -> Changes:
    """At the end, the target is the reward alone."""
    index = code.index
    for node in code.nodes(ast.BinOp, within=3):
        mask = [f for f in factors(node) if mentions(f, ENDING) and not mentions(f, REWARD)]
        whole = [f for f in factors(node) if terms(f)[1:] and mentions(f, GAMMA)]
        if mask and whole and len(factors(node)) == 2:
            yield [index.put(node, f"{index.text(whole[0])} * {index.factor(mask[0])}")]
        if (
            is_op(node, ast.Add)
            and not terms(node)[2:]
            and all(mentions(t, REWARD) for t in terms(node))
        ):
            yield [index.put(node, index.text(node.left))]
    for node in code.nodes(ast.Constant, ast.Name, within=3):
        if isinstance(index.parent[node], ast.IfExp | ast.Assign) and isinstance(
            getattr(node, "ctx", ast.Load()), ast.Load
        ):
            if isinstance(node, ast.Constant) and node.value == 0:
                yield from ([index.put(node, reward)] for reward in code.reward(node)[:1])
            elif REWARD.search(name_of(node)):
                yield [index.put(node, "0")]


def gymnasium_api(code: Suspects) -> Changes:
    """`reset` gives a pair, and `step` five values."""
    index, changes = code.index, []
    for statement in code.statements:
        for target, value in pairs(statement):
            if name_of(value) == "reset" and not isinstance(target, ast.Tuple):
                changes.append(index.put(value, f"{index.text(value)}[0]"))
            elif name_of(value) == "step" and len(getattr(target, "elts", ())) == 4:
                done = target.elts[2]  # type: ignore[attr-defined]
                changes.append(index.put(done, "terminated, truncated"))
                changes.append(
                    index.after(statement, f"{index.text(done)} = terminated or truncated")
                )
    if changes and any(re.search(r"\bgymnasium\b", piece.text) for piece in index.pieces):
        yield changes
