"""Any gymnasium env with discrete actions, numbered from 0; for a table, its states as well."""

import copy
import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.random import Generator

from tdcheck.reference.schedules import Table

Env = gymnasium.Env[Any, Any]


def digits(space: spaces.Space[Any]) -> list[tuple[int, int]]:
    """The first value and the number of values of each integer in an element of the space."""
    if isinstance(space, spaces.Discrete):
        return [(int(space.start), int(space.n))]
    if isinstance(space, spaces.MultiDiscrete):
        return list(zip(space.start.ravel().tolist(), space.nvec.ravel().tolist(), strict=True))
    if isinstance(space, spaces.MultiBinary):
        return [(0, 2)] * math.prod(space.shape)
    if isinstance(space, spaces.Tuple):
        return [digit for part in space.spaces for digit in digits(part)]
    if isinstance(space, spaces.Dict):
        return [digit for part in space.spaces.values() for digit in digits(part)]
    raise ValueError(f"a table needs discrete observations and actions, but the env has {space}")


def size(space: spaces.Space[Any]) -> int:
    return math.prod(count for _, count in digits(space))


def index_of(space: spaces.Space[Any], element: Any) -> int:
    """The row of an observation, or the column of an action. The last part counts fastest."""
    if isinstance(space, spaces.Discrete):
        return int(element) - int(space.start)
    if isinstance(space, spaces.Dict):
        return index_of(spaces.Tuple(space.values()), [element[key] for key in space])
    if isinstance(space, spaces.Tuple):
        parts = [(index_of(s, e), size(s)) for s, e in zip(space.spaces, element, strict=True)]
    else:
        pairs = zip(np.ravel(element).tolist(), digits(space), strict=True)
        parts = [(int(value) - first, count) for value, (first, count) in pairs]
    index = 0
    for value, count in parts:
        index = index * count + value
    return index


def element_at(space: spaces.Space[Any], index: int) -> Any:
    """The inverse of `index_of`."""
    if isinstance(space, spaces.Discrete):
        return index + int(space.start)
    if isinstance(space, spaces.Dict):
        return dict(zip(space, element_at(spaces.Tuple(space.values()), index), strict=True))
    if isinstance(space, spaces.Tuple):
        parts = np.unravel_index(index, [size(part) for part in space.spaces])
        return tuple(element_at(s, int(i)) for s, i in zip(space.spaces, parts, strict=True))
    firsts, counts = zip(*digits(space), strict=True)
    values = np.add(firsts, np.unravel_index(index, counts))
    return values.astype(space.dtype).reshape(space.shape or ())


def filled(shape: tuple[int, ...], initial: float | Table) -> Table:
    if np.shape(initial) not in ((), shape) or not np.isfinite(initial).all():
        raise ValueError(f"initial must be a finite number, or a table of them of shape {shape}")
    return np.full(shape, initial, dtype=np.float64)


class Episodic(gymnasium.Wrapper[Any, int, Any, Any]):
    """All that a learner uses of its env. Compiled experiments supply the same methods."""

    def __init__(self, env: Env, rng: Generator, max_steps: int | None) -> None:
        super().__init__(env)
        self.action_space = _numbered(env.action_space)
        self.first_seed: int | None = int(rng.integers(2**32))
        self.max_steps = max_steps
        self.elapsed = 0

    def weights(self, initial: float | Table) -> Table:
        return filled(np.shape(initial), initial)

    def reset(self, **_: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=self.first_seed)
        self.first_seed, self.elapsed = None, 0
        return self._observe(observation, info), info

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        answer = self.env.step(element_at(self.env.action_space, action))
        observation, reward, terminated, truncated, info = answer
        self.elapsed += 1
        truncated = truncated or self.elapsed == self.max_steps
        state = self._observe(observation, info)
        return state, float(reward), bool(terminated), bool(truncated), info

    def _observe(self, observation: Any, info: dict[str, Any]) -> Any:
        return copy.copy(observation)  # an env may go on to change the array that it has shown


class Tabular(Episodic):
    """With numbered states, and tables over them."""

    def __init__(self, env: Env, rng: Generator, max_steps: int | None) -> None:
        super().__init__(env, rng, max_steps)
        self.shape = size(env.observation_space), size(env.action_space)
        self.observation_space = _numbered(env.observation_space)
        # An env that plays an MDP may offer only its first few actions in a state, and says so in
        # its mask. Other masks, such as Taxi's, are mere advice.
        core = env.unwrapped
        self.masked = hasattr(core, "mdp") and core.action_space is env.action_space
        self.offered: dict[int, int] = {}

    def state_table(self, initial: float | Table) -> Table:
        return filled(self.shape[:1], initial)

    def action_table(self, initial: float | Table) -> Table:
        return filled(self.shape, initial)

    def row(self, q: Table, state: int) -> Table:
        """Q(S, ·) over A(S), the actions that the state offers."""
        return q[state, : self.offered.get(state)]

    def _observe(self, observation: Any, info: dict[str, Any]) -> int:
        state = index_of(self.env.observation_space, observation)
        if self.masked and state not in self.offered and "action_mask" in info:
            self.offered[state] = int(np.sum(info["action_mask"]))
        return state


def _numbered(space: spaces.Space[Any]) -> Any:
    return spaces.Discrete(size(space))


def episodic(env: Env, rng: Generator, max_steps: int | None) -> Episodic:
    """Number the env's actions, seed it once from `rng`, and cap its episodes."""
    return Episodic(env, rng, max_steps)


def tabular(env: Env, rng: Generator, max_steps: int | None) -> Tabular:
    """As `episodic`, and number its states too."""
    return Tabular(env, rng, max_steps)
