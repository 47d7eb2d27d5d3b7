"""The env that the code sees: a gymnasium env that also answers to the habits of old gym."""

from __future__ import annotations

import copy
import sys
from functools import cached_property
from types import FrameType, SimpleNamespace
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np

from tdcheck.drive.code import unpacking
from tdcheck.drive.guessing.names import setting_role, step_role
from tdcheck.drive.gym_envs import RecordedEnv, UnfittedEnv
from tdcheck.drive.session import Session
from tdcheck.drive.tables.watching import frames_of_run
from tdcheck.model.probe import CAP, Outcome

if TYPE_CHECKING:
    from tdcheck.drive.calling import DrivenCall

_STATE_ATTRIBUTES = ("s", "state", "current_state")
_INERT = ("__", "_call")


class _Actions(gymnasium.spaces.Discrete):
    """Also usable as the list of actions that home-made envs keep under this name."""

    def __len__(self) -> int:
        return int(self.n)

    def __call__(self, *state: object) -> list[int]:
        return list(range(int(self.n)))

    def __getitem__(self, index: int) -> int:
        return range(int(self.n))[index]


class _Listing(list[Any]):
    """Envs offer their states and actions as a list, or as a method that gives one."""

    def __call__(self, *state: object) -> list[Any]:
        return list(self)


class AnswerUse:
    """What the code does with the answers to its steps."""

    def __init__(self, session: Session, rewritten: frozenset[str]) -> None:
        """`rewritten` names the variables in which it may alter a reward."""
        self._session, self._rewritten = session, rewritten
        self._frame: FrameType | None = None
        self.names: tuple[str, ...] = ()  # that it unpacks them into
        self.sizes: set[int] = set()
        self.own_rewards: list[tuple[int, float]] = []

    def note(self, caller: FrameType, names: tuple[str, ...], size: int) -> None:
        self._frame, self.names = caller if self._rewritten else None, names
        self.sizes.add(size)

    def note_own_reward(self) -> None:
        frame, self._frame = self._frame, None
        for name in self._rewritten.intersection(self.names) if frame else ():
            if frame and isinstance(reward := frame.f_locals.get(name), int | float):
                self.own_rewards.append((len(self._session.visits) - 1, float(reward)))


class ProbeEnv(gymnasium.Env[Any, Any]):
    """Plays a call's session. Given a `real` env, it has that one's spaces and attributes."""

    def __init__(self, call: DrivenCall, real: Any = None) -> None:
        while isinstance(inner := getattr(real, "unwrapped", real), ProbeEnv):
            real = inner._real
        session = call.session
        states = getattr(real, "observation_space", session.states.space)
        spec = copy.copy(getattr(real, "spec", None)) or SimpleNamespace(
            id="Probe-v0", max_episode_steps=CAP, nS=len(session.states), nA=len(session.actions)
        )
        spec.max_episode_steps = spec.max_episode_steps and CAP
        info = {"prob": 1.0, "action_mask": np.ones(len(session.actions), np.int8)}
        vars(self).update(_call=call, _session=session, _real=real, _unchecked=real, _info=info)
        vars(self).update(observation_space=states, env=self, spec=spec, _max_episode_steps=CAP)

    @cached_property
    def action_space(self) -> Any:  # type: ignore[override]
        space = copy.copy(getattr(self._real, "action_space", None))
        space = _Actions(len(self._session.actions)) if space is None else space
        space.seed(self._call.rng.getrandbits(32))
        return space

    @cached_property
    def np_random(self) -> np.random.Generator:
        return np.random.default_rng(self._call.rng.getrandbits(32))

    def __getattr__(self, name: str) -> Any:
        if name.startswith(_INERT):
            raise AttributeError(name)
        session = self._session
        if name in _STATE_ATTRIBUTES:
            return session.states.names[session.world.state]
        if name == "P" and self._call.model is not None:
            self._check_fit()
            return self._call.model
        # Old gym's wrappers handed on the attributes of the env inside.
        for layer in (self._real, getattr(self._real, "unwrapped", None)):
            if layer is not None and hasattr(layer, name):
                return getattr(layer, name)
        role = setting_role(name.removeprefix("get_")) or ""
        labels = session.actions if role.endswith("actions") else session.states
        if role in ("n_states", "n_actions"):
            return labels.__len__ if name.startswith("get") else len(labels)
        if role in ("states", "actions"):
            return _Listing(labels.names)
        raise AttributeError(f"tdcheck's env has no attribute `{name}`", name=name, obj=self)

    def __setattr__(self, name: str, value: object) -> None:
        state = self._session.states.find(value) if name in _STATE_ATTRIBUTES else None
        if state is None:
            super().__setattr__(name, value)
        else:
            self._check_fit()
            self._session.jump(state)

    def __deepcopy__(self, memo: object) -> ProbeEnv:
        return self

    def _check_fit(self) -> None:
        """The probe must have been cut to fit the env that the code really uses."""
        if (real := vars(self).pop("_unchecked", None)) is not None:
            own = self._call.plan.own_env
            if own is None or not own.fits(real):
                raise UnfittedEnv(real)
            if self._session.probe.real and self._session.real is None:
                self._session.real = RecordedEnv(real, own.states)

    def _only_measures(self, caller: FrameType) -> bool:
        """Episodes that evaluate the agent are no part of the trace, and are kept short."""
        lines, way = self._call.way.usage.evaluations, self._call.way
        for frame in frames_of_run(caller) if lines else ():
            is_script = way.shape == "script" and frame.f_code.co_name == "<module>"
            if ("" if is_script else frame.f_code.co_filename, frame.f_lineno) in lines:
                return True
        return False

    def reset(self, seed: int | None = None, options: Any = None, **more: Any) -> Any:
        self._check_fit()
        call, session, caller = self._call, self._session, sys._getframe(1)
        if caller.f_globals.get("__name__", "").startswith("gymnasium.vector"):
            session.end("undriven", "it uses a vector env, which is out of tdcheck's reach")
        call.answers.note_own_reward()
        state = session.probe.live[0] if self._only_measures(caller) else session.reset(seed)
        for key, value in {**(options or {}), **more}.items():
            if "state" in key and (start := session.states.find(value)) is not None:
                session.jump(state := start)
        names = unpacking(caller)
        if names is None:
            is_paired = call.choose("reset gives a pair", (False, True))
        elif len(names) == session.states.width > 1 or not names:
            is_paired = call.choose("reset gives more than the state", (len(names) < 3, False))
        else:
            is_paired = True
        observation = session.states.names[state]
        return (observation, dict(self._info)) if is_paired else observation

    def step(self, action: Any) -> Any:
        self._check_fit()
        call, session, caller = self._call, self._session, sys._getframe(1)
        names = unpacking(caller) or ()
        size = len(names) if 3 <= len(names) <= 5 else call.choose("step gives", (5, 4))
        if self._only_measures(caller):
            outcome = Outcome(session.probe.terminal[0], 0.0, True, False)
        else:
            call.answers.note_own_reward()
            outcome = session.step(caller, action)
            call.answers.note(caller, names, size)
        state, reward, terminated, truncated = outcome
        observation = session.states.names[state]
        if size == 5:
            return observation, reward, terminated, truncated, dict(self._info)
        done = terminated or (truncated and session.real is not None)
        if size == 4:
            return observation, reward, done, dict(self._info)
        is_reward_first = step_role(names[0]) == "reward"
        return (reward, observation, done) if is_reward_first else (observation, reward, done)

    def seed(self, seed: int | None = None) -> list[int | None]:
        return [seed]

    def render(self, *args: object, **kwargs: object) -> Any:
        return ""
