"""What code does, told from its syntax: where it steps an env, and where it updates a table."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache

from tdcheck.drive import names

Loop = ast.For | ast.While
Test = Callable[[ast.AST], bool]


@lru_cache(maxsize=8192)
def within(node: ast.AST) -> tuple[ast.AST, ...]:
    """A node and all under it, but for the definitions at a module's top level."""
    if isinstance(node, ast.Module):
        own = (n for n in node.body if not isinstance(n, ast.FunctionDef | ast.ClassDef))
        return tuple(inner for statement in own for inner in within(statement))
    return tuple(ast.walk(node))


def name_of(node: ast.AST | None) -> str:
    """The name that an expression goes by: `x`, `self.x` and `config["x"]` are all x."""
    if isinstance(node, ast.Subscript):
        key = getattr(node.slice, "value", None)
        return key if isinstance(key, str) else ""
    return str(getattr(node, "id", "") or getattr(node, "attr", ""))


def mentions(node: ast.AST) -> set[str]:
    return {name_of(inner) for inner in within(node)} - {""}


def callee(node: ast.AST) -> str:
    return name_of(node.func) if isinstance(node, ast.Call) else ""


def base_of(node: ast.AST) -> str:
    """The name of the table in `self.Q[s][a]` or `table.loc[s, a]`."""
    while isinstance(node, ast.Subscript) or name_of(node) in ("loc", "iloc", "at", "ix"):
        node = getattr(node, "value", node)
        if isinstance(node, ast.Name):
            break
    return name_of(node)


def targets(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.AugAssign | ast.AnnAssign):
        return [node.target]
    return node.targets if isinstance(node, ast.Assign) else []


def steps(node: ast.AST) -> bool:
    """An env's `step` takes one argument; an agent's takes more."""
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute):
        return False
    owner = names.setting_role(name_of(node.func.value))
    return node.func.attr == "step" and len(node.args + node.keywords) == 1 and owner != "agent"


def resets(node: ast.AST) -> bool:
    return callee(node) == "reset"


def updates(node: ast.AST) -> bool:
    """Whether a statement looks like a write of something learned into a table."""
    if callee(node) and names.snake(callee(node)).startswith(("set_q", "set_value")):
        return True
    for target in targets(node):
        table, value = names.snake(base_of(target)), getattr(node, "value", None)
        if not isinstance(target, ast.Subscript) or value is None or _is_blank(value):
            continue
        if names.VALUE_TABLE.search(table) and not names.BOOKKEEPING.search(table):
            return True
        roles = {names.setting_role(name) for name in mentions(value)}
        if roles & {"alpha", "gamma"} and not names.BOOKKEEPING.search(table):
            return True
        if name_of(target):  # one of its statistics, such as `metrics["wins"]`
            continue
        again = isinstance(node, ast.AugAssign) or base_of(target) in mentions(value)
        inner = [n.op for n in within(value) if isinstance(n, ast.BinOp)]
        is_mixed = base_of(target) in mentions(value) and any(
            isinstance(op, ast.Mult) for op in inner
        )
        if len(inner) > 1 and (
            is_mixed or (again and any(isinstance(op, ast.Sub) for op in inner))
        ):
            return True
    return False


def _is_blank(value: ast.AST) -> bool:
    """Whether an expression is of the kind that initialises a row."""
    makers = {"zeros", "ones", "full", "rand", "random", "uniform", "randn", "normal", "dict"}
    literal = ast.Constant | ast.List | ast.Dict | ast.ListComp | ast.DictComp
    first = (
        value.left if isinstance(value, ast.BinOp) and isinstance(value.left, ast.List) else value
    )
    return isinstance(first, literal) or callee(value) in makers


@lru_cache(maxsize=8192)
def _used_names(tree: ast.AST) -> set[str]:
    """The names by which some code may call a function, or pass one on."""
    nodes = within(tree)
    local = {n.arg for n in nodes if isinstance(n, ast.arg)}
    local |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    calls = (n for n in nodes if isinstance(n, ast.Call) and not steps(n) and not resets(n))
    methods = {call.func.attr for call in calls if isinstance(call.func, ast.Attribute)}
    return {n.id for n in nodes if isinstance(n, ast.Name)} - local | methods


class Syntax:
    """Calls are matched to definitions by name alone."""

    def __init__(self, trees: Iterable[ast.AST]) -> None:
        self.trees = list(trees)
        self.nodes = [node for tree in self.trees for node in within(tree)]
        self._defined: dict[str, list[ast.AST]] = {}
        for node in self.nodes:
            if isinstance(node, ast.FunctionDef):
                self._defined.setdefault(node.name, []).append(node)
        for node in self.nodes:  # a parameter stands for the function that is its default
            if isinstance(node, ast.arguments):
                for parameter, default in zip(node.args[::-1], node.defaults[::-1], strict=False):
                    if isinstance(default, ast.Name) and default.id in self._defined:
                        self._defined.setdefault(parameter.arg, self._defined[default.id])
        self._reached: dict[ast.AST, list[ast.AST]] = {}
        self._does: dict[tuple[ast.AST, Test], bool] = {}

    def reached(self, node: ast.AST) -> list[ast.AST]:
        """A node, and the functions that it calls or passes on, however indirectly."""
        if node not in self._reached:
            found = [node]
            for tree in found:
                used = _used_names(tree)
                found += [
                    d for n in sorted(used) for d in self._defined.get(n, ()) if d not in found
                ]
            self._reached[node] = found
        return self._reached[node]

    def find(self, node: ast.AST, test: Test) -> Iterator[ast.AST]:
        return (inner for tree in self.reached(node) for inner in within(tree) if test(inner))

    def does(self, node: ast.AST, test: Test) -> bool:
        if (node, test) not in self._does:
            self._does[node, test] = any(self.find(node, test))
        return self._does[node, test]

    def is_stepping_loop(self, node: ast.AST) -> bool:
        return isinstance(node, Loop | ast.ListComp) and self.does(node, steps)

    def is_episode_loop(self, node: ast.AST) -> bool:
        """A loop that plays many episodes."""
        return self.is_stepping_loop(node) and (self.does(node, resets) or self.nests(node))

    def nests(self, loop: ast.AST) -> bool:
        return any(inner is not loop for inner in self.find(loop, self.is_stepping_loop))

    def only_measures(self, loop: ast.AST) -> bool:
        """Whether a loop over episodes learns nothing, while another does."""
        others = (other for other in self.stepping_loops if self.nests(other))
        return not self.does(loop, updates) and any(self.does(other, updates) for other in others)

    def is_loop_of_runs(self, loop: ast.AST) -> bool:
        inner = (other for other in self.find(loop, self.is_episode_loop) if other is not loop)
        return any(self.nests(other) and not self.only_measures(other) for other in inner)

    @cached_property
    def stepping_loops(self) -> list[Loop]:
        return [n for n in self.nodes if isinstance(n, Loop) and self.is_stepping_loop(n)]

    def evaluations(self, tree: ast.AST) -> Iterator[ast.AST]:
        """The parts of a function that play the env only to see how well the agent does."""
        nodes = within(tree)
        loops = [n for n in nodes if isinstance(n, Loop) and self.is_stepping_loop(n)]
        training = [loop for loop in loops if self.does(loop, updates)]
        learns_as_it_steps = any(map(self._steps_directly, training))
        for node in nodes if training else ():
            if isinstance(node, ast.Call) and callee(node) in self._defined:
                calls = (n for n in nodes if isinstance(n, ast.Call) and n not in within(node))
                named = bool(names.NOT_TRAINING.search(names.snake(callee(node)))) and any(
                    self.does(other, steps) for other in calls
                )
                flagged = any(_switches_learning_off(keyword) for keyword in node.keywords)
            elif node in loops:
                named, flagged = False, False
            else:
                continue
            if not self.does(node, steps) or not (flagged or not self.does(node, updates)):
                continue
            apart = not any(node in within(loop) for loop in training)
            # With a single reset, it is the rest of an episode that has an exploring start.
            restarts = self.does(node, resets) or any(
                len({*self.find(loop, resets)}) > 1 for loop in training
            )
            if flagged or named or apart or (learns_as_it_steps and restarts and self._ends(node)):
                yield node

    def _steps_directly(self, loop: ast.AST) -> bool:
        """Whether each turn of a loop takes one step, whatever episodes it also plays."""
        inner = [n for n in within(loop) if n is not loop and self.is_stepping_loop(n)]
        nested = {node for other in inner for node in within(other)}
        calls = (n for n in within(loop) if isinstance(n, ast.Call) and n not in nested)
        return any(self.does(c, steps) and not self.does(c, self.is_stepping_loop) for c in calls)

    def _ends(self, node: ast.AST) -> bool:
        return isinstance(node, Loop) or self.does(node, self.is_stepping_loop)


def _switches_learning_off(keyword: ast.keyword) -> bool:
    value, name = getattr(keyword.value, "value", None), names.snake(keyword.arg or "")
    if value is False:
        return name.removeprefix("is_").startswith(("train", "learn", "update"))
    return value is True and names.NOT_TRAINING.search(name) is not None and name[0] in "et"
