"""Calls code that learns from one step at a time, with the parts of the step that it names."""

from __future__ import annotations

import ast
import inspect
from typing import Any

from tdcheck.drive.binding import bind
from tdcheck.drive.code import parameters, tree_of
from tdcheck.drive.names import setting_role
from tdcheck.drive.rig import Rig
from tdcheck.drive.steps import Step, numbered_parts, step_roles, terminal_mark
from tdcheck.drive.syntax import name_of, within


def parameter_roles(function: Any, overrides: Any = None) -> dict[str, str]:
    found = parameters(function)
    sizes = {p.name for p in found if p.name in ("nA", "nS", "n_a", "n_s")}
    roles = step_roles([p.name for p in found if p.name not in sizes], overrides)
    optional = {p.name for p in found if p.default is not inspect.Parameter.empty}
    tree = tree_of(function)
    for node in within(tree) if tree else ():
        if isinstance(node, ast.Assign) and roles.get(name := name_of(node.value)) == "episode":
            parts = [name_of(part) for part in getattr(node.targets[0], "elts", ())]
            roles[name] = "transition" if "reward" in step_roles(parts).values() else "episode"
    for name, _, role in numbered_parts(within(tree) if tree else ()):
        if role == "reward" and roles.get(name) == "episode":
            roles[name] = "transition"
    if {"reward", "state"} & {*roles.values()}:  # then `episode` is its number
        roles = {n: "episode_number" if r == "episode" else r for n, r in roles.items()}
    return {n: r for n, r in roles.items() if not (r == "episode_number" and n in optional)}


class Caller:
    """Calls a function with the parts of a step that it names, and its other arguments bound."""

    def __init__(self, rig: Rig, function: Any, roles: dict[str, str]) -> None:
        self.function, self.roles = function, roles
        # An agent that is handed a table which it also keeps is handed its own.
        self._owner = getattr(function, "__self__", None)
        tables = (p.name for p in parameters(function) if setting_role(p.name) in ("q", "v"))
        self._kept = [name for name in tables if hasattr(self._owner, name)]
        self.arguments = bind(rig, function, dict.fromkeys([*roles, *self._kept]))
        taken = set(roles.values())
        self.is_told_of_the_end = bool(taken & {"done", "terminated"})
        following = {name for name, role in roles.items() if role == "next_state"}
        self._mark = None if self.is_told_of_the_end else terminal_mark(rig, following)
        self.is_told_of_the_end |= self._mark is not None

    def __call__(self, step: Step, **whole: Any) -> Any:
        if self._mark and step.terminated:
            step = step._replace(next_state=self._mark[0], next_action=None)
        for name, role in self.roles.items():
            self.arguments[name] = whole[role] if role in whole else getattr(step, role)
        for name in self._kept:
            self.arguments[name] = getattr(self._owner, name)
        return self.arguments.call(self.function)
