"""Decides which shapes a function, class or object may have."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Mapping
from typing import Any

from tdcheck.drive import names
from tdcheck.drive.adapted import Adapted
from tdcheck.drive.agents import Agent
from tdcheck.drive.anatomy import Anatomy, anatomy
from tdcheck.drive.code import Code, methods, parameters, tree_of
from tdcheck.drive.loops import LoopFunction, LoopMethod
from tdcheck.drive.planners import MODEL, Planner, iterates
from tdcheck.drive.protocol import options_of
from tdcheck.drive.recorded import RecordedFunction, StepFunction, experience_roles
from tdcheck.drive.rig import Shape
from tdcheck.drive.syntax import Syntax, callee, mentions, steps
from tdcheck.drive.transitions import parameter_roles
from tdcheck.load import Source

Overrides = Mapping[str, object]
_EVALUATES = re.compile("policy_([qv]_)?eval")


def is_routine(target: object) -> bool:
    return inspect.isroutine(target) or isinstance(target, functools.partial)


def plans(function: Any, syntax: Syntax) -> bool:
    """Whether a function works a model over until it settles."""
    tree = tree_of(function)
    if tree is None or syntax.does(tree, steps):
        return False
    used = {name for part in syntax.reached(tree) for name in mentions(part)}
    taken = [names.snake(parameter.name) for parameter in parameters(function)]
    is_named = "_iter" in names.snake(tree.name) or bool(_EVALUATES.search(names.snake(tree.name)))
    has_model = "P" in used or any(
        MODEL.fullmatch(name) for name in taken if name != "t" or "r" in taken
    )
    discounts = any(names.setting_role(name) in ("gamma", "threshold") for name in used)
    return is_named or (has_model and discounts and syntax.does(tree, iterates))


def planning_methods(kind: type) -> list[str]:
    syntax = Code([kind]).syntax
    found = {n: m for n, m in methods(kind).items() if n[0] != "_" and plans(m, syntax)}
    calls = {n: {callee(c) for c in syntax.find(tree_of(m), callee)} for n, m in found.items()}  # type: ignore[arg-type]
    return [n for n in found if not any(n in calls[other] for other in found if other != n)]


def function_shape(target: Any, overrides: Overrides, source: Source | None) -> Shape:
    if options_of(target):
        return Adapted(target, overrides, source)
    loop = LoopFunction(target, overrides, source)
    syntax, tree = loop.code.syntax, tree_of(target)
    if tree is not None and syntax.does(tree, steps):
        return loop
    takes_env = any(names.setting_role(p.name) == "env" for p in parameters(target))
    if tree is None and takes_env:  # with no source to read, the names in its code must do
        is_planner = any("P" in f.__code__.co_names for f in loop.code.functions)
        return Planner(target, overrides, source) if is_planner else loop
    if experience_roles(target, overrides) and not takes_env and "P" not in loop.usage.read:
        dense = any(MODEL.fullmatch(names.snake(p.name)) for p in parameters(target))
        if not dense:
            return RecordedFunction(target, overrides, source)
    if plans(target, syntax) or "model" in overrides.values():
        return Planner(target, overrides, source)
    if {"reward", "transition"} & set(parameter_roles(target, overrides).values()):
        return StepFunction(target, overrides, source)
    return loop


def shapes_of(target: Any, overrides: Overrides, source: Source | None) -> list[Shape]:
    """The likeliest first."""
    if is_routine(target):
        owner = getattr(target, "__self__", None)
        parts = Anatomy() if owner is None else anatomy(type(owner))
        if (name := getattr(target, "__name__", "")) in parts.learning_methods:
            return [Agent(owner, overrides, source, method=name * (name in parts.rivals))]
        return [function_shape(target, overrides, source)]
    kind = target if isinstance(target, type) else type(target)
    parts = anatomy(kind, overrides)
    shapes: list[Shape] = [LoopMethod(target, overrides, source, method=m) for m in parts.loops[:1]]
    if parts.is_agent:
        shapes.append(Agent(target, overrides, source))
    if not shapes and kind is target:
        shapes = [Planner(kind, overrides, source, method=m) for m in planning_methods(kind)[:1]]
    if not shapes and kind is not target and callable(target):
        shapes = [function_shape(target.__call__, overrides, source)]
    return shapes
