"""Edits that make SARSA play the action that it bootstrapped from, and not draw another."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tdcheck.repair.edits.acting import is_random
from tdcheck.repair.edits.general import Changes
from tdcheck.repair.index import Splice
from tdcheck.repair.slicing import FARTHEST, name_of, own_nodes, stores
from tdcheck.repair.suspects import Suspects, pairs, target_of, variables

KEPT, PROMISED = "next_action", "self.promised_action"


def action_kept(code: Suspects) -> Changes:
    index = code.index
    for statement, kept, naming in _draws_for_the_target(code):
        yield from _played_next(code, statement, kept, naming)
        function = index.function(statement)
        is_looped = index.around(statement, ast.While, ast.For)
        if not function or is_looped or code.flow.has_namesake(function):
            continue
        if any(isinstance(node, ast.Return) for node in ast.walk(function)):
            continue
        # The update is a function of its own, which must hand the action back to the loop.
        handing = [*naming, index.after(function.body[-1], f"return {kept}")]
        if statement not in function.body:
            first = function.body[ast.get_docstring(function) is not None]
            handing.append(index.before(first, f"{kept} = None"))
        for call in code.flow.callers(function):
            if isinstance(caller := index.parent[call], ast.Expr):
                receiving = index.put(call, f"{KEPT} = {index.text(call)}")
                yield from _played_next(code, caller, KEPT, [*handing, receiving])


def action_promised(code: Suspects) -> Changes:
    """An agent keeps the action that it drew for a state, and plays that when it is next asked."""
    index = code.index
    for call in code.nodes(ast.Call, within=FARTHEST):
        home, statement = index.around(call, ast.ClassDef), index.statement(call)
        members = {m.name: m for m in getattr(home, "body", ()) if isinstance(m, ast.FunctionDef)}
        chooser, is_own = members.get(name_of(call)), index.text(call).startswith("self.")
        if not (is_own and chooser and "__init__" in members and call.args and _draws(code, call)):
            continue
        played = {name_of(v) for write in code.writes for v in variables(target_of(write))}
        if chooser.args.args[1:] and not any(name_of(t) in played for t, _ in pairs(statement)):
            # A state may be an array, which is no key.
            following, state = (
                f"str({index.text(call.args[0])})",
                f"str({chooser.args.args[1].arg})",
            )
            first = chooser.body[ast.get_docstring(chooser) is not None]
            unit = index.indent(first).removeprefix(index.indent(chooser))
            naming = [
                index.put(call, KEPT),
                index.before(statement, f"{KEPT} = {index.text(call)}"),
            ]
            named = [index.text(target) for target, value in pairs(statement) if value is call]
            yield [
                *([] if named else naming),
                index.after(statement, f"{PROMISED} = {{{following}: {[*named, KEPT][0]}}}"),
                index.after(members["__init__"].body[-1], f"{PROMISED} = {{}}"),
                index.before(
                    first, f"if {state} in {PROMISED}:\n{unit}return {PROMISED}.pop({state})"
                ),
            ]


def chosen_action_read(code: Suspects) -> Changes:
    """Bootstrap from the action that the function returns, where another variable stands."""
    index = code.index
    for term in (each for each in code.nodes(ast.Subscript, within=3) if not code.is_old(each)):
        returned = (
            getattr(s, "value", None) for s in code.scope(term) if isinstance(s, ast.Return)
        )
        key = term.slice.elts[-1] if isinstance(term.slice, ast.Tuple) else term.slice
        is_summed = isinstance(index.parent[term], ast.BinOp | ast.AugAssign)
        for chosen in (each for each in returned if isinstance(each, ast.Name)):
            if is_summed and isinstance(key, ast.Name) and isinstance(term.ctx, ast.Load):
                yield [index.put(key, chosen.id)]


def chosen_for_next(code: Suspects) -> Changes:
    """An action that is chosen after the step, and before the state is advanced, is the next's."""
    index = code.index
    draws = [s for s in code.statements if any(pairs(s)) and _draws(code, s)]
    for statement in draws:
        is_looped, function = index.around(statement, ast.For, ast.While), index.function(statement)
        for read in (v for _, value in pairs(statement) for v in variables(value)):
            for successor in code.successors(read):
                block, before = index.block(statement), statement.lineno
                known = {ast.unparse(v) for s in block if s.lineno < before for v in stores(s)}
                is_given = (
                    function and not is_looped and code.flow.is_parameter(successor, function)
                )
                if (successor in known or is_given) and ast.unparse(read) not in known:
                    yield [index.put(read, successor)]


def _draws(code: Suspects, node: ast.AST) -> bool:
    """Whether it draws at random, itself or in a function of the project's."""
    called = (each for n in ast.walk(node) for each in code.flow.definitions(n))
    return any(is_random(each) for root in (node, *called) for each in ast.walk(root))


def _draws_for_the_target(code: Suspects) -> Iterator[tuple[ast.stmt, str, list[Splice]]]:
    """Where the action is drawn, its name, and the splices that give it one if it has none."""
    index = code.index
    written = {name_of(each) for write in code.writes for each in variables(target_of(write))}
    written |= {name_of(each) for step in code.calls("step") for each in step.args}
    for node in code.nodes(ast.Name, ast.Call, within=FARTHEST):
        if not isinstance(index.parent[node], ast.Subscript | ast.Tuple | ast.Call):
            continue
        statement = index.statement(node)
        if isinstance(node, ast.Call):
            if code.flow.definitions(node) and _draws(code, node) and code.distance[statement] < 4:
                naming = index.before(statement, f"{KEPT} = {index.text(node)}")
                yield statement, KEPT, [index.put(node, KEPT), naming]
        elif node.id not in written and isinstance(node.ctx, ast.Load):
            for setter in code.flow.setters(node):
                if _draws(code, setter) and any(name_of(t) == node.id for t, _ in pairs(setter)):
                    yield setter, node.id, []


def _played_next(code: Suspects, drawn: ast.stmt, kept: str, splices: list[Splice]) -> Changes:
    index = code.index
    loop = index.around(drawn, ast.While, ast.For)
    if not isinstance(loop, ast.While | ast.For):
        return
    holder = next(each for each in (*loop.body, *loop.orelse) if drawn in ast.walk(each))
    calls = (node for s in loop.body for node in ast.walk(s) if isinstance(node, ast.Call))
    passed = {name_of(argument) for call in calls for argument in call.args} - {kept, ""}
    for statement in (each for each in loop.body if each is not holder and _draws(code, each)):
        inner = [each for each in ast.walk(statement) if isinstance(each, ast.stmt)]
        set_here = {name_of(v): ast.unparse(v) for each in inner for v in stores(each)}
        if statement.lineno > holder.lineno:
            for target, value in (pair for each in inner for pair in pairs(each)):
                if name_of(target) in passed and _draws(code, value):
                    yield [index.put(value, kept), *splices]
        elif not any(
            isinstance(n, ast.Tuple) and isinstance(n.ctx, ast.Store) for n in own_nodes(statement)
        ):
            read = {name_of(each) for each in variables(statement)}
            tosses = [
                each
                for each in loop.body[: loop.body.index(statement)]
                if _draws(code, each) and any(name_of(t) in read for t, _ in pairs(each))
            ]
            moved = [*tosses, statement]
            for action in [text for name, text in set_here.items() if name in passed][-1:]:
                first = [*map(index.unindented, moved)]
                if drawn is not holder and not splices:  # a last step may draw none
                    first.append(f"{kept} = {action}")
                yield [
                    *(index.instead(each, "") for each in reversed(moved)),
                    index.before(loop, "\n".join(first)),
                    index.after(loop.body[-1], f"{action} = {kept}"),
                    *splices,
                ]
