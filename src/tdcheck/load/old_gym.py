"""The `gym` and `gymnasium` packages as loaded code sees them, both served by gymnasium."""

from __future__ import annotations

import contextlib
import importlib.util
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.toy_text.utils import categorical_sample

from tdcheck.load import envs
from tdcheck.load.errors import MissingImport
from tdcheck.load.placeholders import Inert, Missing, amended, overlay


class DiscreteEnv(gymnasium.Env[Any, Any]):
    """Old gym's base class for an env given by its model. It speaks the old API."""

    def __init__(self, nS: int, nA: int, P: Any, isd: Any) -> None:
        self.nS, self.nA, self.P, self.isd = nS, nA, P, isd
        self.observation_space = gymnasium.spaces.Discrete(nS)
        self.action_space = gymnasium.spaces.Discrete(nA)
        self.s = int(np.argmax(isd))

    seed = envs.LenientEnv.seed

    def reset(self, **unused: Any) -> Any:
        self.s = int(categorical_sample(self.isd, self.np_random))
        return self.s

    def step(self, action: int) -> Any:
        row = self.P[self.s][action]
        chosen = categorical_sample(np.array([p for p, *_ in row]), self.np_random)
        probability, self.s, reward, done = row[chosen]
        return self.s, reward, done, {"prob": probability}


class _OldGenerator(np.random.Generator):
    """Old gym's envs drew from a RandomState."""

    randint = np.random.Generator.integers

    def rand(self, *shape: int) -> Any:
        return self.random(shape or None)


def _np_random(seed: int | None = None) -> tuple[np.random.Generator, int]:
    generator, seed = gymnasium.utils.seeding.np_random(seed)
    return _OldGenerator(generator.bit_generator), seed


def _spec(id: str) -> Any:
    """A program may ask, and then register what is not there."""
    try:
        return envs.find_spec(id)
    except MissingImport as error:
        raise gymnasium.error.NameNotFound(str(error)) from None


def _unrecorded(env: object, *args: object, **kwargs: object) -> object:
    return env


def _with_statistics(env: Any, buffer_length: int = 100, deque_size: int = 0) -> Any:
    return gymnasium.wrappers.RecordEpisodeStatistics(env, deque_size or buffer_length)


@cache
def _intercepted(real: Any) -> type:
    """A toy-text class whose direct instances are delivered like those of `make`."""

    def new(cls: type, *args: Any, **kwargs: Any) -> Any:
        if "real_class" not in vars(cls):
            return object.__new__(cls)
        kwargs.pop("render_mode", None)
        return envs.deliver(real(*args, **kwargs))

    return type(real.__name__, (real,), {"__new__": new, "real_class": real})


def gym_module(name: str, resolve: Callable[[str], Any]) -> ModuleType:
    """A view of a module of gymnasium. `resolve` imports on behalf of the loaded code."""
    name = ".".join(["gymnasium", *name.split(".")[1:]])
    if name == "gymnasium.envs.toy_text.discrete":
        return overlay(name, Missing("gym").__getattr__, DiscreteEnv=DiscreteEnv)
    if name.startswith("gymnasium.wrappers.") and not importlib.util.find_spec(name):
        name = "gymnasium.wrappers"  # old gym had a module for each wrapper
    real = importlib.import_module(name)

    def register(id: str, entry_point: Any = None, **options: Any) -> None:
        if isinstance(entry_point, str) and not entry_point.startswith(("gym.", "gymnasium.")):
            module, _, attribute = entry_point.partition(":")
            entry_point = getattr(resolve(module), attribute)
        envs.register(id, entry_point, **options)

    def make(id: Any, *args: Any, **options: Any) -> Any:
        if isinstance(id, str) and ":" in id:  # the module that registers it
            with contextlib.suppress(ImportError):
                resolve(id.partition(":")[0])
        return envs.make(id, *args, **options)

    def rest(attribute: str) -> Any:
        if attribute.startswith("__"):
            return getattr(amended(real), attribute)
        value = getattr(real, attribute, None)
        if value is None or isinstance(value, ModuleType):
            try:
                value = gym_module(f"{name}.{attribute}", resolve)
            except ImportError:
                value = getattr(real, attribute, Missing(f"{name}.{attribute}"))
        elif isinstance(value, type) and value.__module__.startswith("gymnasium.envs.toy_text"):
            value = _intercepted(value)
        setattr(view, attribute, value)
        return value

    replaced = {
        "make": make,
        "spec": _spec,
        "register": register,
        "np_random": _np_random,
    }
    members: dict[str, Any] = {key: value for key, value in replaced.items() if key in vars(real)}
    if name == "gymnasium":
        members["logger"] = Inert("gym.logger")
    if name.startswith("gymnasium.wrappers"):
        members |= dict.fromkeys(("Monitor", "RecordVideo", "HumanRendering"), _unrecorded)
        members["RecordEpisodeStatistics"] = _with_statistics
    if name == "gymnasium.envs.toy_text":
        members["DiscreteEnv"] = DiscreteEnv
    view = overlay(name, rest, **members)
    return view
