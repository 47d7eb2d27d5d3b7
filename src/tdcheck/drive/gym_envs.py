"""A gymnasium env that the code makes: what a probe must copy from it, and how to record it."""

from __future__ import annotations

import itertools
import random
from dataclasses import dataclass
from typing import Any

from gymnasium import spaces

from tdcheck.drive.labels import Labels
from tdcheck.drive.tables.cells import MAX_STATES
from tdcheck.model.probe import Outcome
from tdcheck.model.run import Undrivable
from tdcheck.signatures import signature

_LIVE = 4
_EXPLORED_STEPS = 150


class UnfittedEnv(BaseException):
    """The code has begun to use an env that the probe does not fit yet."""

    def __init__(self, env: Any) -> None:
        self.env = env


@dataclass(frozen=True)
class Sizes:
    """What the code assumes of its env. Each is a field of `Profile`."""

    n_states: int | None = None
    n_actions: int | None = None
    live: tuple[int, ...] | None = None
    starts: tuple[int, ...] | None = None
    terminal: tuple[int, ...] | None = None


@dataclass(frozen=True)
class EnvOutline:
    name: str
    states: Labels
    sizes: Sizes
    truncates: bool

    def fits(self, env: Any) -> bool:
        found = _name(env), env.observation_space, getattr(env.action_space, "n", None)
        return found == (self.name, self.states.space, self.sizes.n_actions)


class RecordedEnv:
    """A real env of either API, with states as indexes."""

    def __init__(self, env: Any, states: Labels) -> None:
        self._env, self._states = env, states
        self.answers: list[Any] = []

    def _answer(self, observation: object, *rest: Any) -> Outcome:
        if (state := self._states.find(observation)) is None:
            raise Undrivable(f"its env gave {observation!r:.60}, which is outside its own space")
        self.answers.append((state, *(rest or (0.0, False, False))))
        return Outcome(*self.answers[-1])

    def reset(self, seed: object) -> int:
        takes_seed = "seed" in signature(self._env.reset).parameters
        result = self._env.reset(seed=seed) if takes_seed else self._env.reset()
        is_pair = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)
        return self._answer(result[0] if is_pair else result).state

    def jump(self, state: int) -> None:
        self._env.unwrapped.s = self._states.names[state]
        self._answer(self._states.names[state])

    def step(self, action: int) -> Outcome:
        observation, reward, done, *rest = self._env.step(action)
        return self._answer(observation, float(reward), bool(done), len(rest) > 1 and bool(rest[0]))


def _name(env: Any) -> str:
    return str(getattr(getattr(env, "spec", None), "id", type(env).__name__))


def _states_of(space: object) -> Labels | None:
    if isinstance(space, spaces.Discrete):
        return Labels(range(int(space.start), int(space.start + space.n)), space)
    if isinstance(space, spaces.Tuple) and all(isinstance(s, spaces.Discrete) for s in space):
        return Labels(list(itertools.product(*(range(part.n) for part in space))), space)
    return None


def outline(env: Any) -> EnvOutline:
    """Find some states of each kind by playing the env."""
    name, states = _name(env), _states_of(getattr(env, "observation_space", None))
    actions = getattr(env, "action_space", None)
    if states is None or len(states) > MAX_STATES or not isinstance(actions, spaces.Discrete):
        raise Undrivable(f"its env, {name}, has no short list of discrete states and actions")
    rng, played = random.Random(0), RecordedEnv(env, states)
    try:
        starts, live, ends = [played.reset(0)], list[int](), list[int]()
        for _ in range(_EXPLORED_STEPS):
            state, _, terminated, truncated = played.step(rng.randrange(int(actions.n)))
            (ends if terminated else live).append(state)
            starts += [played.reset(None)] if terminated or truncated else []
    except (Exception, UnfittedEnv) as error:
        raise Undrivable(f"tdcheck cannot play its env, {name}: {error!r}") from None
    if isinstance(model := getattr(getattr(env, "unwrapped", env), "P", None), dict):
        outcomes = (o for row in model.values() for listed in row.values() for o in listed)
        ends = [int(state) for _, state, _, terminated in outcomes if terminated][::-1]
    chosen = [*dict.fromkeys([*dict.fromkeys(starts)][:_LIVE] + live)][:_LIVE]
    ends = [state for state in dict.fromkeys(ends) if state not in {*starts, *live}][:2]
    ends = ends or [max({*range(len(states))} - {*chosen}, default=chosen[-1])]
    first = tuple(state for state in chosen if state in starts)
    sizes = Sizes(len(states), int(actions.n), tuple(sorted(chosen)), first, tuple(sorted(ends)))
    limit = getattr(getattr(env, "spec", None), "max_episode_steps", None)
    return EnvOutline(name, states, sizes, truncates=limit is not None)
