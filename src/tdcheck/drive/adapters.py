"""Adapters: a few lines of the user's that say how to run their code. Nothing is guessed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, TypeVar, overload

import numpy as np

from tdcheck.drive.calling import Context, DrivenCall, Way
from tdcheck.drive.code import parameters, required
from tdcheck.drive.guessing.settings import USUAL
from tdcheck.drive.gym_envs import Sizes
from tdcheck.drive.tables.routes import TableFinder
from tdcheck.drive.tables.watching import WATCHED
from tdcheck.targets.calling import adapters as rollout_adapters

F = TypeVar("F", bound=Callable[..., Any])
SETTINGS = ("episodes", "steps", "alpha", "gamma", "epsilon", "n", "threshold", *USUAL)
POLICIES = ("policy", "target_policy")
PARAMETERS = ("env", "model", *SETTINGS, *POLICIES, "seed", "watch")


@dataclass(frozen=True)
class AdapterOptions:
    acts: bool = True
    sees_truncation: bool = True
    sees_termination: bool = True
    stochastic_policy: bool = True
    n_states: int | None = None
    n_actions: int | None = None


@overload
def adapter(function: F, /) -> F: ...
@overload
def adapter(**options: Any) -> Callable[[F], F]: ...
def adapter(function: Any = None, /, **options: Any) -> Any:
    """Mark a function that trains some code with the arguments that it names.

    It may take any of `env`, `model`, `episodes`, `steps`, `alpha`, `gamma`, `epsilon`, `n`,
    `lam`, `sigma`, `kappa`, `c`, `planning_steps`, `threshold`, `policy`, `target_policy`, `seed`
    and `watch`. It returns the value table, or calls `watch(lambda: table)` before its first
    step. The options are those of `AdapterOptions`.
    One that takes `rewards` or `envs` is handed a rollout instead (docs/targets.md).
    """

    def mark(function: F) -> F:
        if rollout_adapters.takes_rollout(function):
            return rollout_adapters.mark(function, options)
        for name in set(required(function)).difference(PARAMETERS):
            raise TypeError(f"an adapter cannot take `{name}`; it may take {', '.join(PARAMETERS)}")
        vars(function)["tdcheck_adapter"] = AdapterOptions(**options)
        return function

    return mark if function is None else mark(function)


def is_adapter(target: object) -> bool:
    return isinstance(getattr(target, "__dict__", {}).get("tdcheck_adapter"), AdapterOptions)


class Adapted(Way):
    shape = "adapter"

    def __init__(self, target: Any, context: Context) -> None:
        super().__init__(target, context)
        self._traits = asdict(target.tdcheck_adapter)
        self._wanted = [p.name for p in parameters(target) if p.name in PARAMETERS]
        self.kind = "planner" if "model" in self._wanted else "online"
        self.sizes = Sizes(self._traits.pop("n_states"), self._traits.pop("n_actions"))

    def drive(self, call: DrivenCall) -> object:
        probe = call.probe
        call.log.declare(**self._traits)
        for name in (each for each in self._wanted if each in SETTINGS + POLICIES):
            call.log.supply(name, name)
        call.session.has_budget = bool({"episodes", "steps"} & {*self._wanted})
        call.log.note("it is run by an adapter")
        arguments = {name: getattr(probe, name) for name in SETTINGS}
        arguments |= {name: usual for name, usual in USUAL.items() if arguments[name] is None}
        arguments |= {"env": call.env, "model": call.model, "seed": call.rng.getrandbits(30)}
        arguments["watch"] = lambda table: call.held.update({WATCHED: TableFinder(table)})
        for name in set(POLICIES).intersection(self._wanted):
            even = np.full((probe.n_states, probe.n_actions), 1 / probe.n_actions)
            rows = np.array(getattr(probe, name) or even)
            arguments[name] = rows if self._traits["stochastic_policy"] else rows.argmax(1)
        return self.target(**{name: arguments[name] for name in self._wanted})
