"""The code around a fault, and guesses at the part that each expression plays in it.

A wrong guess costs only an edit that does not pass.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, TypeVar, overload

from tdcheck.repair.index import Node, SourceIndex
from tdcheck.repair.slicing import Flow, base, name_of, own_nodes

Other = TypeVar("Other", bound=ast.AST)
GAMMA = re.compile(r"gam+a|disc(?!ret)|γ|^(y|df|lambda_?|lamb?da)$", re.IGNORECASE)
ALPHA = re.compile(r"alpha|alfa|(^|_)lr$|learn\w*rate|step_?size|α|^(eta|rate)$", re.IGNORECASE)
EPSILON = re.compile(r"eps(?!o)|ε|^e$|explor", re.IGNORECASE)
REWARD = re.compile(r"rew|^r\d?$|^r_|payoff", re.IGNORECASE)
ENDING = re.compile(r"done|term|over$|^end|ended|finish|dead|goal|^d$", re.IGNORECASE)
_NEXT = re.compile(r"next|new|prime|_p$|[2_]$|1$|^n(?=[sa]$)|(?<=^[sa])p$", re.IGNORECASE)
_EARLIER = re.compile(r"cur+(ent)?|prev(ious)?|old|last|0$|1$", re.IGNORECASE)


def variables(node: ast.AST) -> list[ast.expr]:
    """The names, and attributes of names, within a node."""
    return [
        each
        for each in ast.walk(node)
        if isinstance(each, ast.Name)
        or (isinstance(each, ast.Attribute) and isinstance(each.value, ast.Name | ast.Attribute))
    ]


def mentions(node: ast.AST, role: re.Pattern[str]) -> bool:
    return any(role.search(name_of(each)) for each in variables(node))


def is_discount(node: ast.AST) -> bool:
    value = getattr(node, "value", None)
    return bool(GAMMA.search(name_of(node))) or (type(value) is float and 0.5 < value < 1)


def is_op(node: ast.AST | None, *operators: type[ast.operator]) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, operators)


def terms(node: ast.expr) -> list[ast.expr]:
    """What is added or subtracted."""
    if isinstance(node, ast.BinOp) and is_op(node, ast.Add, ast.Sub):
        return [*terms(node.left), *terms(node.right)]
    return [node]


def factors(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and is_op(node, ast.Mult):
        return [*factors(node.left), *factors(node.right)]
    return [node]


def target_of(write: ast.Assign | ast.AugAssign) -> ast.expr:
    return write.target if isinstance(write, ast.AugAssign) else write.targets[0]


def pairs(statement: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Each target of an assignment, with its value."""
    if isinstance(statement, ast.Assign):
        target, value = statement.targets[0], statement.value
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            yield from zip(target.elts, value.elts, strict=False)
        else:
            yield target, value


class Suspects:
    def __init__(
        self,
        index: SourceIndex,
        flow: Flow,
        seeds: Sequence[ast.stmt],
        reach: Sequence[ast.stmt],
        message: str,
    ) -> None:
        self.index, self.flow, self.seeds, self.message = index, flow, seeds, message
        self.distance = flow.slice(seeds)
        self.statements = list(dict.fromkeys([*self.distance, *reach]))

    @overload
    def nodes(self, kind: type[Node], /, *, within: int | None = None) -> list[Node]: ...

    @overload
    def nodes(
        self, kind: type[Node], other: type[Other], /, *, within: int | None = None
    ) -> list[Node | Other]: ...

    def nodes(self, *kinds: type[ast.AST], within: int | None = None) -> list[Any]:
        """The nearest first."""
        near = (s for s in self.statements if within is None or self.distance.get(s, 99) <= within)
        return [node for s in near for node in own_nodes(s) if isinstance(node, kinds)]

    def calls(self, *names: str) -> list[ast.Call]:
        return [call for call in self.nodes(ast.Call) if name_of(call) in names]

    def scope(self, node: ast.AST) -> list[ast.stmt]:
        """The statements of the function around a node, or else those outside all functions."""
        function = self.index.function(node)
        return [s for s in self.index.statements if self.index.function(s) is function]

    def visible(self, node: ast.AST) -> list[str]:
        """The variables that could be read there, the most local first."""
        index, found = self.index, list[ast.AST]()
        for scope in (each for each in index.ancestors(node) if isinstance(each, ast.FunctionDef)):
            found += [each for each in ast.walk(scope) if isinstance(each, ast.arg)]
            found += [each for each in variables(scope) if _is_stored(each) or _is_of_self(each)]
        if home := index.around(node, ast.ClassDef):
            found += [each for each in variables(home) if _is_of_self(each) and _is_stored(each)]
        # A line that runs once, as the script loads, can read only what earlier ones have set.
        may_run_later = index.around(node, ast.FunctionDef, ast.Lambda, ast.For, ast.While)
        end = None if may_run_later else index.statements.index(index.statement(node))
        for statement in index.statements[:end]:
            is_global = not index.around(statement, ast.FunctionDef, ast.ClassDef)
            if is_global and index.piece[statement].path == index.piece[node].path:
                found += [
                    n for n in own_nodes(statement) if isinstance(n, ast.Name) and _is_stored(n)
                ]
        return list(dict.fromkeys(getattr(each, "arg", "") or ast.unparse(each) for each in found))

    def named(self, node: ast.AST, role: re.Pattern[str]) -> list[str]:
        """The visible variables whose names suggest a role, the shortest first."""
        fitting = [text for text in self.visible(node) if role.search(text.rpartition(".")[2])]
        return sorted(fitting[:4], key=lambda text: len(text.rpartition(".")[2]))

    def unused(self, node: ast.AST) -> list[str]:
        """Visible variables that no suspect computes with."""
        kinds = ast.BinOp, ast.Compare, ast.Subscript, ast.Call, ast.For, ast.While, ast.If
        computing = (each for each in self.nodes(ast.AST) if isinstance(each, kinds))
        used = {name_of(v) for each in computing for v in own_nodes(each)}
        idle = (text for text in self.visible(node) if text.rpartition(".")[2] not in used)
        return [text for text in idle if text not in ("self", "_")]

    @cached_property
    def writes(self) -> list[ast.Assign | ast.AugAssign]:
        """The nearest statement that stores an entry, and others in its loop, function or table."""
        stores = [
            write
            for write in self.nodes(ast.Assign, ast.AugAssign)
            if isinstance(target_of(write), ast.Subscript) and variables(write.value)
        ]
        tables = [ast.unparse(base(target_of(write))) for write in stores]
        homes = [self.index.around(w, ast.For, ast.While, ast.FunctionDef) for w in stores[:1]]
        return [
            write
            for write, table in zip(stores, tables, strict=True)
            if table == tables[0] or homes[0] in (None, *self.index.ancestors(write))
        ][:4]

    @property
    def tables(self) -> list[str]:
        return list(dict.fromkeys(ast.unparse(base(target_of(w))) for w in self.writes))[:2]

    def is_old(self, node: ast.AST) -> bool:
        """Whether it reads the very entry that is written."""
        if isinstance(node, ast.Name):
            values = [value for s in self.flow.setters(node) for _, value in pairs(s)]
            return (
                len(values) == 1 and not isinstance(values[0], ast.Name) and self.is_old(values[0])
            )
        is_read = isinstance(node, ast.Subscript | ast.Call) and "max" not in ast.unparse(node)
        return is_read and any(_keys(node) == _keys(target_of(write)) for write in self.writes)

    def step_size(self, write: ast.Assign | ast.AugAssign) -> str:
        others = (each for other in (write, *self.writes) for each in ast.walk(other.value))
        products = [factors(each) for each in others if isinstance(each, ast.BinOp)]
        plain = [f for product in products if product[1:] for f in product if not terms(f)[1:]]
        guesses = [self.index.text(each) for each in plain if mentions(each, ALPHA)]
        for node in self.nodes(ast.BinOp):  # or whatever multiplies an error
            if is_op(node, ast.Mult) and any(map(self.is_old, terms(node.right)[1:])):
                guesses.append(self.index.text(factors(node.left)[-1]))
        guesses += self.named(write, ALPHA) + [self.index.text(each) for each in plain]
        return next(iter(guesses), "0.1")

    def reward(self, node: ast.AST) -> list[str]:
        return list(dict.fromkeys([*self._from_step(node, 1), *self.named(node, REWARD)]))[:2]

    def _from_step(self, node: ast.AST, position: int) -> list[str]:
        return [
            ast.unparse(target.elts[position])
            for statement in self.scope(node)
            for target, value in pairs(statement)
            if isinstance(target, ast.Tuple) and name_of(value) == "step" and target.elts[2:]
        ]

    def next_terms(self) -> list[ast.expr]:
        """What may be the next value in a target: first, whatever is multiplied by γ."""
        sums = [node for node in self.nodes(ast.BinOp, within=4) if is_op(node, ast.Add, ast.Sub)]
        added = [term for each in sums for term in terms(each)]
        added += [node.value for node in self.nodes(ast.AugAssign, ast.Assign, within=2)]
        added = [t for term in added for t in _branches(term) if variables(t) and not terms(t)[1:]]
        discounted = [t for t in added if any(map(is_discount, factors(t)))]
        rest = [
            term
            for term in added
            if not (self.is_old(term) or mentions(term, REWARD) or mentions(term, ALPHA))
            and is_op(self.index.parent[self._outside_branch(term)], ast.Add, ast.Sub)
            and not self.index.around(term, ast.Subscript)
        ]
        rest += [n.value for n in self.nodes(ast.AugAssign, within=2) if n not in self.writes]
        # Once a discount shows where the target is, lines that only pick its entries are no part.
        homes = {self.index.statement(term) for term in discounted}
        rest = [term for term in rest if not homes or self.index.statement(term) in homes]
        return list(dict.fromkeys([*discounted, *rest]))

    def _outside_branch(self, node: ast.AST) -> ast.AST:
        parent = self.index.parent[node]
        return parent if isinstance(parent, ast.IfExp) else node

    def successors(self, variable: ast.expr) -> list[str]:
        """The variables that may hold the next state or action, where this holds the present."""
        text, visible = ast.unparse(variable), self.visible(variable)
        assigned = [
            ast.unparse(value)
            for statement in self.flow.setters(variable)
            for target, value in pairs(statement)
            if ast.unparse(target) == text and ast.unparse(value) in visible
        ]
        stem = _EARLIER.sub("", name_of(variable)).strip("_").lower()

        is_past = re.search("prev|old|last", name_of(variable))

        def follows(other: str) -> bool:
            word = other.rpartition(".")[2]
            rest = (
                _NEXT.sub("", word.removeprefix("current") if is_past else word).strip("_").lower()
            )
            is_later = bool(_NEXT.search(word) or _EARLIER.search(name_of(variable)))
            return is_later and bool(rest) and (stem.startswith(rest) or rest.startswith(stem))

        inner = (n for c in self.nodes(ast.comprehension) for n in variables(c.target))
        passing = {text, *map(ast.unparse, inner)}  # no state lives in a comprehension
        alike = [other for other in visible if other not in passing and stem and follows(other)]
        return [other for other in dict.fromkeys([*assigned, *alike]) if other != text][:2]

    def own_flags(self, node: ast.AST) -> list[str]:
        """A function should not come to depend on a script's global."""
        function = self.index.function(node)
        own = {name_of(each) for each in ast.walk(function or self.index.piece[node].tree)}
        return [flag for flag in self.named(node, ENDING) if flag in own or "." in flag]

    def endings(self, node: ast.AST) -> list[str]:
        """Expressions that may say, there, that the episode has just terminated."""
        flags = [*self._from_step(node, 2), *self.own_flags(node)]
        tests: list[str] = []
        loop = self.index.around(node, ast.While, ast.For)
        for each in ast.walk(loop) if loop else ():  # the least nested come first
            if isinstance(each, ast.If) and _leaves(each):
                tests.append(self._of_next_state(each.test))
        if isinstance(loop, ast.While) and not isinstance(loop.test, ast.Constant):
            going_on = loop.test.values if isinstance(loop.test, ast.BoolOp) else [loop.test]
            tests += [negated(self._of_next_state(test)) for test in going_on]
        flags = [flag for flag in flags if flag != "_" and not re.search("goal", flag, re.I)]
        return list(dict.fromkeys([*flags, *tests]))[:4]

    def _of_next_state(self, test: ast.expr) -> str:
        text = ast.unparse(test)
        for variable in (each for each in variables(test) if not mentions(each, REWARD)):
            for successor in self.successors(variable)[:1]:
                whole = rf"(?<![\w.]){re.escape(ast.unparse(variable))}\b"
                text = re.sub(whole, successor, text)
        return text


def negated(test: str) -> str:
    node = ast.parse(test, mode="eval").body
    opposites = {ast.Eq: ast.NotEq, ast.NotEq: ast.Eq, ast.In: ast.NotIn, ast.NotIn: ast.In}
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return ast.unparse(node.operand)
    if isinstance(node, ast.Compare) and (opposite := opposites.get(type(node.ops[0]))):
        return ast.unparse(ast.Compare(node.left, [opposite()], node.comparators[:1]))
    return ast.unparse(ast.UnaryOp(ast.Not(), node))


def _leaves(branch: ast.If) -> bool:
    return any(
        isinstance(each, ast.Break | ast.Return)
        or any(isinstance(getattr(value, "value", None), bool) for _, value in pairs(each))
        for each in branch.body
    )


def _branches(node: ast.expr) -> list[ast.expr]:
    return [node.body, node.orelse] if isinstance(node, ast.IfExp) else [node]


def _keys(node: ast.AST) -> list[str]:
    """The variables that pick an entry, in whichever way the table is read."""
    holder = node.func if isinstance(node, ast.Call) else base(node)
    return sorted({*map(name_of, variables(node))} - {*map(name_of, variables(holder)), "self"})


def _is_stored(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def _is_of_self(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and name_of(node.value) == "self"
