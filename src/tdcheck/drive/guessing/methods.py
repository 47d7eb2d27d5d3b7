"""Finds the parts of an agent class: the methods that act, learn, loop and tidy up."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tdcheck.drive.code import UserCode, methods, required, tree_of
from tdcheck.drive.guessing import names
from tdcheck.drive.guessing.experience import WHOLES, experience_roles
from tdcheck.drive.guessing.planners import plans
from tdcheck.drive.guessing.syntax import (
    Test,
    base_of,
    callee,
    draws,
    name_of,
    steps,
    targets,
    updates,
    within,
)

_LEARNS = r"update|learn|observe|train|backup|^step$|fit"
_STORES = r"store|remember|record|add|append|push|observe"
_ACTS = r"act|choose|select|greedy|policy|sample|pick|decide|move|behav"
_NOT_ACTS = r"prob|value|legal|possible|valid|update|^set_"
_EXPLOITS = r"best|optimal|^(get_)?greedy|max|random|exploit|test|eval"
_ENDS = (
    r"(decay|anneal|reduce|decrease|update)_?(eps|explor|alpha|lr|learning_r)|(eps|alpha)\w*_decay"
    r"|^decay$|(end|finish|stop)\w*_episode|episode_(end|done)"
)
_STARTS = r"(start|begin|new|init)_episode|episode_start|^reset|^(agent_)?start$"
_SETS_UP = r"^(init|initiali[sz]e|create|build|set_?up)_?(q|v|table)|^agent_init$"


class AgentMethods(NamedTuple):
    """Each part names its methods, of which most parts have at most one."""

    set_up: tuple[str, ...] = ()
    before: tuple[str, ...] = ()  # each episode; it may give the first action
    act: tuple[str, ...] = ()
    learn: tuple[str, ...] = ()  # is given each step, and may give the next action
    end: tuple[str, ...] = ()  # is given the last step in its place, as in RL-Glue
    finish: tuple[str, ...] = ()  # learns from a whole episode, given or stored
    after: tuple[str, ...] = ()


def is_unfilled(tree: ast.AST) -> bool:
    def is_idle(line: ast.stmt) -> bool:
        value = getattr(line, "value", None)
        is_empty = isinstance(value, ast.Constant | None) or callee(value) == "raiseNotDefined"
        return isinstance(line, ast.Pass | ast.Raise | ast.Expr | ast.Return) and is_empty

    return isinstance(tree, ast.FunctionDef) and all(map(is_idle, tree.body))


def _named(pattern: str, candidates: Iterable[str]) -> list[str]:
    return [name for name in candidates if re.search(pattern, names.snake(name))]


class ClassOutline:
    def __init__(self, kind: type, bound: Mapping[str, object]) -> None:
        code = UserCode([kind])
        self.syntax = code.syntax
        self.functions = {
            name: method
            for name, method in methods(kind).items()
            if not name.startswith("__") and code.owns(method.__code__.co_filename)
            if not isinstance(getattr(kind, name, None), property)
        }
        self.trees = {name: tree_of(method) for name, method in self.functions.items()}
        self._roles = {n: {*experience_roles(m, bound).values()} for n, m in self.functions.items()}
        self._local = [name for name in self.trees if not self.does(name, steps)]
        learners = [name for name in self._local if self.does(name, updates)]
        self._learners = learners or [n for n in _named(_LEARNS, self._local) if self._roles[n]]
        self._learners += _named("^agent_step$", set(self._local) - set(self._learners))
        self._stepwise = [n for n in self._learners if self._roles[n] & {"reward", "transition"}]

    def does(self, name: str, test: Test) -> bool:
        return self.syntax.does(self.trees[name], test)

    def is_called(self, name: str, callers: Iterable[str]) -> bool:
        reached = (self.syntax.reached(self.trees[other]) for other in callers if other != name)
        return any(self.trees[name] in trees for trees in reached)

    def _outermost(self, candidates: list[str]) -> list[str]:
        """Those that no other calls come first, and public ones before private."""
        return sorted(candidates, key=lambda n: (self.is_called(n, candidates), n.startswith("_")))

    def loops(self) -> list[str]:
        """The innermost methods that play many episodes; or else the outermost that play one."""
        stepping = [name for name in self.trees if name not in self._local]
        training = [n for n in stepping if self.does(n, updates)] or _named(
            "^(train|learn|fit)", stepping
        )
        training = [
            n for n in training if not names.NOT_TRAINING.search(names.snake(n))
        ] or training
        if whole := [name for name in training if self.does(name, self.syntax.is_episode_loop)]:
            return [n for n in whole if not any(self.is_called(other, [n]) for other in whole)]
        looping = [name for name in training if self.does(name, self.syntax.is_stepping_loop)]
        return [name for name in looping if not self.is_called(name, looping)]

    def planners(self) -> list[str]:
        """One with an α learns from samples, and may plan only on the side."""
        if "alpha" in names.roles(map(name_of, self.syntax.nodes)):
            return []
        found = [
            n for n, method in self.functions.items() if n[0] != "_" and plans(method, self.syntax)
        ]
        return [name for name in found if not self.is_called(name, found)]

    def rules(self) -> list[str]:
        """Its whole rules for learning from a step, if it has several to choose from."""
        told = (n for n in self._stepwise if {"state", "next_state"} <= self._roles[n])
        whole = [name for name in told if name[0] != "_" and not self.is_called(name, self.trees)]
        return whole if len(whole) > 1 else []

    def agent_methods(self, rule: str = "") -> AgentMethods:
        roles, local = self._roles, self._local
        whole = [name for name in self._learners if roles[name] & WHOLES]
        bare = [n for n in _named(_LEARNS, self._learners) if not required(self.functions[n])]
        stores = [n for n in _named(_STORES, local) if "reward" in roles[n] and bare and not whole]
        end = [name for name in _named("^(agent_)?end$", local) if "reward" in roles[name]]
        stepwise = [name for name in self._stepwise if name not in end]
        learn = [rule] if rule else (self._outermost(stepwise) or stores)[:1]
        finish = [] if stepwise else self._outermost(whole or bare * bool(learn))[:1]
        act = [] if end else self._actor([n for n in local if n not in (*stepwise, *whole, *bare)])
        plain = {"episode", "episode_number", "state"}
        hooks = [
            name
            for name in local
            if name not in (*learn, *finish, *end)
            if {*map(names.step_role, required(self.functions[name]))} <= plain
            if "state" in roles[name] or not self.is_called(name, [*learn, *finish, *act])
        ]
        after = _named(_ENDS, hooks)
        after = [name for name in after if not self.is_called(name, after)]
        before = [name for name in _named(_STARTS, hooks) if not self.does(name, _starts_afresh)]
        set_up = [n for n in _named(_SETS_UP, local) if n not in map(callee, self.syntax.nodes)]
        return AgentMethods(*map(tuple, (set_up, before, act, learn, end, finish, after)))

    def _actor(self, candidates: list[str]) -> list[str]:
        actors = [
            name
            for name in _named(_ACTS, candidates)
            if not _named(_NOT_ACTS, [name])
            if self._roles[name] & {"state", "action", "reward"} == {"state"}
            if any(isinstance(node, ast.Return) for node in within(self.trees[name]))
        ]
        exploring = [name for name in actors if self.does(name, draws)]
        plain = [name for name in actors if not _named(f"{_EXPLOITS}|policy", [name])]
        return sorted(
            self._outermost(exploring or plain), key=lambda n: len(_named(_EXPLOITS, [n]))
        )[:1]


def _starts_afresh(node: ast.AST) -> bool:
    lasting = (target for target in targets(node) if not isinstance(target, ast.Name))
    written = [name(target) for target in lasting for name in (name_of, base_of)]
    written += [name_of(node.func.value)] if callee(node) in ("fill", "clear") else []  # type: ignore[attr-defined]
    kept = {"counts", "returns", "epsilon", "alpha"} & names.roles(written)
    return bool(kept) or any(map(names.names_values, written))
