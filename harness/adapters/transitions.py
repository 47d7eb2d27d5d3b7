"""Calls code that learns from one step at a time, with the parts of the step that it names."""

from __future__ import annotations

import inspect
from typing import Any

from tdcheck.adapters.binding import bind
from tdcheck.adapters.code import parameters
from tdcheck.adapters.rig import Rig
from tdcheck.adapters.steps import Step, step_roles, terminal_mark


def parameter_roles(function: Any, overrides: Any = None) -> dict[str, str]:
    found = parameters(function)
    sizes = {p.name for p in found if p.name in ("nA", "nS", "n_a", "n_s")}
    roles = step_roles([p.name for p in found if p.name not in sizes], overrides)
    optional = {p.name for p in found if p.default is not inspect.Parameter.empty}
    if {"reward", "state"} & {*roles.values()}:  # then `episode` is its number
        roles = {n: "episode_number" if r == "episode" else r for n, r in roles.items()}
    return {n: r for n, r in roles.items() if not (r == "episode_number" and n in optional)}


class Caller:
    """Calls a function with the parts of a step that it names, and its other arguments bound."""

    def __init__(self, rig: Rig, function: Any, roles: dict[str, str]) -> None:
        self.function, self.roles = function, roles
        self.arguments = bind(rig, function, dict.fromkeys(roles))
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
        return self.arguments.call(self.function)
