"""Tells, without running it, of code that no probe can get into."""

from __future__ import annotations

import ast

import gymnasium

from tdcheck.drive.calling import Way
from tdcheck.drive.code import parameters
from tdcheck.drive.guessing import names
from tdcheck.drive.guessing.syntax import steps

_VECTOR_ENVS = {"SyncVectorEnv", "AsyncVectorEnv", "make_vec", "num_envs", "single_action_space"}


def out_of_reach(way: Way) -> str:
    if way.is_stated or not (way.has_loop and way.code.has_source):
        return ""
    read = way.usage.read
    taken = names.roles(p.name for entry in way.entries for p in parameters(entry))
    if way.kind == "planner":
        is_read = "model" in names.roles(read) or "env" in names.roles(way.usage.indexed)
        is_stated = "model" in way.context.bound.values()
        return "it reads no model such as gymnasium's `P`" * (not is_read and not is_stated)
    if read & _VECTOR_ENVS:
        return "it uses a vector env, which is out of tdcheck's reach"
    # An env that it hands on may be stepped by a library, so only a trial can tell.
    calls = (node for node in way.code.syntax.nodes if isinstance(node, ast.Call))
    handed = names.roles(arg.id for call in calls for arg in call.args if isinstance(arg, ast.Name))
    is_stepped = any(map(steps, way.code.syntax.nodes)) or ("env" in taken and "env" in handed)
    if not is_stepped and "episode_maker" not in taken:
        return "it never steps an env; it may be unfilled, or have its dynamics built in"
    for kind in way.code.classes if "env" not in taken and "make" not in read else ():
        is_env = kind is not way.target and len(parameters(getattr(kind, "step", None))) == 2
        if is_env and not (issubclass(kind, gymnasium.Env) and way.shape == "script"):
            return f"it learns on its own env, `{kind.__name__}`, which tdcheck cannot replace"
    return ""
