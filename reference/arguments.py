"""Checks on the learners' arguments, made by name, so that each learner is only its algorithm."""

import functools
import inspect
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, ParamSpec, TypeVar

import numpy as np

from tdcheck.reference.envs import size
from tdcheck.reference.schedules import Decay, Schedule, Table

P = ParamSpec("P")
R = TypeVar("R")

LEAST_COUNT = {"episodes": 0, "n": 1, "max_steps": 1}
SCHEDULED = ("alpha", "epsilon")
POLICIES = ("policy", "target_policy", "behaviour_policy")


def require_count(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}, not {value!r}")


def fraction(name: str, value: object) -> float:
    """The value as a double. A narrower float would set the precision of all that it meets."""
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} must be a number from 0 to 1, not {value!r}")
    return float(value)


def schedule(name: str, value: Any) -> Schedule:
    if not callable(value):
        return fraction(name, value)
    if isinstance(value, Decay):
        if not (0 <= value.floor <= value.start <= 1 and value.power >= 0 and value.scale > 0):
            raise ValueError(f"{name} needs 0 ≤ floor ≤ start ≤ 1, power ≥ 0, scale > 0: {value}")
        return Decay(*map(float, value))
    fraction(name, value(0))
    return lambda count: float(value(count))


def policy_table(name: str, policy: Any, shape: tuple[int, int]) -> Table:
    """A policy as probabilities, given as those or as one action for each state."""
    table = np.asarray(policy)
    if table.dtype.kind in "iu" and table.shape == shape[:1]:
        table = table[:, None] == np.arange(shape[1])
    if table.shape != shape:
        raise ValueError(
            f"{name} must be an array of probabilities of shape {shape}, or of {shape[0]} actions"
        )
    table = np.array(table, dtype=np.float64, order="C")
    totals = table.sum(axis=1)
    valid = (table >= 0).all(axis=1) & (abs(totals - 1) < 1e-6)
    if not valid.all():
        raise ValueError(f"{name} is no distribution over the actions in state {valid.argmin()}")
    return table


def validated(arguments: Mapping[str, Any], shape: tuple[int, int]) -> dict[str, Any]:
    """The arguments, with policies as tables and numbers as doubles, or else `ValueError`."""
    result = dict(arguments)
    for name, value in arguments.items():
        if value is None and name == "max_steps":
            continue
        if name in LEAST_COUNT:
            require_count(name, value, LEAST_COUNT[name])
        elif name in SCHEDULED:
            result[name] = schedule(name, value)
        elif name in POLICIES:
            result[name] = policy_table(name, value, shape)
        elif name == "gamma":
            result[name] = fraction(name, value)
    if "target_policy" in result:
        uncovered = np.argwhere((result["target_policy"] > 0) & (result["behaviour_policy"] == 0))
        if len(uncovered):
            state, action = uncovered[0]
            raise ValueError(
                f"target_policy takes action {action} in state {state}, "
                "but behaviour_policy never does"
            )
    return result


def checked(learner: Callable[P, R]) -> Callable[P, R]:
    """Validate a learner's arguments before it runs."""
    signature = inspect.signature(learner)

    @functools.wraps(learner)
    def with_checks(*args: P.args, **kwargs: P.kwargs) -> R:
        bound = signature.bind(*args, **kwargs)
        env = bound.arguments["env"]
        shape = size(env.observation_space), size(env.action_space)
        bound.arguments.update(validated(bound.arguments, shape))
        return learner(*bound.args, **bound.kwargs)

    return with_checks
