"""Edits to how actions are chosen."""

from __future__ import annotations

import ast
import re

from tdcheck.repair.edits.general import Changes, by_one, comparing
from tdcheck.repair.slicing import name_of, own_nodes
from tdcheck.repair.suspects import EPSILON, Suspects, mentions, variables

_ACTION_COUNT = re.compile(r"^(n|num|nb)_?(a|actions)$|^actions?_(size|count|dim|num)$", re.I)
DRAWS = ("randint", "integers", "randrange", "choice")
_RANDOM = re.compile(r"^(rand|uniform|sample|choice|integers|binomial)")


def is_random(node: ast.AST) -> bool:
    return any(isinstance(n, ast.Call) and _RANDOM.search(name_of(n)) for n in own_nodes(node))


def chooses(statement: ast.stmt) -> bool:
    """Whether it looks like part of a choice of action."""
    names = {name_of(node) for node in own_nodes(statement) if isinstance(node, ast.Call)}
    return is_random(statement) or not names.isdisjoint({"argmax", "argmin", "idxmax", "index"})


def coin_flipped(code: Suspects) -> Changes:
    return comparing(code, lambda node: is_random(node) or mentions(node, EPSILON), flip=True)


def every_action_drawn(code: Suspects) -> Changes:
    for call in code.calls(*DRAWS):
        for bound in call.args[:2][::-1]:
            yield from by_one(code, bound)


def number_of_actions_drawn(code: Suspects) -> Changes:
    """From as many actions as there are, where a number of them is written out."""
    index = code.index
    rows = [call.args[0] for call in code.calls("argmax") if call.args]
    for call in (each for each in code.calls(*DRAWS) if not index.around(each, ast.Compare)):
        module = index.text(getattr(call.func, "value", call))
        draw = "randrange" if module == "random" else "choice"
        sizes = [*code.named(call, _ACTION_COUNT), *(f"len({index.text(row)})" for row in rows)]
        yield from ([index.put(call, f"{module}.{draw}({size})")] for size in sizes[:2])


def fraction_drawn(code: Suspects) -> Changes:
    for call in sorted(
        code.calls(*DRAWS, "randn"), key=lambda c: not code.index.around(c, ast.Compare)
    ):
        if isinstance(call.func, ast.Attribute):
            yield [code.index.put(call, f"{code.index.text(call.func.value)}.random()")]


def drawn_at_random(code: Suspects) -> Changes:
    """A random action, where exploring plays a fixed one."""
    index = code.index
    for branch in code.nodes(ast.If, ast.IfExp):
        draws = [n for n in ast.walk(branch.test) if isinstance(n, ast.Call) and is_random(n)]
        rows = [call.args[0] if call.args else call.func for call in code.calls("argmax")]
        if not (draws and rows and isinstance(draws[0].func, ast.Attribute)):
            continue
        module, row = index.text(draws[0].func.value), index.text(rows[0]).removesuffix(".argmax")
        draw = f"{module}.{'randrange' if module == 'random' else 'choice'}(len({row}))"
        bodies = (
            [branch.body, branch.orelse]
            if isinstance(branch, ast.IfExp)
            else [*branch.body, *branch.orelse]
        )
        for part in bodies:
            value = part if isinstance(part, ast.expr) else getattr(part, "value", None)
            if isinstance(value, ast.Constant):
                yield [index.put(value, draw)]


def coin_added(code: Suspects) -> Changes:
    """A random action with probability ε, where the best is always played."""
    index = code.index
    for call in (each for each in code.calls("argmax") if each.args):
        module = index.text(getattr(call.func, "value", call))
        draw = f"{module}.random.randint(len({index.text(call.args[0])}))"
        for epsilon in code.named(call, EPSILON)[:1] if not index.around(call, ast.BinOp) else ():
            coin = f"{module}.random.random() < {epsilon}"
            yield [index.put(call, f"({draw} if {coin} else {index.text(call)})")]


def epsilon_unscaled(code: Suspects) -> Changes:
    for node in code.nodes(ast.Compare):
        for side in (node.left, *node.comparators) if is_random(node) else ():
            if not is_random(side):
                yield from ([code.index.put(side, text)] for text in code.named(node, EPSILON)[:2])


def tied_action(code: Suspects) -> Changes:
    """One of the tied actions, not its position among them."""
    for call in code.calls(*DRAWS):
        for size in call.args:
            if isinstance(size, ast.Call) and name_of(size) == "len":
                yield [
                    code.index.put(
                        call, f"{code.index.text(size.args[0])}[{code.index.text(call)}]"
                    )
                ]


def all_equal(code: Suspects) -> Changes:
    """`row.all() == x` compares a truth value, where `(row == x).all()` is meant."""
    index = code.index
    for node in code.nodes(ast.Compare):
        call, other = node.left, index.text(node.comparators[0])
        if isinstance(call, ast.Call) and name_of(call) in ("all", "any"):
            row = call.args[0] if call.args else getattr(call.func, "value", call)
            yield [index.put(node, f"({index.text(row)} == {other}).all()")]


def seeded_once(code: Suspects) -> Changes:
    for call in code.calls("seed"):
        yield [code.index.instead(code.index.statement(call), "")]


def action_advanced(code: Suspects) -> Changes:
    """Choose for the state that it is in, or go on with the action chosen for it."""
    index = code.index
    for step in code.calls("step"):
        loop = index.around(step, ast.While, ast.For)
        for action in (v for each in step.args for v in variables(each)) if loop else ():
            for successor in code.successors(action):
                yield [index.after(loop.body[-1], f"{index.text(action)} = {successor}")]  # type: ignore[union-attr]
