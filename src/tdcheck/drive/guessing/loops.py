"""Code with its own loop over the env: functions and methods."""

from __future__ import annotations

import copy
import inspect
from functools import cached_property
from typing import Any

from tdcheck.drive.calling import DrivenCall, Way
from tdcheck.drive.code import parameters, required
from tdcheck.drive.guessing import names
from tdcheck.drive.guessing.arguments import bind, build
from tdcheck.drive.guessing.experience import carry_over
from tdcheck.drive.guessing.scopes import Copier
from tdcheck.drive.guessing.settings import KEEP
from tdcheck.drive.guessing.syntax import resets, steps


class TrainingLoop(Way):
    shape = "loop"

    @cached_property
    def _plays_one_episode(self) -> bool:
        syntax = self.code.syntax
        if not syntax.does(self.tree, steps) or syntax.does(self.tree, syntax.is_episode_loop):
            return False
        limits = (p.name for entry in self.entries for p in parameters(entry))
        return not {"episodes", "budget"} & {
            self.usage.role(n)[0] for n in limits if self.usage.bounds(n)
        }

    def drive(self, call: DrivenCall) -> object:
        function = self.target
        if self.method:
            call.log.note(f"it is trained by its method `{self.method}`")
            function = getattr(instance(call, self.target), self.method)
        if not self._plays_one_episode:
            result = bind(call, function).call(function)
            return list(result) if inspect.isgenerator(result) else result
        call.log.note("it is called for each episode")
        roles = names.step_roles(required(function)).items()
        varying = {n: role for n, role in roles if role in ("state", "episode_number", "episode")}
        arguments, result = bind(call, function, varying), None
        call.log.declare(counts_steps=False)  # a number of steps is one episode's limit
        for number in range(1, call.probe.episodes + 1):
            state = None
            if not self.code.syntax.does(self.tree, resets):
                state, _ = call.env.reset()
            arguments |= {n: state if role == "state" else number for n, role in varying.items()}
            carry_over(call, arguments, result := arguments.call(function))
        return result


def instance(call: DrivenCall, target: Any) -> Any:
    """A fresh agent, from its class or from one that the user has built."""
    if isinstance(target, type):
        call.held["self"] = build(call, target)
    else:
        fresh = Copier(call).copy(target)
        call.held["self"] = copy.deepcopy(target) if fresh is KEEP else fresh
    return call.held["self"]
