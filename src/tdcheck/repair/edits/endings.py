"""Edits to how episodes end."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from itertools import product

from tdcheck.repair.edits.general import Changes, argument_added, passed_on, unconditional
from tdcheck.repair.index import Splice
from tdcheck.repair.slicing import base, name_of, own_nodes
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

_CUT = re.compile(r"trunc|time_?out|limit|max_", re.IGNORECASE)
_COMPUTED = re.compile(r"new|updated|^q", re.IGNORECASE)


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


def flag_passed(code: Suspects) -> Changes:
    """The update has a parameter for the end, which its caller leaves at the default."""
    return (
        change
        for change in passed_on(code)
        if ENDING.search(change[0].text.lstrip(", ").partition("=")[0])
    )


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
    if function is None or not function.args.args or code.own_flags(term):
        return
    if function not in map(index.function, code.seeds):
        return
    calls = [c for c in code.flow.callers(function) if function in _reached(code, c)]
    calls = [call for call in calls if code.endings(call)]
    # A call that may reach a namesake, such as another agent's update, must not break it.
    takers = dict.fromkeys(each for call in calls for each in _reached(code, call))
    if any(code.flow.is_parameter("terminated", each) for each in takers):
        return
    lasts = ((each.args.defaults or each.args.args)[-1] for each in takers)
    parameters = [index.put(last, f"{index.text(last)}, terminated=False") for last in lasts]
    for choice in range(2) if calls else ():
        flags = [(call, code.endings(call)[: choice + 1][-1]) for call in calls]
        passing = [argument_added(code, call, f"terminated={flag}") for call, flag in flags]
        yield [_masked(code, term, "terminated"), *parameters, *passing]


def _reached(code: Suspects, call: ast.Call) -> Iterator[ast.FunctionDef]:
    """The functions of its name that take as many arguments as it gives."""
    given = len(call.args) + len(call.keywords)
    is_spread = any(isinstance(each, ast.Starred) for each in call.args)
    for function in code.flow.definitions(call):
        if isinstance(function, ast.FunctionDef) and function.args.args:
            most = sum(each.arg != "self" for each in function.args.args)
            if is_spread or most - len(function.args.defaults) <= given <= most:
                yield function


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
        elif not shape and name_of(call) != "ones" and not index.around(call, ast.Compare):
            yield [index.put(call, "0.0")]


def terminated_only(code: Suspects) -> Changes:
    """A time limit ends the loop, but must not drop the next value, in one place or several."""
    splices = list(_without_time_limit(code))
    yield from ([splice] for splice in splices)
    apart = {(splice.piece.path, splice.line): splice for splice in splices}
    yield from [[*apart.values()]] * (len(apart) > 1)


def _without_time_limit(code: Suspects) -> Iterator[Splice]:
    index = code.index
    for node in code.nodes(ast.expr, within=4):
        eithers = [node]
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            assigned = (pair for each in code.flow.setters(node) for pair in pairs(each))
            eithers = [value for target, value in assigned if name_of(target) == node.id]
        for either in eithers if not _ends_the_loop(code, node) else ():
            is_either = isinstance(getattr(either, "op", None), ast.Or | ast.BitOr)
            parts = [n for n in ast.iter_child_nodes(either) if isinstance(n, ast.expr)]
            if is_either and (kept := [part for part in parts if not mentions(part, _CUT)]):
                yield index.put(node, index.text(kept[0]))


def _ends_the_loop(code: Suspects, node: ast.expr) -> bool:
    """Whether it is the loop's test, or is assigned to a variable that is."""
    statement = code.index.statement(node)
    tests = [
        each.test
        for each in code.scope(node)
        if isinstance(each, ast.While) or (isinstance(each, ast.If) and _only_exits(each))
    ]
    tested = {name_of(each) for test in tests for each in ast.walk(test)} - {""}
    is_assigned = any(name_of(target) in tested for target, _ in pairs(statement))
    return is_assigned or getattr(statement, "test", None) in tests


def _only_exits(branch: ast.If) -> bool:
    writes = (each for each in ast.walk(branch) if isinstance(each, ast.Subscript))
    return isinstance(branch.body[-1], ast.Break) and not any(
        isinstance(each.ctx, ast.Store) for each in writes
    )


def mask_inverted(code: Suspects) -> Changes:
    index = code.index
    for flag in code.nodes(ast.Name, ast.Attribute, within=3):
        if ENDING.search(name_of(flag)) and isinstance(flag.ctx, ast.Load):
            parent = index.parent[flag]
            if isinstance(parent, ast.UnaryOp) or is_op(parent, ast.Sub):
                yield [index.put(parent, index.text(flag))]
            elif not _ends_the_loop(code, flag):
                yield [index.put(flag, f"(not {index.text(flag)})")]


def mask_narrowed(code: Suspects) -> Changes:
    """The mask belongs on the next value, not on the whole change."""
    index = code.index
    for node in code.nodes(ast.BinOp, within=3):
        sides = [(node.left, node.right), (node.right, node.left)] * is_op(node, ast.Mult)
        for mask, rest in (
            s
            for s in sides
            if mentions(s[0], ENDING) and not is_op(s[0], ast.Mult) and not mentions(s[0], GAMMA)
        ):
            for term in _next_values(code):
                masking = f"{index.factor(term)} * {index.factor(mask)}"
                (start, stop), (at, end) = index.span(rest), index.span(term)
                if not start <= at < stop:
                    yield [index.put(node, index.factor(rest)), index.put(term, masking)]
                else:
                    text = index.text(rest)
                    yield [index.put(node, f"({text[: at - start]}{masking}{text[end - start :]})")]


def last_value_learned(code: Suspects) -> Changes:
    """An ordinary step toward the reward, where an episode's last entry is set outright."""
    index = code.index
    for write in code.writes[:1]:
        table, rate = ast.unparse(base(target_of(write))), code.step_size(write)
        changes = []
        for statement in (each for each in code.scope(write) if index.around(each, ast.If)):
            for target, value in pairs(statement):
                is_outright = isinstance(getattr(value, "operand", value), ast.Constant | ast.Name)
                is_entry = isinstance(target, ast.Subscript) and ast.unparse(base(target)) == table
                is_stored = isinstance(write.value, ast.Name) and name_of(target) == write.value.id
                if is_outright and (is_entry or is_stored) and not mentions(value, _COMPUTED):
                    old = index.text(target if is_entry else target_of(write))
                    change = f"{rate} * ({[*code.reward(write), index.text(value)][0]} - {old})"
                    stored = f"{name_of(target)} = {old} + {change}"
                    changes.append(
                        index.put(statement, f"{old} += {change}" if is_entry else stored)
                    )
        yield from filter(None, (changes, *([change] for change in changes)))


def left_after_updating(code: Suspects) -> Changes:
    """Move the loop's exit to below the update, or the call that makes it."""
    index = code.index
    for write in code.writes[:1]:
        function = index.function(write)
        for anchor in (write, *(code.flow.callers(function) if function else ())):
            loop = index.around(anchor, ast.While, ast.For)
            body: list[ast.stmt] = getattr(loop, "body", [])
            for holder in (each for each in body if anchor in ast.walk(each)):
                for branch in body[: body.index(holder)]:
                    if isinstance(branch, ast.If) and _exits(branch) and not branch.orelse:
                        moved = index.after(holder, index.unindented(branch))
                        yield [index.instead(branch, ""), moved]


def last_update_added(code: Suspects) -> Changes:
    index = code.index
    for write in code.writes[:1]:
        old, rate = index.text(target_of(write)), code.step_size(write)
        branches = [each for each in code.scope(write) if isinstance(each, ast.If)]
        for reward, branch in product(code.reward(write)[:1], branches):
            update = f"{old} += {rate} * ({reward} - {old})"
            if write not in branch.body:
                if _exits(branch) or mentions(branch.test, ENDING):
                    yield [index.before(branch.body[0], update)]
                continue
            otherwise = f"else:\n{index.indent(write).removeprefix(index.indent(branch))}{update}"
            if not branch.orelse:
                yield [index.after(branch, otherwise)]
            elif index.indent(branch.orelse[0]) == index.indent(branch):  # an elif
                yield [index.instead(branch.orelse[0], otherwise)]
            else:
                yield [index.before(branch.orelse[0], update)]
    yield from unconditional(code, lambda test: mentions(test, ENDING))


def _exits(branch: ast.If) -> bool:
    return isinstance(branch.body[-1], ast.Break | ast.Return | ast.Continue)


def last_reward_kept(code: Suspects) -> Changes:
    """At the end, the target is the reward alone."""
    index = code.index
    for node in code.nodes(ast.BinOp, within=3):
        mask = [f for f in factors(node) if mentions(f, ENDING) and not mentions(f, REWARD)]
        whole = [f for f in factors(node) if terms(f)[1:] and mentions(f, GAMMA)]
        if mask and whole and len(factors(node)) == 2:  # the mask goes to the sum's last term
            yield [index.put(node, f"({index.text(whole[0])} * {index.factor(mask[0])})")]
        if is_op(node, ast.Add) and mentions(node.left, REWARD) and mentions(node.right, REWARD):
            yield [index.put(node, index.text(node.left))]
    for value in code.nodes(ast.Constant, ast.Name, within=3):
        if isinstance(index.parent[value], ast.IfExp | ast.Assign):
            if isinstance(value, ast.Constant) and value.value == 0:
                yield from ([index.put(value, reward)] for reward in code.reward(value)[:1])
            elif REWARD.search(name_of(value)):
                yield [index.put(value, "0")]
