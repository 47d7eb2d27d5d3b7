"""Edits to the arithmetic of the update, and to the table that it writes."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator

from tdcheck.repair.edits.general import Changes, argument_added, unconditional
from tdcheck.repair.slicing import name_of, stores
from tdcheck.repair.suspects import (
    ALPHA,
    EPSILON,
    GAMMA,
    REWARD,
    Suspects,
    factors,
    is_discount,
    is_op,
    mentions,
    pairs,
    target_of,
    terms,
    variables,
)


def discounted(code: Suspects) -> Changes:
    """By a variable that is named like γ, or else by one that is never used."""
    yield from _discounted(code, lambda node: code.named(node, GAMMA)[:2])
    yield from _discounted(code, lambda node: code.unused(node)[:2])


def _discounted(code: Suspects, gammas: Callable[[ast.AST], list[str]]) -> Changes:
    index = code.index
    sums = [n for n in code.nodes(ast.BinOp) if is_op(n, ast.Add) and mentions(n, REWARD)]
    far = [term for each in sums for term in terms(each) if not mentions(term, REWARD)]
    for node in code.nodes(ast.AugAssign, within=3):
        if isinstance(node.target, ast.Name) and mentions(node.value, REWARD):
            total, reward = index.text(node.target), index.text(node.value)
            for gamma in gammas(node):
                yield [index.put(node, f"{total} = {gamma} * {total} + {reward}")]
    for term in dict.fromkeys([*code.next_terms(), *far]):
        if variables(term) and not mentions(term, GAMMA):
            yield from ([index.put(term, f"{g} * {index.factor(term)}")] for g in gammas(term))
    for call in code.calls("sum"):
        if len(call.args) == 1 and not mentions(call, GAMMA):
            form = "sum({}**k * each for k, each in enumerate({}))"
            for gamma in gammas(call):
                yield [index.put(call, form.format(gamma, index.text(call.args[0])))]


def discount_moved(code: Suspects) -> Changes:
    """γ on one term of a sum, in place of the whole sum or of another term."""
    index = code.index
    for node in code.nodes(ast.BinOp, within=4):
        gamma = next((f for f in reversed(factors(node)) if is_discount(f)), None)
        if gamma is None or not is_op(node, ast.Mult):
            continue
        *others, inner = (f for f in factors(node) if f is not gamma)
        times, kept = f"{index.text(gamma)} * ", "".join(f"{index.factor(f)} * " for f in others)
        if terms(inner)[1:]:
            start, text = index.span(inner)[0], index.text(inner)
            for term in sorted(terms(inner), key=lambda t: code.is_old(t) or mentions(t, REWARD)):
                at, stop = (position - start for position in index.span(term))
                moved = text[:at] + times + index.factor(term) + text[stop:]
                is_free = not (kept or is_op(index.parent[node], ast.Mult, ast.Div))
                yield [index.put(node, moved if is_free else f"{kept}({moved})")]
        elif isinstance(whole := index.parent[node], ast.BinOp) and not others:
            for other in (term for term in terms(whole) if term not in (node, whole)):
                bare = index.put(node, index.text(inner))
                yield [bare, index.put(other, times + index.factor(other))]


def maximum_closed(code: Suspects) -> Changes:
    """The old value is subtracted after the maximum, where its bracket closes too late."""
    index = code.index
    for call in (each for each in code.calls("max", "amax") if len(each.args) == 1):
        inner = call.args[0]
        if isinstance(inner, ast.BinOp) and is_op(inner, ast.Sub) and code.is_old(inner.right):
            best = f"{index.text(call.func)}({index.text(inner.left)})"
            yield [index.put(call, f"{best} - {index.text(inner.right)}")]


def discount_multiplied(code: Suspects) -> Changes:
    for node in code.nodes(ast.BinOp, within=4):
        if is_op(node, ast.Add, ast.Sub) and is_discount(terms(node.left)[-1]):
            yield [code.index.put_operator(node.left, node.right, "*")]


def rates_swapped(code: Suspects) -> Changes:
    index, found = code.index, code.nodes(ast.Name, ast.Attribute)
    alphas, gammas = ([n for n in found if role.search(name_of(n))] for role in (ALPHA, GAMMA))
    for alpha in alphas[:3]:
        for gamma in (g for g in gammas[:4] if index.function(g) is index.function(alpha)):
            yield [index.put(alpha, index.text(gamma)), index.put(gamma, index.text(alpha))]


def _errors(code: Suspects, write: ast.Assign | ast.AugAssign) -> list[ast.expr]:
    """What the step size multiplies."""
    rate = code.step_size(write)
    products = (factors(term) for term in terms(write.value))
    return [
        factor
        for product in products
        if rate in map(code.index.text, product)
        for factor in product
        if code.index.text(factor) != rate
    ]


def old_subtracted(code: Suspects) -> Changes:
    index = code.index
    for write in code.writes:
        for error in _errors(code, write):
            if not any(map(code.is_old, terms(error))):
                text = f"{index.text(error)} - {index.text(target_of(write))}"
                yield [index.put(error, text if terms(error)[1:] else f"({text})")]


def old_not_subtracted(code: Suspects) -> Changes:
    for node in code.nodes(ast.BinOp, within=2):
        if is_op(node, ast.Sub) and code.is_old(node.right):
            yield [code.index.put(node, code.index.text(node.left))]


def rewritten(code: Suspects) -> Changes:
    """The update in the book's form, from the terms that it has."""
    index = code.index

    def targets(node: ast.expr, rate: str) -> Iterator[str]:
        for term in terms(node):
            kept = [f for f in factors(term) if rate not in map(index.text, terms(f))]
            if len(kept) == 1 and terms(kept[0])[1:]:
                yield from targets(kept[0], rate)
            elif kept and not any(map(code.is_old, kept)):
                yield " * ".join(map(index.factor, kept))

    for write in code.writes:
        old, rate = index.text(target_of(write)), code.step_size(write)
        if target := " + ".join(targets(write.value, rate)):
            yield [index.put(write, f"{old} += {rate} * ({target} - {old})")]


def reward_added(code: Suspects) -> Changes:
    for term in code.next_terms()[:2]:
        form = "{} + {}" if is_op(code.index.parent[term], ast.Add, ast.Sub) else "({} + {})"
        for reward in code.reward(term):
            yield [code.index.put(term, form.format(reward, code.index.text(term)))]


def reward_for_total(code: Suspects) -> Changes:
    """What is added to a total at each step, where the total is learned from."""
    for total in (n for n in code.nodes(ast.Name, within=2) if isinstance(n.ctx, ast.Load)):
        for setter in code.flow.setters(total):
            added = terms(setter.value) if isinstance(setter, ast.Assign | ast.AugAssign) else []
            is_sum = isinstance(setter, ast.AugAssign) or total.id in map(name_of, added[:-1])
            if is_sum and code.index.statement(total) is not setter:
                yield [code.index.put(total, code.index.text(added[-1]))]


def into_the_loop(code: Suspects) -> Changes:
    """An update that stands just after the loop over steps, before the state is advanced in it."""
    index = code.index
    for write in code.writes[:1]:
        block = index.block(write)
        earlier = block[: block.index(write)]
        keys = set(map(ast.unparse, variables(target_of(write))))
        for loop in [each for each in earlier if isinstance(each, ast.For | ast.While)][-1:]:
            moved = [each for each in block if loop.lineno < each.lineno <= write.lineno]
            advances = [s for s in loop.body[1:] if keys & {*map(ast.unparse, stores(s))}]
            lines, gone = index.unindented(*moved), [index.instead(each, "") for each in moved]
            yield from ([*gone, index.before(each, lines)] for each in advances[::-1][:2])


def first_update_like_the_rest(code: Suspects) -> Changes:
    for write in code.writes:
        if mentions(write.value, REWARD) and name_of(write.value):
            rate = code.step_size(write)
            for error in (e for other in code.writes for e in _errors(code, other)):
                kept = [code.index.text(t) for t in terms(error) if not code.is_old(t)]
                target = kept[0] if len(kept) == 1 else f"({' + '.join(kept)})"
                yield [code.index.put(write.value, f"{rate} * {target}")]


def whatever_the_reward(code: Suspects) -> Changes:
    def is_on_reward(test: ast.expr) -> bool:
        return any(v in map(ast.unparse, variables(test)) for v in code.reward(test)) or bool(
            [v for v in variables(test) if name_of(v) in ("G", "g")]
        )

    return unconditional(code, is_on_reward)


def one_entry(code: Suspects) -> Changes:
    """The entry of the action played, where its whole row is written."""
    for write in code.writes:
        for step in (call for call in code.calls("step") if call.args):
            row = target_of(write)
            yield [code.index.put(row, f"{code.index.text(row)}[{code.index.text(step.args[0])}]")]


def own_rows(code: Suspects) -> Changes:
    index = code.index
    for node in code.nodes(ast.BinOp):
        for row in getattr(node.left, "elts", [])[:1] if is_op(node, ast.Mult) else ():
            if not isinstance(row, ast.Constant):
                count = index.text(node.right)
                yield [index.put(node, f"[{index.text(row)} for _ in range({count})]")]
    for call in code.calls("fromkeys"):
        if len(call.args) == 2:
            keys, value = map(index.text, call.args)
            yield [index.put(call, f"{{key: {value} for key in {keys}}}")]


def floats(code: Suspects) -> Changes:
    index = code.index
    for call in code.nodes(ast.Call):
        kinds = [k.value for k in call.keywords if k.arg == "dtype"] + call.args[1:2]
        if name_of(call) in ("int", "round", "rint", "floor") and call.args:
            yield [index.put(call, f"({index.text(call.args[0])})")]
        elif whole := [kind for kind in kinds if "int" in name_of(kind)]:
            yield [index.put(whole[0], "float")]
        elif name_of(call) in ("zeros_like", "empty_like", "full", "array", "asarray"):
            yield [argument_added(code, call, "dtype=float")]
        elif name_of(call) in ("randint", "integers") and _is_sized(call):
            yield [index.put(call, f"{index.text(call)}.astype(float)")]


def _is_sized(draw: ast.Call) -> bool:
    return len(draw.args) > 2 or any(keyword.arg == "size" for keyword in draw.keywords)


def given_values(code: Suspects) -> Changes:
    """A parameter, in place of the number that stands where it should."""
    for node in code.nodes(ast.Constant):
        is_default = isinstance(code.index.parent[node], ast.arguments)
        is_window = type(node.value) is int and 1 < node.value < 10
        if (is_window or (type(node.value) is float and 0 < node.value < 1)) and not is_default:
            roles = [text for role in (ALPHA, GAMMA, EPSILON) for text in code.named(node, role)]
            for text in dict.fromkeys([*code.unused(node)[:3], *roles[: 4 * (not is_window)]]):
                yield [code.index.put(node, text)]


def table_returned(code: Suspects) -> Changes:
    for node in code.nodes(ast.Return):
        parts = node.value.elts if isinstance(node.value, ast.Tuple) else [node.value]
        for table in code.tables[:1]:
            if table in code.visible(node):
                yield from ([code.index.put(part, table)] for part in parts if part)


def given_table(code: Suspects) -> Changes:
    """Start from the table that is given, not from a new one."""
    index = code.index
    for call in code.calls("zeros", "zeros_like"):
        statement, function = index.statement(call), index.function(call)
        for target, _ in pairs(statement):
            if code.flow.is_parameter(name_of(target), function):
                yield [index.instead(statement, "")]
        for name in (name_of(each) for each in variables(call)):
            if code.flow.is_parameter(name, function):
                yield [
                    index.put(call, f"{index.text(call).partition('.')[0]}.array({name}, float)")
                ]
