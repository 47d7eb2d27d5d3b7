"""Checks on the learners' arguments, made by name, so that each learner is only its algorithm."""

import functools
import inspect
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, ParamSpec, TypeVar

import numpy as np

from tdcheck.reference.envs import Env, size
from tdcheck.reference.features import Lookup, lookup_and_weights
from tdcheck.reference.schedules import Decay, Schedule, Table

P = ParamSpec("P")
R = TypeVar("R")

LEAST_COUNT = {"episodes": 0, "n": 1, "max_steps": 1, "planning_steps": 0}
SCHEDULED = ("alpha", "epsilon")
FRACTIONS = ("gamma", "lam", "sigma")
AMOUNTS = ("c", "kappa", "ridge", "threshold")
TRACES = ("accumulating", "replacing", "dutch")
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


def validated(
    arguments: Mapping[str, Any], shape: tuple[int, int], may_be_greedy: bool = False
) -> dict[str, Any]:
    """The arguments, with policies as tables and numbers as doubles, or else `ValueError`."""
    result = {name: _validated(name, value) for name, value in arguments.items()}
    for name in POLICIES:
        if name in result and not (
            may_be_greedy and name == "target_policy" and result[name] is None
        ):
            result[name] = policy_table(name, result[name], shape)
    if result.get("target_policy") is not None:
        uncovered = np.argwhere((result["target_policy"] > 0) & (result["behaviour_policy"] == 0))
        if len(uncovered):
            state, action = uncovered[0]
            raise ValueError(
                f"target_policy takes action {action} in state {state}, "
                "but behaviour_policy never does"
            )
    return result


def _validated(name: str, value: Any) -> Any:
    if name in LEAST_COUNT and not (name == "max_steps" and value is None):
        require_count(name, value, LEAST_COUNT[name])
        return int(value)
    if name in SCHEDULED:
        return schedule(name, value)
    if name in FRACTIONS:
        return fraction(name, value)
    if name in AMOUNTS:
        if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
            raise ValueError(f"{name} must be a finite number, at least 0, not {value!r}")
        if name == "ridge" and not value:
            raise ValueError("ridge must be above 0")
        return float(value)
    if name == "trace" and value not in TRACES:
        raise ValueError(f"trace must be one of {', '.join(TRACES)}, not {value!r}")
    return value


def _with_features(arguments: Mapping[str, Any], env: Env) -> dict[str, Any]:
    """As `validated`, for states that may have no numbers: tables and functions become lookups."""
    space, n_actions = env.observation_space, size(env.action_space)
    functions = {name: f for name in POLICIES if callable(f := arguments.get(name))}
    result = {name: value for name, value in arguments.items() if name not in functions}
    tables = [name for name in POLICIES if name in result]
    if tables and functions:
        raise ValueError("give both policies as functions, or both as tables")
    result = validated(result, (size(space) if tables else 0, n_actions))
    for name in tables:
        result[name] = Lookup.of_table(result[name], space)
    for name, function in functions.items():
        result[name] = Lookup(functools.partial(_policy_row, name, function, n_actions))
    per_state = () if tables or functions else (n_actions,)
    result["features"], result["initial"] = lookup_and_weights(
        result["features"], result["initial"], space, per_state
    )
    return result


def _policy_row(name: str, policy: Callable[[Any], Any], n_actions: int, seen: Any) -> Table:
    answer = policy(seen)
    try:
        return np.asarray(policy_table(name, [answer], (1, n_actions))[0])
    except ValueError:
        raise ValueError(
            f"{name} must give an action or {n_actions} probabilities, not {answer!r}"
        ) from None


def checked(learner: Callable[P, R]) -> Callable[P, R]:
    """Validate a learner's arguments before it runs."""
    signature = inspect.signature(learner)
    greedy = learner.__annotations__.get("target_policy") == Table | None

    @functools.wraps(learner)
    def with_checks(*args: P.args, **kwargs: P.kwargs) -> R:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        given, env = bound.arguments, bound.arguments["env"]
        if "features" in given:
            given.update(_with_features(given, env))
        else:
            given.update(
                validated(given, (size(env.observation_space), size(env.action_space)), greedy)
            )
        return learner(*bound.args, **bound.kwargs)

    return with_checks
