"""Runs a program on a made-up world, in place of whatever of its own cannot be had or run."""

from __future__ import annotations

import ast
import builtins
import copy
import functools
import sys
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

from tdcheck.load import MissingImport
from tdcheck.load.invention import MOVES, Invented, World, is_move, snake_case
from tdcheck.load.placeholders import Inert, Missing, is_loaded_code
from tdcheck.model.own_run import Invention
from tdcheck.observe.leads import Function, Leads, has_update, name_of
from tdcheck.observe.steering import PILOT, only_gives_up

INVENTOR = "_tdcheck_inventor"  # the builtin that holds it
_MAKING_ARRAYS = (np.array, np.asarray, np.zeros, np.ones, np.full)


class Inventor:
    """What the program calls."""

    Failure = (Exception, MissingImport)

    def __init__(self, seed: int, is_own: Callable[[BaseException], bool]) -> None:
        self.world, self._is_own = World(seed), is_own
        self.assigned = self.world.assigned
        self.classes: set[str] = set()  # of the program's own worlds

    def invention(self) -> Invention:
        world = self.world
        uses = world.has_computed, world.was_measured, world.has_improvised
        return Invention([*world.stands_for], *uses)

    def argument(self, name: str) -> Any:
        return self.assigned(self.world.thing(f"`{name}`"), name)

    def callee(self, function: Any, name: str, is_unheard: bool) -> Any:
        """`is_unheard`: the program does nothing with the answer."""
        if any(function is each for each in _MAKING_ARRAYS):
            return _given_no_sequence(function)
        if is_unheard and isinstance(function, Invented | Missing) and not is_move(name):
            return function if isinstance(function, Inert) else Inert(name)
        if isinstance(function, type) and function.__name__ in self.classes:
            self.world.was_measured = True  # for all that we know of what it shows
            return self.world.thing(f"`{name}`")
        if not isinstance(function, Missing) or isinstance(function, Inert):
            return function
        thing = self.world.thing(function._stands_for)
        return thing if name[:1].isupper() else getattr(thing, name.strip("_"))

    def instead(self, is_aside: bool, is_handled: bool, is_heard: bool, *read: str) -> Invented:
        """For a statement that needs what is absent, or that cannot cope with what was made up."""
        error, world = sys.exception(), self.world
        assert error
        if isinstance(error, MissingImport):
            return world.thing(error.name)
        if isinstance(error, OSError | ImportError) and is_aside and not is_handled:
            return world.thing("its data", "data")
        frames = [f for f, _ in traceback.walk_tb(error.__traceback__) if is_loaded_code(f)]
        used = [*map(frames[0].f_locals.get, read)]
        used += [value for frame in frames[1:] for value in frame.f_locals.values()]
        made_up = [each for each in used if isinstance(each, Invented)]
        if not (made_up and is_aside) or isinstance(error, NameError) or self._is_own(error):
            raise error
        if is_heard:
            world.was_measured = world.has_improvised = True
        views = [each for each in made_up if each._kind == "view"]
        return world.view(views[0]._state) if views else made_up[0]


def _given_no_sequence(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def making(*args: Any, **kwargs: Any) -> Any:
        if not (args and isinstance(args[0], Invented)):
            return function(*args, **kwargs)
        is_copy = "array" in function.__name__
        return args[0] if is_copy else function(int(args[0]), *args[1:], **kwargs)

    return making


def _call(name: str, *arguments: ast.expr | str | bool) -> ast.Call:
    given = [each if isinstance(each, ast.expr) else ast.Constant(each) for each in arguments]
    return ast.Call(ast.Attribute(ast.Name(INVENTOR, ast.Load()), name, ast.Load()), given, [])


def _is_ours(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func).startswith("_tdcheck_")


class Inventing(ast.NodeTransformer):
    def __init__(self, inventor: Inventor, leads: Leads, file: str) -> None:
        self._inventor, self._leads, self._file = inventor, leads, file
        self._is_handled = False  # its author has said what is to happen if this fails
        self._unheard: ast.expr | None = None

    def visit(self, node: ast.AST) -> Any:
        changed = ast.copy_location(super().visit(node), node)
        return ast.fix_missing_locations(changed) if isinstance(node, ast.stmt) else changed

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        methods = (snake_case(each.name) for each in node.body if isinstance(each, Function))
        learns = has_update(node) or self._leads.weight([node], self._file)
        if any(map(MOVES.match, methods)) and not learns:
            self._inventor.classes.add(node.name)
        return self.generic_visit(node)

    def visit_Try(self, node: ast.Try) -> ast.AST:
        outer = self._is_handled
        is_its_authors = any(PILOT not in ast.dump(each) for each in node.handlers)
        self._is_handled |= is_its_authors and not only_gives_up(node)
        self.generic_visit(node)
        self._is_handled = outer
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        is_plain = _is_ours(node) or getattr(node.func, "id", "") in vars(builtins)
        self.generic_visit(node)
        if not is_plain:
            node.func = _call("callee", node.func, name_of(node.func), node is self._unheard)
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        self._unheard = node.value
        return node if _is_ours(node.value) else self._guarded(node, ast.Expr(self._instead(node)))

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        instead, target = self._instead(node), node.targets[0]
        if any(isinstance(n, ast.Subscript | ast.Call) for t in node.targets for n in ast.walk(t)):
            return self.generic_visit(node)
        names = [name_of(each) for each in getattr(target, "elts", [target])]
        targets = copy.deepcopy(node.targets)  # each is rewritten in place
        guard = self._guarded(node, ast.Assign(targets, _call("assigned", instead, *names)))
        if isinstance(node.value, ast.Call | ast.Attribute) or names[1:]:
            node.value = _call("assigned", node.value, *names)
        return guard

    def _instead(self, node: ast.stmt) -> ast.Call:
        read = [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]
        is_aside = not self._leads.weight([node], self._file)
        return _call("instead", is_aside, self._is_handled, isinstance(node, ast.Assign), *read)

    def _guarded(self, node: ast.stmt, instead: ast.stmt) -> ast.stmt:
        self.generic_visit(node)
        failure = ast.Attribute(ast.Name(INVENTOR, ast.Load()), "Failure", ast.Load())
        return ast.Try([node], [ast.ExceptHandler(failure, None, [instead])], [], [])
