"""The env that the code sees: a gymnasium env that also answers to the habits of old gym."""

from __future__ import annotations

import copy
import sys
from functools import cache, cached_property
from types import SimpleNamespace
from typing import Any

import gymnasium
import numpy as np

from tdcheck.drive.callers import use_of_result
from tdcheck.drive.names import NOT_TRAINING, setting_role, snake, transition_role
from tdcheck.drive.own_env import OwnEnv, OwnEnvUsed, goes_stale
from tdcheck.drive.reading import Reading
from tdcheck.drive.session import Session
from tdcheck.load import real_env

CAP = 50_000  # a limit on an episode's steps that no probe reaches
_STATE_ATTRIBUTES = ("s", "state", "current_state")
_DYNAMICS = ("isd", "initial_state_distrib", "P", "reset", "step", "player", "dealer")


class Actions(gymnasium.spaces.Discrete):
    """Also usable as the list of actions that home-made envs keep under this name."""

    def __len__(self) -> int:
        return int(self.n)

    def __call__(self, *state: object) -> list[int]:
        return list(range(int(self.n)))

    def __getitem__(self, index: int) -> int:
        return range(int(self.n))[index]


class _Answer(tuple[Any, ...]):
    """What `step` returns, for code that takes its parts by name."""

    def __getattr__(self, name: str) -> Any:
        places = {"state": 0, "next_state": 0, "reward": 1, "done": 2, "terminated": 2}
        places |= {"truncated": 3, "info": 4}
        if (role := transition_role(name)) not in places:
            raise AttributeError(f"our env's answer has no `{name}`", name=name, obj=self)
        return self[places[role or ""]]


class _Reward(float):
    """Prints as the whole number that the rewards of Taxi and the cliff are, and so do its sums."""

    def __add__(self, other: Any) -> Any:
        return (
            _Reward(float(self) + other)
            if isinstance(other, int | _Reward)
            else float(self) + other
        )

    __radd__ = __add__

    def __format__(self, spec: str) -> str:
        return format(round(self) if spec.endswith("d") else float(self), spec)


@cache  # asked at every step
def _wants_time_first(names: tuple[str, ...]) -> bool:
    roles = [transition_role(name) for name in names]
    return (
        roles[2:] == ["reward", "done"]
        and roles[0] in ("episode_number", None)
        and roles[1] is not None
    )


class _Listing(list[Any]):
    """Envs offer their states and actions as a list, or as a method that gives one."""

    def __call__(self, *state: object) -> list[Any]:
        return list(self)


class ProbeEnv(gymnasium.Env[Any, Any]):
    """A face of a session. Given `worn`, it has the spaces and attributes of that env."""

    _is_checked = False

    def __init__(self, session: Session, reading: Reading, worn: Any = None) -> None:
        vars(self).update(_session=session, _reading=reading, _worn=worn)
        vars(self).update(observation_space=session.states.space, env=self)

    @cached_property
    def action_space(self) -> Any:  # type: ignore[override]
        space = copy.copy(getattr(self._worn, "action_space", None))
        space = Actions(len(self._session.actions)) if space is None else space
        if isinstance(space, gymnasium.Space):
            space.seed(next(self._session.space_seeds))
        return space

    @cached_property
    def spec(self) -> Any:  # type: ignore[override]
        if spec := getattr(self._worn, "spec", None):
            spec = copy.copy(spec)
            spec.max_episode_steps = spec.max_episode_steps and CAP
            return spec
        return _Spec(self._session, id="Probe-v0", max_episode_steps=CAP, reward_threshold=None)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "_session" not in vars(self):
            raise AttributeError(name)
        session: Session = self._session
        if name in _STATE_ATTRIBUTES:
            return self._observation()
        if snake(name) in ("get_state", "get_current_state", "get_observation", "get_obs"):
            return self._observation
        if name == "_max_episode_steps":
            return CAP
        if name == "P" and session.model is not None:
            self._check()
            return session.model
        # Old gym's wrappers handed on the attributes of the env inside.
        layers = (self._worn, getattr(self._worn, "unwrapped", None))
        for worn in (layer for layer in layers if layer is not None and hasattr(layer, name)):
            if not goes_stale(worn, name):
                return getattr(worn, name)
            if NOT_TRAINING.search(snake(name)):
                return self.render
            raise AttributeError(f"our env cannot follow `{name}`", name=name, obj=self)
        role = setting_role(snake(name).removeprefix("get_"))
        if role in ("action_space", "state_space") and name.startswith("get"):
            return lambda: self.action_space if role == "action_space" else self.observation_space
        sized = {"n_states": session.states, "n_actions": session.actions}
        if role in sized:
            count = len(sized[role])
            return (lambda: count) if name.startswith("get") else count
        for kind, labels in (("actions", session.actions), ("states", session.states)):
            if role == kind:
                return _Listing(labels.names)
        raise AttributeError(f"our env has no attribute `{name}`", name=name, obj=self)

    def __setattr__(self, name: str, value: object) -> None:
        state = self._session.states.find(value) if name in _STATE_ATTRIBUTES else None
        if state is None:
            self._session.is_altered |= name in _DYNAMICS
            super().__setattr__(name, value)
        else:
            self._check()
            self._session.jump(state)

    def __deepcopy__(self, memo: object) -> ProbeEnv:
        return self

    def _check(self) -> None:
        """The probe must have been cut to fit the env that the code really uses."""
        if self._worn is not None and not self._is_checked:
            own: OwnEnv | None = self._reading.own
            if own is None or not own.describes(self._worn):
                raise OwnEnvUsed(self._worn)
            if self._session.probe.real and self._session.real is None:
                self._session.real = own.recorder(self._worn)
            self._is_checked = True

    def reset(self, seed: int | None = None, options: Any = None, **more: Any) -> Any:
        self._check()
        session, caller = self._session, sys._getframe(1)
        state = session.reset(caller, seed)
        for key, value in {**(options or {}), **more}.items():
            if "state" in key and (start := session.states.find(value)) is not None:
                session.jump(state := start)
        observation = session.states.names[state]
        use, names = use_of_result(caller)
        if _wants_time_first(names):
            return 0, observation, 0.0, False
        if use == "keeps":
            paired = self._reading.choose("reset gives a pair", (False, True))
        elif len(names) == session.states.width > 1 or not names:
            paired = self._reading.choose("reset gives no pair", (len(names) < 3, False))
        else:
            paired = True
        return (observation, self._info()) if paired else observation

    def step(self, action: Any) -> Any:
        self._check()
        session, caller = self._session, sys._getframe(1)
        self._start_if_home_made()
        state, reward, terminated, truncated = session.step(caller, action)
        observation = session.states.names[state]
        reward = _Reward(reward) if session.prints_integers else reward
        names = use_of_result(caller)[1]
        size = len(names) if 3 <= len(names) <= 5 else self._reading.choose("step gives", (5, 4))
        session.sizes.add(size)
        if session.reshaped:
            session.follow_reward(caller, names)
        done = terminated or (truncated and session.real is not None)
        if _wants_time_first(names):
            return session.world.elapsed, observation, reward, done
        session.ignores_done = names[2:3] == ("_",)
        if size == 5:
            answer = observation, reward, terminated, truncated, self._info()
            return answer if names else _Answer(answer)
        if size == 4:
            return observation, reward, done, self._info()
        if transition_role(names[0]) == "reward":
            return reward, observation, done
        return observation, reward, done

    def _start_if_home_made(self) -> None:
        """An env of the author's own may be ready to step as soon as it is made."""
        if not self._session.calls and self._worn is not None and not real_env(self._worn):
            self._session.reset(sys._getframe(1))

    def _observation(self) -> Any:
        self._check()
        self._start_if_home_made()
        return self._session.states.names[self._session.world.state]

    def _info(self) -> dict[str, Any]:
        return {"prob": 1.0, "action_mask": self._mask}

    @cached_property
    def _mask(self) -> Any:
        return np.ones(len(self._session.actions), np.int8)

    def seed(self, seed: int | None = None) -> list[int | None]:
        return [seed]

    def render(self, *args: object, **kwargs: object) -> None:
        return None


class _Spec(SimpleNamespace):
    """Gymnasium's spec, and that of courses which keep the sizes there."""

    def __init__(self, session: Session, **fields: object) -> None:
        super().__init__(nS=len(session.states), nA=len(session.actions), **fields)


def wearing(session: Session, reading: Reading, real: Any) -> ProbeEnv:
    while isinstance(inner := getattr(real, "unwrapped", real), ProbeEnv) and inner._worn:
        real = inner._worn
    env = ProbeEnv(session, reading, real)
    if hasattr(real, "observation_space"):
        env.observation_space = real.observation_space
    return env
