"""Edits to the update: its arithmetic, and the next value that it reads."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tdcheck.repair.edits.general import Changes, argument_added, unconditional
from tdcheck.repair.slicing import base, name_of
from tdcheck.repair.suspects import (
    ALPHA,
    EPSILON,
    GAMMA,
    REWARD,
    Suspects,
    factors,
    is_op,
    mentions,
    pairs,
    target_of,
    terms,
    variables,
)


def discounted(code: Suspects) -> Changes:
    index = code.index
    sums = [n for n in code.nodes(ast.BinOp) if is_op(n, ast.Add) and mentions(n, REWARD)]
    far = [term for each in sums for term in terms(each) if not mentions(term, REWARD)]
    for guess in (lambda node: code.named(node, GAMMA)[:2], lambda node: code.unused(node)[:2]):
        for node in code.nodes(ast.AugAssign, within=3):
            if isinstance(node.target, ast.Name) and mentions(node.value, REWARD):
                total, reward = index.text(node.target), index.text(node.value)
                yield from (
                    [index.put(node, f"{total} = {g} * {total} + {reward}")] for g in guess(node)
                )
        for term in dict.fromkeys([*code.next_terms(), *far]):
            if variables(term) and not mentions(term, GAMMA):
                yield from ([index.put(term, f"{g} * {index.factor(term)}")] for g in guess(term))
        for call in code.calls("sum"):
            if len(call.args) == 1 and not mentions(call, GAMMA):
                rewards = index.factor(call.args[0])
                form = "sum({}**k * each for k, each in enumerate({}))"
                yield from ([index.put(call, form.format(g, rewards))] for g in guess(call))


def discount_moved(code: Suspects) -> Changes:
    """γ on one term of a sum, in place of the whole sum or of another term."""
    index = code.index
    for node in code.nodes(ast.BinOp, within=4):
        gamma = next((f for f in factors(node) if GAMMA.search(name_of(f))), None)
        rest = [f for f in factors(node) if f is not gamma]
        if gamma is None or len(rest) != 1:
            continue
        times, (inner,) = index.text(gamma) + " * ", rest
        if terms(inner)[1:]:
            start, text = index.span(inner)[0], index.text(inner)
            for term in sorted(terms(inner), key=lambda t: code.is_old(t) or mentions(t, REWARD)):
                at, stop = (position - start for position in index.span(term))
                moved = text[:at] + times + index.factor(term) + text[stop:]
                is_free = not is_op(index.parent[node], ast.Mult, ast.Div)
                yield [index.put(node, moved if is_free else f"({moved})")]
        elif isinstance(whole := index.parent[node], ast.BinOp):
            for other in (term for term in terms(whole) if term is not node):
                yield [
                    index.put(node, index.text(inner)),
                    index.put(other, times + index.factor(other)),
                ]


def discount_multiplied(code: Suspects) -> Changes:
    for node in code.nodes(ast.BinOp, within=4):
        if is_op(node, ast.Add, ast.Sub) and GAMMA.search(name_of(terms(node.left)[-1])):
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
        for reward in code.reward(term):
            text = f"{reward} + {code.index.text(term)}"
            is_alone = isinstance(code.index.parent[term], ast.stmt)
            yield [
                code.index.put(
                    term,
                    text
                    if is_alone or is_op(code.index.parent[term], ast.Sub, ast.Add)
                    else f"({text})",
                )
            ]


def first_update_like_the_rest(code: Suspects) -> Changes:
    for write in code.writes:
        if mentions(write.value, REWARD) and name_of(write.value):
            rate = code.step_size(write)
            for error in (e for other in code.writes for e in _errors(code, other)):
                kept = [code.index.text(t) for t in terms(error) if not code.is_old(t)]
                target = kept[0] if len(kept) == 1 else f"({' + '.join(kept)})"
                yield [code.index.put(write.value, f"{rate} * {target}")]


def advanced(code: Suspects) -> Changes:
    """Read the next state or action, where the present one is read."""
    index = code.index
    first = [variable for term in code.next_terms()[:1] for variable in variables(term)]
    reads = [
        variable
        for variable in (*first, *code.nodes(ast.Name, ast.Attribute, within=4))
        if isinstance(getattr(variable, "ctx", None), ast.Load)
        and isinstance(index.parent[variable], ast.Subscript | ast.Tuple | ast.Call)
        and (variable in first or not _is_in_entry(code, variable))
    ]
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


def state_advanced(code: Suspects) -> Changes:
    for write in code.writes[:1]:
        loop = code.index.around(write, ast.While, ast.For)
        for key in variables(target_of(write)) if loop else ():
            for successor in code.successors(key):
                yield [code.index.after(loop.body[-1], f"{ast.unparse(key)} = {successor}")]  # type: ignore[union-attr]


def whole_row(code: Suspects) -> Changes:
    """The best of the next row, where one entry of it is read."""
    index = code.index
    for node in code.nodes(ast.Subscript, within=3):
        if code.is_old(node) or isinstance(index.parent[node], ast.Subscript):
            continue
        if isinstance(node.slice, ast.Tuple):
            row = f"{index.text(node.value)}[{', '.join(map(index.text, node.slice.elts[:-1]))}]"
        elif isinstance(node.value, ast.Subscript):
            row = index.text(node.value)
        else:
            continue
        yield [index.put(node, row if "max" in name_of(index.parent[node]) else f"max({row})")]


def _pair(code: Suspects) -> list[str]:
    return list(dict.fromkeys(ast.unparse(base(target_of(write))) for write in code.writes))[:2]


def other_table(code: Suspects) -> Changes:
    """Double Q picks the action in the table that it updates, and values it in the other."""
    index, pair = code.index, _pair(code)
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
    for call in code.calls("mean", "average"):
        row = index.text(call.args[0] if call.args else getattr(call.func, "value", call))
        for epsilon in code.named(call, EPSILON)[:2]:
            yield [
                index.put(call, f"((1 - {epsilon}) * max({row}) + {epsilon} * {index.text(call)})")
            ]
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


def whatever_the_reward(code: Suspects) -> Changes:
    def is_on_reward(test: ast.expr) -> bool:
        return any(v in map(ast.unparse, variables(test)) for v in code.reward(test)) or bool(
            [v for v in variables(test) if name_of(v) in ("G", "g")]
        )

    return unconditional(code, is_on_reward)


def own_rows(code: Suspects) -> Changes:
    index = code.index
    for node in code.nodes(ast.BinOp, ast.Call):
        if isinstance(node, ast.BinOp):
            if is_op(node, ast.Mult) and isinstance(node.left, ast.List) and node.left.elts:
                row = node.left.elts[0]
                if not isinstance(row, ast.Constant):
                    yield [
                        index.put(
                            node, f"[{index.text(row)} for _ in range({index.text(node.right)})]"
                        )
                    ]
        elif name_of(node) == "fromkeys" and node.args[1:]:
            keys, row_text = map(index.text, node.args[:2])
            yield [index.put(node, f"{{key: {row_text} for key in {keys}}}")]


def floats(code: Suspects) -> Changes:
    index = code.index
    for call in code.nodes(ast.Call):
        name = name_of(call)
        kinds = [k.value for k in call.keywords if k.arg == "dtype"] + call.args[1:2]
        if whole := [
            kind for kind in kinds if "int" in index.text(kind).lower() and name != "round"
        ]:
            yield [index.put(whole[0], "float")]
        elif name in ("int", "round", "rint", "floor") and len(call.args) == 1:
            yield [
                index.put(
                    call,
                    index.text(call.args[0])
                    if isinstance(index.parent[call], ast.stmt)
                    else index.factor(call.args[0]),
                )
            ]
        elif name in ("zeros_like", "empty_like", "full", "array", "asarray"):
            yield [argument_added(code, call, "dtype=float")]


def given_values(code: Suspects) -> Changes:
    """A parameter, in place of the number that stands where it should."""
    for node in code.nodes(ast.Constant):
        is_default = isinstance(code.index.parent[node], ast.arguments)
        if type(node.value) is float and 0 < node.value < 1 and not is_default:
            roles = [text for role in (ALPHA, GAMMA, EPSILON) for text in code.named(node, role)]
            for text in dict.fromkeys([*code.unused(node)[:3], *roles[:4]]):
                yield [code.index.put(node, text)]


def table_returned(code: Suspects) -> Changes:
    for node in code.nodes(ast.Return):
        parts = node.value.elts if isinstance(node.value, ast.Tuple) else [node.value]
        for table in _pair(code)[:1]:
            if table in code.visible(node):
                yield from ([code.index.put(part, table)] for part in parts if part)
