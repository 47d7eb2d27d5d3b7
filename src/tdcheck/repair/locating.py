"""Where in the code to look for a fault, and how to show that place when no fix is found."""

from __future__ import annotations

import ast
from collections.abc import Container
from itertools import islice
from pathlib import Path

from tdcheck.model.report import Finding, Report
from tdcheck.repair.edits import changes_for, is_near, place_of
from tdcheck.repair.edits.acting import chooses
from tdcheck.repair.index import SourceIndex
from tdcheck.repair.slicing import Flow, name_of, own_nodes
from tdcheck.repair.suspects import Suspects, factors, is_discount, target_of, variables

WHOLE = 20  # lines; a longer function is shown only where it is marked
MOST_MARKED = 12
UNNAMED = ("wrong-update", "wrong-terminal", "wrong-truncation", "crash")
OF_THE_TABLE = ("integer-table", "shared-rows")  # it is made far from where it is written
OF_THE_NEXT_VALUE = (
    *("max-over-unplayed", "zero-taken-for-unknown", "next-state-not-reached"),
    "max-over-outcomes",
    *("probabilities-not-normalised", "greedy-weight-misplaced", "target-action-not-greedy"),
)


def suspects_of(fault: Finding, report: Report, index: SourceIndex, path: Path) -> Suspects:
    flow = Flow(index)
    at = index.at(Path(fault.file), fault.line)
    target = index.at(Path(report.file), report.line)
    scopes: list[ast.AST] = [piece.tree for piece in index.pieces if piece.path == path]
    if isinstance(target, ast.FunctionDef | ast.ClassDef):
        scopes = [index.around(target, ast.ClassDef) or target]
    if at and (function := index.function(at)):
        scopes = [function, *scopes]
        scopes += filter(None, map(index.function, flow.callers(function)))
    reach = flow.reach(scopes)
    if not any(index.around(statement, ast.For, ast.While, ast.FunctionDef) for statement in reach):
        reach = index.statements  # nothing in the file calls the code that was checked
    if fault.check == "exploration":
        near = flow.slice(_choices(reach, flow))
        seeds = list(filter(chooses, near)) or list(filter(chooses, reach))
        seeds = [seed for seed in seeds if index.piece[seed].path == path] or seeds
        seeds = [at, *seeds] if at and chooses(at) else seeds
    elif at and not isinstance(at, ast.FunctionDef | ast.ClassDef):
        seeds = [*_calls_of_setter(at, reach, flow, index), at]
    elif fault.check == "protocol":
        seeds = [s for s in reach if any(name_of(n) in ("step", "reset") for n in own_nodes(s))]
    else:
        stores = [s for s in reach if isinstance(s, ast.Assign | ast.AugAssign)]
        seeds = [s for s in stores if isinstance(target_of(s), ast.Subscript)]
        seeds = seeds or [s for s in reach if isinstance(s, ast.Return)]
    return Suspects(index, flow, seeds, reach, fault.message)


def _choices(reach: list[ast.stmt], flow: Flow) -> list[ast.stmt]:
    """What sets an action that the env is stepped with. The env's own draws are no part of it."""
    calls = (n for s in reach for n in own_nodes(s) if isinstance(n, ast.Call))
    played = (call.args[-1] for call in calls if name_of(call) == "step" and call.args)
    return [setter for action in played for v in variables(action) for setter in flow.setters(v)]


def pointed(fault: Finding, code: Suspects, refuted: Container[tuple[Path, int]] = ()) -> Suspects:
    """With the likeliest line first: where the fault's own first edit falls, or else its term.

    The line that stores a wrong value is often right, and only passes it on. `refuted` has the
    lines at which an edit was tried, and did no good.
    """
    first: list[ast.stmt | None] = []
    if fault.id in OF_THE_NEXT_VALUE:
        first = [_source_of(term, code) for term in code.next_terms()[:1]]
    elif fault.id == "terminal-value-not-zero":  # its edits guess at a flag, and may fall anywhere
        first = [code.index.statement(term) for term in code.next_terms()[:1]]
    elif fault.id not in UNNAMED:
        changes = changes_for(fault.id, code)
        left = islice((c for c in changes if (c[0].piece.path, c[0].line) not in refuted), 1)
        first = [place_of(c, code) for c in left if is_near(c, code) or fault.id in OF_THE_TABLE]
    seeds = [*dict.fromkeys(filter(None, [*first, *code.seeds]))]
    return Suspects(code.index, code.flow, seeds, code.statements, code.message)


def _source_of(term: ast.expr, code: Suspects) -> ast.stmt:
    """The line that reads the next value from the table, where a term only names it."""
    for name in (each for each in factors(term) if not is_discount(each)):
        setters = code.flow.setters(name) if isinstance(name, ast.Name) else []
        for setter in setters:
            if any(isinstance(node, ast.Subscript | ast.Call) for node in own_nodes(setter)):
                return setter
    return code.index.statement(term)


def _calls_of_setter(
    store: ast.stmt, reach: list[ast.stmt], flow: Flow, index: SourceIndex
) -> list[ast.stmt]:
    """A function that only stores what it is given is never where the fault lies."""
    function, value = index.function(store), getattr(store, "value", None)
    if not (function and isinstance(value, ast.Name) and flow.is_parameter(value.id, function)):
        return []
    calls = (call for call in flow.callers(function) if function in flow.definitions(call))
    home = index.around(function, ast.ClassDef)
    near = sorted(calls, key=lambda call: index.around(call, ast.ClassDef) is not home)
    is_bare = isinstance(store, ast.Assign) and not flow.setters(value)
    return [each for each in map(index.statement, near) if each in reach][:is_bare]


def _feeding(code: Suspects) -> list[ast.stmt]:
    """The seeds, and what computes their numbers. What only picks an entry is left out."""
    index, found = code.index, list(code.seeds)
    for statement in found:
        is_source = any(name_of(node) in ("step", "reset") for node in own_nodes(statement))
        for node in () if is_source else own_nodes(statement):
            is_read = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
            if is_read and not index.around(node, ast.Subscript):
                found += [each for each in code.flow.setters(node) if each not in found]
    return found


def last_own_line(statement: ast.stmt) -> int:
    """Without the lines of the statements inside it."""
    parts = (node for node in own_nodes(statement) if node is not statement)
    return max([statement.lineno, *(getattr(node, "end_lineno", 0) for node in parts)])


def listing(code: Suspects) -> tuple[str, ...]:
    """The function around the fault, with a mark on each line that feeds the wrong value."""
    index = code.index
    if not code.seeds:
        return ()
    seed = code.seeds[0]
    piece = index.piece[seed]
    outermost = [each for each in (seed, *index.ancestors(seed)) if isinstance(each, ast.stmt)][-1]
    scope = index.function(seed) or outermost
    inside = set(ast.walk(scope))
    near = [statement for statement in _feeding(code) if statement in inside]
    marked: set[int] = set()
    for statement in near[:MOST_MARKED]:
        marked.update(range(statement.lineno, last_own_line(statement) + 1))
    numbers = range(scope.lineno, (scope.end_lineno or scope.lineno) + 1)
    shown = numbers if len(numbers) <= WHOLE else sorted({scope.lineno, *marked})[:WHOLE]
    lines = [line[scope.col_offset :].expandtabs(4) for line in piece.text.split("\n")]
    width = len(str(piece.offset + numbers[-1]))
    rows = (f"{' >'[n in marked]} {piece.offset + n:{width}}  {lines[n - 1]}" for n in shown)
    heading = f"No small edit was found. In {piece.path.name}, the marked lines lead to it:"
    return heading, *(row.rstrip() for row in rows)
