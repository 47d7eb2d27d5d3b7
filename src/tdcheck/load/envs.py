"""`gym.make`, for loaded code: retired ids work, nothing renders, and a hook can swap the env."""

from __future__ import annotations

import copy
import dataclasses
import itertools
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.envs.registration import make as gymnasium_make

from tdcheck.load.errors import MissingImport
from tdcheck.load.placeholders import Inert

Env = gymnasium.Env[Any, Any]

_MOST_STARTS, _MOST_TRIES, _LONGEST_WALK = 6, 400, 8
_OF_EVERY_ENV = ("spec", "metadata", "observation_space", "action_space")
_hooks: list[Callable[[Env], Any]] = []
_registered: dict[str, EnvSpec] = {}  # by loaded code; gymnasium's own registry is left alone
_templates: dict[str, Env] = {}


class LenientEnv(gymnasium.Env[Any, Any]):
    """A real env that puts up with the habits of old gym."""

    real: Env
    env: LenientEnv
    was_stepped = False  # through its wrappers, so that a time limit can set `truncated`
    was_truncated = False

    def __init__(self, real: Env) -> None:
        # A program's wrapper may forward by `__getattribute__`, which finds only what is here.
        held = {name: getattr(real, name) for name in _OF_EVERY_ENV if hasattr(real, name)}
        vars(self).update(held, real=real, env=self)

    @property
    def unwrapped(self) -> Env:
        return self.real.unwrapped

    def reset(self, **options: Any) -> Any:
        return self.real.reset(**options)

    def step(self, action: Any) -> Any:
        self.was_stepped, answer = True, self.real.step(action)
        self.was_truncated |= type(answer) is tuple and len(answer) == 5 and answer[3] is True
        return answer

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "real":
            raise AttributeError(name)
        return self.real.get_wrapper_attr(name)

    def seed(self, seed: int | None = None) -> list[int | None]:
        self.unwrapped.np_random, _ = gymnasium.utils.seeding.np_random(seed)
        return [seed]

    def render(self, *args: object, **kwargs: object) -> Any:
        return Inert("a picture of the env")


class OldApiEnv(LenientEnv):
    """It answers as gym did before 0.26, with or without its time limit."""

    def __init__(self, real: Env) -> None:
        super().__init__(real)
        vars(self)["env"] = self if real is real.unwrapped else OldApiEnv(real.unwrapped)

    @property
    def unwrapped(self) -> Env:
        return self.env

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self.real.unwrapped, name, value)
        if name in _OF_EVERY_ENV:
            vars(self)[name] = value

    def reset(self, **options: Any) -> Any:
        return self.real.reset(**options)[0]

    def step(self, action: Any) -> Any:
        state, reward, terminated, truncated, info = self.real.step(action)
        return state, reward, terminated or truncated, info | {"TimeLimit.truncated": truncated}


class _BareReset(LenientEnv):
    """Gym 0.25 could be asked for five values from `step`, while `reset` still gave one."""

    def reset(self, **options: Any) -> Any:
        return self.real.reset(**options)[0]

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("real"), name)


class Endless:
    """Starts anew where it would terminate, and says nothing of it."""

    def __init__(self, env: Env) -> None:
        self._step, self._reset = env.step, env.reset
        self._reward: Any = 0.0

    def step(self, action: Any) -> Any:
        seen, reward, terminated, truncated, info = self._step(action)
        if terminated:
            seen, reward = self._reset()[0], self._reward
        self._reward = reward
        return seen, reward, False, truncated, info


class NearEnds:
    """Starts a few steps before an end, if the env keeps its state in a vector."""

    def __init__(self, env: Env) -> None:
        self._env, self._reset = env, env.reset
        self._starts: list[tuple[Any, Any]] | None = None

    def reset(self, **options: Any) -> Any:
        seen, info = self._reset(**options)
        if self._starts is None:
            self._starts = list(itertools.islice(self._near_ends(seen), _MOST_STARTS))
            seen, info = self._reset(**options)
        if self._starts:
            start = self._starts[self._env.np_random.integers(len(self._starts))]
            vars(self._env)["state"], seen = copy.deepcopy(start)
        return seen, info

    def _near_ends(self, seen: Any) -> Iterator[tuple[Any, Any]]:
        """States, and what is seen in them, from which random actions soon ended an episode."""
        env, space = self._env, self._env.observation_space
        state = np.asarray(getattr(env, "state", 0.0))
        if not (isinstance(space, gymnasium.spaces.Box) and space.is_bounded() and state.ndim):
            return
        middle = (space.low + space.high) / 2
        for _ in range(_MOST_TRIES):
            if state.shape == np.shape(seen):  # bins often fail at the very edge
                start = middle + 0.7 * (space.sample() - middle)
            else:
                start = env.np_random.uniform(-2, 2, state.shape)
            vars(env)["state"] = start.astype(float)
            walk: list[tuple[Any, Any]] = []
            for _ in range(_LONGEST_WALK):
                shown, _, terminated, *_ = env.step(env.action_space.sample())
                if terminated:
                    yield from walk[:1] * (len(walk) > 2)
                    break
                walk.append((copy.deepcopy(vars(env)["state"]), shown))


def real_env(value: object) -> Env | None:
    """The gymnasium env that a value of loaded code is or stands for."""
    if isinstance(value, LenientEnv):
        return value.real
    return value if isinstance(value, gymnasium.Env) else None


@contextmanager
def making_envs(hook: Callable[[Env], Any]) -> Iterator[None]:
    """Within this, code that makes an env gets `hook(env)` instead."""
    original = gymnasium.make
    _hooks.append(hook)
    gymnasium.make = make
    try:
        yield
    finally:
        gymnasium.make = original
        _hooks.pop()


def deliver(env: Env) -> Any:
    """What the code that asked for this env receives."""
    for name, space in (("nS", "observation_space"), ("nA", "action_space")):
        if isinstance(discrete := getattr(env, space, None), gymnasium.spaces.Discrete):
            vars(env.unwrapped).setdefault(name, int(discrete.n))
    if not _hooks:
        return LenientEnv(env)
    hook = _hooks[-1]
    with making_envs(lambda made: made):  # the hook may make envs of its own
        return hook(env)


def register(
    id: str,
    entry_point: Any = None,
    max_episode_steps: int | None = None,
    kwargs: dict[str, Any] | None = None,
    **unused: object,
) -> None:
    if isinstance(entry_point, str):
        entry_point = load_env_creator(re.sub(r"^gym\.", "gymnasium.", entry_point))
    own = (spec for spec in gymnasium.registry.values() if _is_spec_of(spec, entry_point))
    goal = next((spec.reward_threshold for spec in own), None)  # it tells that episodes can end
    _registered[id] = EnvSpec(
        id, entry_point, goal, max_episode_steps=max_episode_steps, kwargs=kwargs or {}
    )


def _is_spec_of(spec: EnvSpec, creator: Any) -> bool:
    module, name = (getattr(creator, each, "") for each in ("__module__", "__name__"))
    return spec.entry_point == f"{module}:{name}"


def find_spec(id: str) -> EnvSpec:
    """The spec of an id, or of its newest version if that one is retired."""
    id = id.rpartition(":")[2]
    if known := _registered.get(id) or gymnasium.registry.get(id):
        return known
    name = re.sub(r"-v\d+$", "", id)
    versions = [spec for spec in gymnasium.registry.values() if spec.name == name]
    if not versions:
        raise MissingImport(f"the environment {id}")
    return max(versions, key=lambda spec: spec.version or 0)


def make(id: str | EnvSpec, max_episode_steps: int | None = None, *_: Any, **kwargs: Any) -> Any:
    spec = find_spec(id) if isinstance(id, str) else id
    if kwargs.pop("new_step_api", False):
        return _BareReset(make(spec, max_episode_steps, **kwargs))
    for option in ("render_mode", "apply_api_compatibility", "disable_env_checker"):
        kwargs.pop(option, None)
    try:
        creator: Any = spec.entry_point
        if isinstance(creator, str):
            creator = load_env_creator(re.sub(r"^gym\.", "gymnasium.", creator))
        creator = vars(creator).get("real_class", creator)
        if creator.__module__.startswith("gymnasium.envs.toy_text"):
            creator = _copier(creator)
        elif not _takes_seed(creator):  # gymnasium's wrappers would break an old-API env
            return deliver(creator(**(spec.kwargs | kwargs)))
        spec = dataclasses.replace(spec, entry_point=creator)
        with warnings.catch_warnings(action="ignore"):
            env = gymnasium_make(spec, max_episode_steps, disable_env_checker=True, **kwargs)
    except (ImportError, gymnasium.error.DependencyNotInstalled) as error:
        raise MissingImport(f"the environment {spec.id}") from error
    return deliver(env)


def _takes_seed(creator: Any) -> bool:
    code = getattr(getattr(creator, "reset", None), "__code__", None)
    return code is None or {"seed", "options"} <= set(code.co_varnames)


def _copier(env_class: Callable[..., Env]) -> Callable[..., Env]:
    """Makes toy-text envs that share one model, since building Taxi's takes longer than a probe."""

    def create(**kwargs: Any) -> Env:
        if kwargs.get("desc") is not None or kwargs.get("map_name", "") is None:
            return env_class(**kwargs)
        key = repr((env_class, kwargs))
        if key not in _templates:
            _templates[key] = env_class(**kwargs)
        env = copy.copy(_templates[key])
        env.action_space = copy.copy(env.action_space)
        env.observation_space = copy.copy(env.observation_space)
        return env

    return create
