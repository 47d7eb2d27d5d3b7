"""A trace that nothing in the loop of episodes could clear."""

from __future__ import annotations

import ast

from tdcheck.backups.signs import is_lambda
from tdcheck.load.invention import is_restart
from tdcheck.model.names import is_discount
from tdcheck.observe.leads import Loop, name_of
from tdcheck.symbolic.flows import Step, is_coin
from tdcheck.symbolic.symbols import Symbol, table_of, within
from tdcheck.symbolic.updates import ranked_row
from tdcheck.symbolic.walking import Passage

_UNKNOWN = ("input", "carried", "looped", "attribute", "answer")


def uncleared_trace(step: Step) -> str:
    """Its name, if the step moves along one."""
    update, trail = step.update, step.update.walk.trail
    here = next((each for each in trail if each.statement.lineno == update.spot.line), None)
    ending = [index for index, loop in enumerate(here.loops if here else ()) if _can_end(loop)]
    if not (here and ending and ending[-1]):
        return ""
    steps = here.loops[: ending[-1] + 1]
    episode = [each for each in trail if each.loops[: len(steps) - 1] == steps[:-1]]
    if not _starts_anew(step, [each for each in episode if steps[-1] not in each.loops]):
        return ""
    for value in within(*update.inputs, parts_of=_stored):
        names = update.names(value.parts[0] if value.cell else table_of(value))
        names = names | update.names(value) if value.kind == "attribute" else names
        uses = [each for each in episode if names.intersection(_names(each.statement))]
        if any(_fades(each.statement, names) for each in uses):
            is_kept = all(_keeps(each, names, steps, here.tests) for each in uses)
            held = (n for each in uses for n in ast.walk(each.statement) if name_of(n) in names)
            is_held = any(isinstance(node, ast.Attribute) for node in held)
            return min(names) if is_kept and not (is_held and update.walk.notes.is_exposed) else ""
    return ""


def _stored(value: Symbol) -> list[Symbol]:
    return value.operands if value.kind in ("arithmetic", "choice", "stored") else []


def _can_end(loop: Loop) -> bool:
    return isinstance(loop, ast.While) or ast.Break in map(type, ast.walk(loop))


def _starts_anew(step: Step, between: list[Passage]) -> bool:
    """A task that never ends may be run in stretches too, and keeps its trace."""
    sources = step.update.walk.sources
    firsts = [first for key in step.own[:1] for first in sources.get(key, ())[1:]]
    is_fixed = firsts and not any(each.kind in _UNKNOWN for each in within(*firsts))
    return bool(is_fixed) or any(is_restart(n) for each in between for n in _names(each.statement))


def _names(node: ast.AST) -> set[str]:
    return set(map(name_of, ast.walk(node)))


def _base(node: ast.AST) -> str:
    while isinstance(node, ast.Subscript) or name_of(node) in ("loc", "iloc", "at"):
        node = node.value  # type: ignore[attr-defined]
    return name_of(node)


def _factors(node: ast.expr) -> list[ast.expr]:
    is_product = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult)
    return [*_factors(node.left), *_factors(node.right)] if is_product else [node]  # type: ignore[attr-defined]


def _fades(statement: ast.stmt, names: set[str]) -> bool:
    """Whether it multiplies the trace by λ and γ alone. A flag among them might clear it."""
    match statement:
        case ast.AugAssign(target, ast.Mult(), value):
            factors = [target, *_factors(value)]
        case ast.Assign([target], value):
            factors = _factors(value)
        case _:
            return False
    rates = [name_of(each) for each in factors if _base(each) not in names]
    is_own = _base(target) in names and len(rates) == len(factors) - 1
    return (
        is_own and any(map(is_lambda, rates)) and all(is_lambda(n) or is_discount(n) for n in rates)
    )


def _keeps(
    use: Passage, names: set[str], steps: tuple[Loop, ...], tests: tuple[Symbol, ...]
) -> bool:
    statement = use.statement
    if any(map(_is_about_exploring, {*use.tests} - {*tests})) and use.loops[: len(steps)] == steps:
        return True  # Watkins's cut comes at an episode's end only by chance
    if not isinstance(statement, ast.Assign | ast.AugAssign | ast.Return):
        return False
    calls = (node for node in ast.walk(statement) if isinstance(node, ast.Call))
    if any(names.intersection(_names(call)) for call in calls):
        return False
    targets = getattr(statement, "targets", [getattr(statement, "target", statement)])
    written = [part for each in targets for part in getattr(each, "elts", [each])]
    written = [each for each in written if _base(each) in names]
    if not written:  # it may get another name
        row = getattr(statement.value, "value", None)
        return names.isdisjoint((name_of(statement.value), name_of(row))) or _is_entry(statement)
    # What every step does to one entry or row marks it.
    is_each_step = use.loops == steps and {*use.tests} <= {*tests}
    marks = is_each_step and all(map(_is_part, written))
    return marks or _fades(statement, names)


def _is_about_exploring(test: Symbol) -> bool:
    test = test.operands[0] if test.kind == "not" else test
    if test.kind == "choice":
        return is_coin(test.parts[0]) and all(side.kind == "constant" for side in test.parts[1:])
    if test.kind != "comparison" or test.parts[0] not in ("Eq", "NotEq"):
        return is_coin(test)
    return all(map(_is_an_action, test.operands))


def _is_an_action(value: Symbol) -> bool:
    """Drawn or ranked, whether or not the episode is over."""
    if value.kind == "choice":
        return is_coin(value.parts[0]) and all(map(_is_an_action, value.parts[1:]))
    return value.kind == "draw" or ranked_row(value) is not value


def _is_entry(statement: ast.Assign | ast.AugAssign | ast.Return) -> bool:
    keys = getattr(getattr(statement.value, "slice", None), "elts", ())
    return bool(keys) and ast.Slice not in map(type, keys)


def _is_part(target: ast.expr) -> bool:
    key = getattr(target, "slice", ast.Slice())
    return isinstance(getattr(key, "elts", [key])[0], ast.Name | ast.Attribute | ast.Call)
