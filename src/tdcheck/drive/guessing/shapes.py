"""Decides in which ways a function, class or object may be called."""

from __future__ import annotations

import functools
import inspect
from typing import Any

from tdcheck.drive.adapters import Adapted, is_adapter
from tdcheck.drive.calling import Context, Way
from tdcheck.drive.code import UserCode, parameters, tree_of
from tdcheck.drive.guessing import experience, names
from tdcheck.drive.guessing.agents import SteppedAgent
from tdcheck.drive.guessing.loops import TrainingLoop
from tdcheck.drive.guessing.methods import ClassOutline
from tdcheck.drive.guessing.planners import Planning, plans
from tdcheck.drive.guessing.syntax import steps

_WAYS = TrainingLoop, SteppedAgent, experience.StepFunction, experience.EpisodeFunction, Planning
SHAPES: dict[str, type[Way]] = {way.shape: way for way in _WAYS}


def ways_of(target: Any, context: Context, method: str = "") -> list[Way]:
    """The likeliest first."""
    if is_adapter(target):
        return [Adapted(target, context)]
    if inspect.ismethod(target):
        return ways_of(target.__self__, context, target.__name__)
    if inspect.isroutine(target) or isinstance(target, functools.partial):
        return [_function_shape(target, context)(target, context)]
    outline = ClassOutline(target if isinstance(target, type) else type(target), context.bound)
    if method in outline.trees and outline.does(method, steps):
        return [TrainingLoop(target, context, method)]
    if planners := [name for name in outline.planners() if method in ("", name)]:
        return [Planning(target, context, planners[0])]
    ways: list[Way] = [TrainingLoop(target, context, m) for m in outline.loops()[: not method]]
    agent = SteppedAgent(target, context, method * (method in outline.rules()))
    if (learning := agent.parts.learn + agent.parts.finish) and method in ("", *learning):
        ways.append(agent)
    is_callable = callable(target) and not isinstance(target, type)
    return ways or [TrainingLoop(target, context, method or "__call__")] * bool(
        method or is_callable
    )


def _function_shape(function: Any, context: Context) -> type[Way]:
    code = UserCode([function])
    if code.syntax.does(tree_of(function), steps):
        return TrainingLoop
    reads_model = any("P" in each.__code__.co_names for each in code.functions)
    takes = names.roles(p.name for p in parameters(function))
    fed = set(experience.experience_roles(function, context.bound).values())
    if fed & experience.WHOLES and not (reads_model or takes & {"env", "model", "episode_maker"}):
        return experience.EpisodeFunction
    is_stated = "model" in context.bound.values()
    if is_stated or plans(function, code.syntax) or (reads_model and not code.has_source):
        return Planning
    return experience.StepFunction if fed & {"reward", "transition"} else TrainingLoop
