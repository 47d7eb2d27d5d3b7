"""Edits to eligibility traces."""

from __future__ import annotations

import ast
import re

from tdcheck.repair.edits.general import Changes
from tdcheck.repair.slicing import base, name_of
from tdcheck.repair.suspects import GAMMA, Suspects, factors, mentions, pairs, target_of, variables

_LAMBDA = re.compile(r"lam|lmb|λ|trace_?decay", re.IGNORECASE)


def _decays(code: Suspects) -> list[ast.Assign | ast.AugAssign]:
    """The statements that multiply a variable by λ or γ, and add nothing."""
    return [
        each
        for each in code.nodes(ast.Assign, ast.AugAssign)
        if mentions(each.value, _LAMBDA) or mentions(each.value, GAMMA)
        if not any(isinstance(node, ast.Add | ast.Sub) for node in ast.walk(each))
        if isinstance(each, ast.AugAssign)
        or name_of(base(target_of(each))) in map(name_of, map(base, factors(each.value)))
        if isinstance(each, ast.AugAssign) or factors(each.value)[1:]
    ]


def decayed_by_both(code: Suspects) -> Changes:
    for decay in _decays(code):
        entry = code.index.text(target_of(decay))
        named = code.named(decay, _LAMBDA)
        gammas = [each for each in code.named(decay, GAMMA) if each not in named]
        for gamma, lam in zip(gammas[:1], named, strict=False):
            yield [code.index.put(decay, f"{entry} *= {gamma} * {lam}")]


def cleared(code: Suspects) -> Changes:
    """Make the traces anew wherever the env is reset."""
    index = code.index
    for name in dict.fromkeys(name_of(base(target_of(decay))) for decay in _decays(code)):
        made = [
            statement
            for statement in index.statements
            for target, value in pairs(statement)
            if name_of(target) == name and name not in map(name_of, variables(value))
        ]
        resets = map(index.statement, code.calls("reset"))
        # A function may play one episode.
        repeated = (r for r in resets if index.around(r, ast.For, ast.While, ast.FunctionDef))
        for start in repeated if made else ():
            home = index.around(made[0], ast.ClassDef)
            if index.around(start, ast.ClassDef) is home:
                yield [index.after(start, index.unindented(made[0]))]
            elif agent := _agent(code, start, home):  # it does not know what its traces are made of
                for emptying in (" *= 0", ".clear()"):
                    yield [index.after(start, f"{agent}.{name}{emptying}")]


def _agent(code: Suspects, start: ast.stmt, home: ast.ClassDef | None) -> str:
    """What the code around a reset calls the methods of this class on."""
    members = {getattr(member, "name", None) for member in getattr(home, "body", ())}
    loop = code.index.around(start, ast.For, ast.While, ast.FunctionDef) or start
    called = (n.func for n in ast.walk(loop) if isinstance(n, ast.Call) and name_of(n) in members)
    return next((ast.unparse(f.value) for f in called if isinstance(f, ast.Attribute)), "")
