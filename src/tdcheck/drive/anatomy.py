"""Finds the parts of an agent class: the methods that act, learn, loop and tidy up."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from tdcheck.drive import names
from tdcheck.drive.code import Code, methods, parameters, tree_of
from tdcheck.drive.syntax import (
    Loop,
    Test,
    base_of,
    callee,
    name_of,
    steps,
    targets,
    updates,
    within,
)
from tdcheck.drive.transitions import parameter_roles

_LEARNS = re.compile(r"update|learn|observe|train|backup|^step$|fit|improve")
_STORES = re.compile(r"store|remember|record|add|append|save|memor|push|observe|collect")
_ACTS = re.compile(r"act|choose|select|greedy|policy|sample|pick|decide|move|predict|behav")
_NOT_ACTS = re.compile(r"prob|value|legal|possible|valid|dist|update|^set_|print|plot|init|max_q")
_ENDS = re.compile(
    r"(decay|anneal|reduce|decrease|decrement|update|adjust)_?(eps|explor|alpha|lr|learning_r|param)"
    r"|(eps|epsilon|exploration|alpha)\w*_(decay|update)|^decay$"
    r"|(end|finish|stop|after|close)\w*_episode|episode_(end|done|finished|over)"
)
_STARTS = re.compile(
    r"(start|begin|new|before|init)_episode|episode_(start|begin)|^(reset|clear)|^(start|begin)$"
)
_SETS_UP = re.compile(r"^(init|initiali[sz]e|create|build|make|set_?up)_?(q|v|table|value)")
_DRAWS = {"random", "rand", "uniform", "choice", "choices", "randint", "sample", "flipCoin"}
_GLUE = (("agent_start", "agent_step", "agent_end"), ("start", "step", "end"))


@dataclass
class Anatomy:
    loops: list[str] = field(default_factory=list)  # methods that train on an env by themselves
    glue: tuple[str, ...] = ()  # RL-Glue's start, step and end
    act: str = ""
    learn: str = ""  # is given each step
    rivals: list[str] = field(default_factory=list)  # whole rules for one table, if it has several
    finish: str = ""  # learns from a whole episode, given or stored
    finishes_each_step: bool = False
    set_up: list[str] = field(default_factory=list)  # make the table, when the caller says so
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    sweeps_episodes: bool = False  # `learn` goes back over the steps that it has kept
    reacts: bool = False  # `learn` is told what came of its last action, and returns its next
    unset: set[str] = field(default_factory=set)  # attributes that exist only after some call
    unfilled: set[str] = field(default_factory=set)  # tables that get their keys from such a call
    is_filled: bool = False

    @property
    def is_agent(self) -> bool:
        return bool(self.glue or self.learn or self.finish)

    @property
    def learning_methods(self) -> set[str]:
        return {self.learn, self.finish, *self.glue, *self.rivals} - {""}


def _draws(node: ast.AST) -> bool:
    return callee(node) in _DRAWS


def is_unfilled(tree: ast.FunctionDef | None) -> bool:
    def is_idle(line: ast.stmt) -> bool:
        value = getattr(line, "value", None)
        is_empty = isinstance(value, ast.Constant | None) or callee(value) == "raiseNotDefined"
        return isinstance(line, ast.Pass | ast.Raise | ast.Expr | ast.Return) and is_empty

    return tree is not None and all(map(is_idle, tree.body))


class _Methods:
    def __init__(self, kind: type, overrides: Any) -> None:
        code = Code([kind])
        self.syntax = code.syntax
        self.all: dict[str, FunctionType] = {
            name: method
            for name, method in methods(kind).items()
            if not name.startswith("__") and code.owns(method.__code__.co_filename)
            if not isinstance(getattr(kind, name, None), property)
        }
        self.roles = {n: set(parameter_roles(m, overrides).values()) for n, m in self.all.items()}

    def does(self, name: str, test: Test) -> bool:
        tree = tree_of(self.all[name])
        return tree is not None and self.syntax.does(tree, test)

    def required(self, name: str) -> list[str]:
        found = parameters(self.all[name])
        return [p.name for p in found if p.default is p.empty and p.kind < p.VAR_POSITIONAL][1:]

    def returns(self, name: str) -> bool:
        tree = tree_of(self.all[name])
        return tree is None or any(isinstance(n, ast.Return) and n.value for n in within(tree))

    def calls(self, name: str, other: str) -> bool:
        return name != other and self.does(name, lambda node: callee(node) == other)

    def is_called(self, name: str, callers: Iterable[str]) -> bool:
        return any(self.calls(caller, name) for caller in callers)

    def outermost(self, candidates: list[str]) -> list[str]:
        """Those that no other calls come first, and public ones before private."""
        return sorted(candidates, key=lambda n: (self.is_called(n, candidates), n.startswith("_")))


def anatomy(kind: type, overrides: Any = None, learn: str = "") -> Anatomy:
    """`learn` picks one of the rivals."""
    found, parts = _Methods(kind, overrides), Anatomy()
    parts.loops = _loops(found)
    local = [name for name in found.all if not found.does(name, steps)]
    parts.glue = next((glue for glue in _GLUE if set(glue) <= set(local)), ())
    learners = [n for n in local if found.does(n, updates)] or [
        name for name in local if _LEARNS.search(names.snake(name)) and found.roles[name]
    ]
    stepwise = [n for n in learners if found.roles[n] & {"reward", "transition"}]
    whole = [n for n in learners if "episode" in found.roles[n] or "rewards" in found.required(n)]
    stores = [n for n in local if "reward" in found.roles[n] and _STORES.search(names.snake(n))]
    bare = [n for n in learners if not found.required(n) and _LEARNS.search(names.snake(n))]
    parts.learn = next(iter(found.outermost(stepwise) or ([] if whole or not bare else stores)), "")
    parts.learn, parts.rivals = learn or parts.learn, _rivals(found, stepwise)
    if not stepwise:
        parts.finish = next(iter(found.outermost(whole or (bare if parts.learn else []))), "")
        parts.finishes_each_step = bool(parts.learn) and not found.does(parts.finish, _is_loop)
    parts.act = _actor(found, [n for n in local if n not in (*stepwise, *whole, *bare)])
    for name in local:
        is_plain = set(map(names.transition_role, found.required(name))) <= {
            "episode",
            "episode_number",
            "state",
        }
        is_called = found.is_called(name, {*parts.learning_methods, parts.act} - {""})
        if (
            is_plain
            and (not is_called or "state" in found.roles[name])
            and name not in parts.learning_methods
        ):
            if _ENDS.search(names.snake(name)):
                parts.after.append(name)
            elif _STARTS.search(names.snake(name)) and not found.does(name, _makes_table):
                parts.before.append(name)
    parts.after = [n for n in parts.after if not found.is_called(n, parts.after)]
    parts.set_up = [
        name
        for name in local
        if _SETS_UP.search(names.snake(name)) and not found.roles[name]
        if not any(callee(node) == name for node in found.syntax.nodes)
    ]
    parts.sweeps_episodes = bool(parts.learn) and found.does(parts.learn, _is_updating_loop)
    is_told_action = found.roles.get(parts.learn, set()) & {"action", "transition"}
    if parts.learn and not is_told_action and found.returns(parts.learn):
        parts.reacts = found.does(parts.learn, _draws) or bool(parts.before) or not parts.act
        parts.reacts &= (
            "next_state" not in found.roles[parts.learn] or "state" not in found.roles[parts.learn]
        )
    parts.unset = {
        name_of(target)
        for method in found.all.values()
        for node in within(tree_of(method) or ast.Pass())
        for target in targets(node)
        if isinstance(target, ast.Attribute) and not isinstance(node, ast.AugAssign)
    }
    parts.unfilled = {
        base_of(target)
        for name, method in found.all.items()
        if "state" in found.roles[name] and name not in {*parts.learning_methods, parts.act}
        if not found.is_called(name, found.all)
        for node in within(tree_of(method) or ast.Pass())
        for target in targets(node)
        if isinstance(target, ast.Subscript)
    }
    essential = parts.learning_methods or set(parts.loops)
    parts.is_filled = not all(is_unfilled(tree_of(found.all[name])) for name in essential)
    return parts


def _rivals(found: _Methods, stepwise: list[str]) -> list[str]:
    def tables(name: str) -> frozenset[str]:
        writes = found.syntax.find(tree_of(found.all[name]) or ast.Pass(), updates)
        return frozenset(base_of(target) for node in writes for target in targets(node))

    whole = [
        name
        for name in stepwise
        if "next_state" in found.roles[name] and not name.startswith("_")
        if not found.is_called(name, found.all)
    ]
    return whole if len(whole) > 1 and len(set(map(tables, whole))) == 1 else []


def _is_loop(node: ast.AST) -> bool:
    return isinstance(node, Loop)


def _is_updating_loop(node: ast.AST) -> bool:
    return isinstance(node, Loop) and any(map(updates, within(node)))


def _makes_table(node: ast.AST) -> bool:
    written = [name_of(target) for target in targets(node)]
    written += [name_of(node.func.value)] if callee(node) in ("fill", "clear") else []  # type: ignore[attr-defined]
    roles = set(map(names.setting_role, written))
    is_table = any(names.VALUE_TABLE.search(names.snake(name)) for name in written)
    return is_table or bool(roles & {"counts", "returns", "epsilon", "alpha"})


def _loops(found: _Methods) -> list[str]:
    """The innermost methods that play many episodes; failing those, the outermost that play one."""
    stepping = [name for name in found.all if found.does(name, steps)]
    training = [name for name in stepping if found.does(name, updates)] or [
        name for name in stepping if re.search(r"^(train|learn|fit)", name)
    ]
    training = [n for n in training if not names.NOT_TRAINING.search(names.snake(n))] or training
    whole = [name for name in training if found.does(name, found.syntax.is_episode_loop)]
    if whole:
        return [name for name in whole if not any(found.calls(name, other) for other in whole)]
    looping = [name for name in training if found.does(name, found.syntax.is_stepping_loop)]
    return [name for name in looping if not found.is_called(name, looping)]


def _actor(found: _Methods, candidates: list[str]) -> str:
    actors = [
        name
        for name in candidates
        if _ACTS.search(names.snake(name)) and not _NOT_ACTS.search(names.snake(name))
        if "state" in found.roles[name] and not found.roles[name] & {"action", "reward"}
        if found.returns(name)
    ]
    exploring = [name for name in actors if found.does(name, _draws)]
    plain = [n for n in actors if not re.search(r"best|^(get_)?greedy|max|predict|policy", n)]
    ordered = found.outermost(exploring or plain)
    explores = re.compile(r"best|optimal|^(get_)?greedy|max|predict|random|exploit|test|eval")
    return min(ordered, key=lambda name: bool(explores.search(names.snake(name))), default="")
