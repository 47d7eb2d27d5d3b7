"""Edits to Monte Carlo returns, and to the sweeps of planners."""

from __future__ import annotations

import ast
import re

from tdcheck.repair.edits.general import Changes
from tdcheck.repair.slicing import name_of
from tdcheck.repair.suspects import (
    GAMMA,
    REWARD,
    Suspects,
    is_op,
    mentions,
    pairs,
    target_of,
    terms,
    variables,
)

_PROBABILITY = re.compile(r"^p$|prob", re.IGNORECASE)


def backwards(code: Suspects) -> Changes:
    index = code.index
    for loop in code.nodes(ast.For, within=4):
        steps = index.text(loop.iter)
        if name_of(loop.iter) == "reversed" and isinstance(loop.iter, ast.Call):
            yield [index.put(loop.iter, index.text(loop.iter.args[0]))]
        is_lazy = name_of(loop.iter) in ("zip", "enumerate")
        yield [
            index.put(loop.iter, f"reversed(list({steps}))" if is_lazy else f"reversed({steps})")
        ]


def turned_around(code: Suspects) -> Changes:
    for call in code.calls("append"):
        if call.args and isinstance(call.func, ast.Attribute) and name_of(call.args[0]):
            holder, value = code.index.text(call.func.value), code.index.text(call.args[0])
            yield [code.index.put(call, f"{holder}.insert(0, {value})")]


def first_visits(code: Suspects) -> Changes:
    """Going backwards, a visit is the first if no earlier step is like it."""
    index = code.index
    for test in code.nodes(ast.Compare):
        loop = index.around(test, ast.For)
        if not (loop and isinstance(test.ops[0], ast.In | ast.NotIn)):
            continue
        for part in (n for n in ast.walk(test.comparators[0]) if isinstance(n, ast.Slice)):
            if part.lower and not part.upper:
                yield [index.put(part, f":{index.text(terms(part.lower)[0])}")]
        size = len(test.left.elts) if isinstance(test.left, ast.Tuple) else 0
        key = f"tuple(step[:{size}])" if size else "step[0]"
        steps = index.text(loop.iter)
        if match := re.fullmatch(r"reversed\(([\w.]+)\)|([\w.]+)\[::-1\]", steps):
            episode = match[1] or match[2]
            yield [
                index.put(test.comparators[0], f"[{key} for step in {episode}[:when]]"),
                index.put(loop.target, f"when, ({index.text(loop.target).strip('()')})"),
                index.put(loop.iter, f"reversed(list(enumerate({episode})))"),
            ]
        for _, value in pairs(loop.body[0]):
            if isinstance(value, ast.Subscript):
                earlier = f"{index.text(value.value)}[:{index.text(value.slice)}]"
                yield [index.put(test.comparators[0], f"[{key} for step in {earlier}]")]


def visits_by_pair(code: Suspects) -> Changes:
    """What is looked up among the visits, and added to them, is the state with its action."""
    index = code.index
    for write in code.writes[:1]:
        keys = [index.text(each) for each in variables(target_of(write))]
        for test in code.nodes(ast.Compare):
            state, visits = index.text(test.left), ast.unparse(test.comparators[0])
            if not (isinstance(test.ops[0], ast.In | ast.NotIn) and state in keys):
                continue
            adding = (c for c in code.calls("add", "append") if len(c.args) == 1)
            added = [c.args[0] for c in adding if ast.unparse(c.func).startswith(f"{visits}.")]
            for action in (key for key in keys if key != state and key not in code.tables):
                yield [index.put(each, f"({state}, {action})") for each in (test.left, *added)]


def before_the_test(code: Suspects) -> Changes:
    index = code.index
    for branch in code.nodes(ast.If, within=3):
        for statement in (each for each in branch.body if mentions(each, REWARD)):
            yield [index.instead(statement, ""), index.before(branch, index.unindented(statement))]


def return_accumulated(code: Suspects) -> Changes:
    """G = γ·G + R, where G is only R."""
    index = code.index
    for statement in code.nodes(ast.Assign, within=2):
        total, value = statement.targets[0], statement.value
        if isinstance(total, ast.Name) and mentions(value, REWARD) and not mentions(value, GAMMA):
            for gamma in code.named(statement, GAMMA)[:1]:
                yield [index.put(value, f"{gamma} * {total.id} + {index.text(value)}")]


def later_rewards_added(code: Suspects) -> Changes:
    """The return from a listed step on, where the update takes that step's reward."""
    index = code.index
    for write in code.writes[:1]:
        if not (loop := index.around(write, ast.For)):
            continue
        steps, when, numbering = index.text(loop.iter), "when", []
        if isinstance(loop.iter, ast.Call) and name_of(loop.iter) == "enumerate":
            steps, when = index.text(loop.iter.args[0]), name_of(variables(loop.target)[0])
        else:
            numbering.append(index.put(loop.target, f"when, ({index.text(loop.target)})"))
            numbering.append(index.put(loop.iter, f"enumerate({steps})"))
        tuples = (n for n in ast.walk(loop) if isinstance(n, ast.Tuple))
        records = [n for n in tuples if isinstance(n.ctx, ast.Store)]
        fields = {name_of(e): i for n in records for i, e in enumerate(n.elts)}
        for reward in (each for each in variables(write.value) if mentions(each, REWARD)):
            if (field := fields.get(name_of(reward))) is not None:
                for scale in (*(f"{g}**k * " for g in code.named(write, GAMMA)[:1]), ""):
                    total = f"sum({scale}each[{field}] for k, each in enumerate({steps}[{when}:]))"
                    yield [index.put(reward, total), *numbering]


def window_flushed(code: Suspects) -> Changes:
    """A window of n steps is learned from at an episode's end too, however few it holds."""
    index = code.index
    for branch in code.nodes(ast.If):
        test = branch.test
        if isinstance(test, ast.Compare) and name_of(test.left) == "len":
            size, full = index.text(test.left), ast.unparse(test.comparators[0])
            loops = (n.iter for n in ast.walk(branch) if isinstance(n, ast.For))
            bounds = [n for each in loops for n in variables(each) if ast.unparse(n) == full]
            for flag in code.own_flags(branch)[:1]:
                ended = index.put(test, f"{index.text(test)} or {flag}")
                yield [ended, *(index.put(bound, size) for bound in bounds)]


def return_advanced_first(code: Suspects) -> Changes:
    index = code.index
    for statement in code.nodes(ast.Assign, ast.AugAssign, within=3):
        first = index.block(statement)[0]
        if mentions(statement, REWARD) and statement not in (first, *code.writes):
            lines = index.unindented(statement)
            for place in index.block(statement)[:2]:
                yield [index.instead(statement, ""), index.before(place, lines)] * (
                    place is not statement
                )


def cleared(code: Suspects) -> Changes:
    """Start each episode with an empty buffer, or a return of 0."""
    index = code.index
    for statement in code.statements:
        for target, value in pairs(statement):
            is_empty = isinstance(value, ast.List | ast.Constant) or name_of(value) in (
                "list",
                "set",
            )
            later = [s for s in index.block(statement) if s.lineno > statement.lineno]
            for loop in (s for s in later if is_empty and isinstance(s, ast.For | ast.While)):
                if any(each in ast.walk(loop) for each in code.flow.setters(target)):
                    lines = index.unindented(statement)
                    yield [index.instead(statement, ""), index.before(loop.body[0], lines)]


def unsliced(code: Suspects) -> Changes:
    for node in code.nodes(ast.Subscript):
        if isinstance(node.slice, ast.Slice) and not node.slice.step:
            yield [code.index.put(node, code.index.text(node.value))]
    for keyword in code.nodes(ast.keyword):
        if keyword.arg == "maxlen":
            yield [code.index.put(keyword.value, "None")]


def discounted_by_n(code: Suspects) -> Changes:
    for term in code.next_terms()[:3]:
        for gamma in (n for n in ast.walk(term) if GAMMA.search(name_of(n))):
            if not is_op(code.index.parent[gamma], ast.Pow):
                for n in code.named(gamma, re.compile(r"^n(_?steps?)?$", re.IGNORECASE)):
                    yield [code.index.put(gamma, f"{code.index.text(gamma)} ** {n}")]


def inverted(code: Suspects) -> Changes:
    index = code.index
    for node in code.nodes(ast.BinOp, ast.AugAssign, within=4):
        if isinstance(node, ast.BinOp) and is_op(node, ast.Div):
            yield [index.put(node, f"{index.factor(node.right)} / {index.factor(node.left)}")]
        elif isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Mult):
            yield [index.put_operator(node.target, node.value, "/=")]


def largest_change(code: Suspects) -> Changes:
    """The largest absolute change of a sweep."""
    index = code.index
    for node in code.nodes(ast.BinOp):
        is_bare = "abs" not in index.text(index.statement(node)) and not mentions(node, GAMMA)
        if is_op(node, ast.Sub) and is_bare and not isinstance(node.left, ast.Constant):
            yield [index.put(node, f"abs({index.text(node)})")]
    for statement in code.statements:
        for target, value in pairs(statement):
            if name_of(value) in ("abs", "fabs"):
                yield [index.put(value, f"max({index.text(target)}, {index.text(value)})")]


def outcomes_weighted(code: Suspects) -> Changes:
    for node in code.nodes(ast.AugAssign, within=3):
        for chance in code.named(node, _PROBABILITY)[: not mentions(node, _PROBABILITY)]:
            yield [code.index.put(node.value, f"{chance} * {code.index.factor(node.value)}")]


def weighted(code: Suspects) -> Changes:
    for node in code.nodes(ast.BinOp):
        for reward in terms(node) if is_op(node, ast.Add) and mentions(node, _PROBABILITY) else ():
            if REWARD.search(name_of(reward)):
                for chance in code.named(reward, _PROBABILITY)[:1]:
                    yield [code.index.put(reward, f"{chance} * {code.index.text(reward)}")]
