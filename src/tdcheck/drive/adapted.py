"""Runs a function that follows the adapter protocol. Nothing about it is guessed."""

from __future__ import annotations

from collections import UserDict
from collections.abc import Callable
from typing import Any

import numpy as np

from tdcheck.drive.code import parameters
from tdcheck.drive.planners import find_policy, listed_model
from tdcheck.drive.protocol import SETTINGS, Options, options_of
from tdcheck.drive.rig import Rig, Shape
from tdcheck.drive.settings import NUMERIC


class _Watched(UserDict[str, Any]):
    """Holds functions, and gives what they return."""

    def __getitem__(self, name: str) -> Any:
        return self.data[name]()


class Adapted(Shape):
    is_stated = True

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._options = options_of(self.target) or Options()
        self._wanted = [parameter.name for parameter in parameters(self.target)]
        self.kind = "planner" if "model" in self._wanted else "online"
        self.roles_of_arguments = {"env", *NUMERIC}  # so that no global is set
        self.sizes = self._options.n_states, self._options.n_actions

    def drive(self, rig: Rig) -> object:
        options, watched = self._options, _Watched()
        rig.acts, rig.sees_termination = options.acts, options.sees_termination
        rig.sees_truncation = None if options.sees_truncation else False
        rig.stochastic_policy = options.stochastic_policy
        rig.held.maps.append(watched)

        def watch(table: Callable[[], Any]) -> None:
            watched["values"] = table
            rig.held.is_complete = True

        arguments: dict[str, Any] = {
            "env": rig.env,
            "watch": watch,
            "seed": rig.rng.getrandbits(30),
        }
        if self.kind == "planner":
            arguments["model"] = listed_model(rig)
        for name in self._wanted:
            if name in SETTINGS:
                arguments[name] = getattr(rig.probe, name)
            elif name.endswith("policy"):
                count = rig.probe.n_actions
                rows = getattr(rig.probe, name) or np.full((rig.probe.n_states, count), 1 / count)
                arguments[name] = (
                    np.array(rows) if options.stochastic_policy else np.argmax(rows, 1)
                )
        rig.sets |= {*self._wanted} & {*SETTINGS, "policy", "target_policy"}
        rig.session.budgeted = bool(rig.sets & {"episodes", "steps"})
        rig.note("it is run by an adapter")
        result = self.target(**{n: arguments[n] for n in self._wanted if n in arguments})
        if self.kind == "planner":
            rig.policy = find_policy(rig, result)
        return result
