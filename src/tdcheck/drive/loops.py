"""Code with its own loop over the env: functions, methods and scripts."""

from __future__ import annotations

import copy
import inspect
from functools import cached_property
from typing import Any

from tdcheck.drive import names
from tdcheck.drive.binding import Arguments, bind, build
from tdcheck.drive.code import parameters, tree_of
from tdcheck.drive.rig import Rig, Shape
from tdcheck.drive.settings import KEEP
from tdcheck.drive.surroundings import Copier
from tdcheck.drive.syntax import resets, steps


class LoopFunction(Shape):
    def callable(self, rig: Rig) -> Any:
        if not inspect.ismethod(self.target):
            return self.target
        owner = Copier(rig).copy(self.target.__self__, set())
        rig.held["self"] = owner = self.target.__self__ if owner is KEEP else owner
        return self.target.__func__.__get__(owner)

    @cached_property
    def _entry(self) -> Any:
        return self.target

    @cached_property
    def _plays_one_episode(self) -> bool:
        tree, syntax = tree_of(self._entry), self.code.syntax
        return (
            tree is not None
            and syntax.does(tree, steps)
            and not any(syntax.find(tree, syntax.is_episode_loop))
        )

    def drive(self, rig: Rig) -> object:
        function = self.callable(rig)
        varying = {
            p.name: role
            for p in parameters(function)
            if self._plays_one_episode and p.default is p.empty
            if (role := names.transition_role(p.name)) in ("state", "episode_number", "episode")
        }
        arguments = bind(rig, function, dict.fromkeys(varying))
        if not self._plays_one_episode or any(map(self.usage.bounds, self._budgets(arguments))):
            result = arguments.call(function)
            return list(result) if inspect.isgenerator(result) else result
        return self._repeat(rig, function, arguments, varying)

    def _budgets(self, arguments: Arguments) -> list[str]:
        return [n for n in arguments if self.usage.role(n)[0] in ("episodes", "budget")]

    def _repeat(
        self, rig: Rig, function: Any, arguments: Arguments, varying: dict[str, str]
    ) -> Any:
        rig.repeated = True
        rig.sets -= {"steps"}
        tree, result = tree_of(self._entry), None
        for number in range(1, rig.probe.episodes + 1):
            state = None
            if tree is not None and not self.code.syntax.does(tree, resets):
                state, _ = rig.env.reset()
            arguments.update(
                {n: state if role == "state" else number for n, role in varying.items()}
            )
            result = arguments.call(function)
            carry_over(rig, arguments, result)
        return result


def carry_over(rig: Rig, arguments: Arguments, result: object) -> None:
    """Code that returns a new table, rather than changing the one passed in, gets it back."""
    tables = [name for name in arguments if name in rig.held and arguments[name] is rig.held[name]]
    returned = list(result) if isinstance(result, tuple) else [result]
    for name in tables:
        old = arguments[name]
        alike = [
            index
            for index, new in enumerate(returned)
            if type(new) is type(old) and getattr(new, "shape", 0) == getattr(old, "shape", 0)
        ]
        same = [index for index in alike if returned[index] is old]
        others = [i for i in alike if not any(returned[i] is arguments[n] for n in tables)]
        if same or others:
            arguments[name] = rig.held[name] = returned.pop((same or others)[0])


class LoopMethod(LoopFunction):
    """A class that runs its own loop."""

    @cached_property
    def _entry(self) -> Any:
        kind = self.target if isinstance(self.target, type) else type(self.target)
        return getattr(kind, self.method)

    @property
    def entries(self) -> list[Any]:
        return [self.target, self._entry]

    def drive(self, rig: Rig) -> object:
        rig.note(f"it is trained by its method `{self.method}`")
        return super().drive(rig)

    def callable(self, rig: Rig) -> Any:
        return getattr(instance(rig, self.target), self.method)


def instance(rig: Rig, target: Any) -> Any:
    """A fresh agent, from its class or from one that the user has built."""
    if isinstance(target, type):
        rig.held["self"] = build(rig, target)
    else:
        fresh = Copier(rig).copy(target, set())
        rig.held["self"] = copy.deepcopy(target) if fresh is KEEP else fresh
    return rig.held["self"]
