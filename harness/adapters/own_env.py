"""An env that the code makes for itself: what a probe must copy from it, and how to record it."""

from __future__ import annotations

import inspect
import itertools
import random
from dataclasses import dataclass
from typing import Any

from gymnasium import spaces

from tdcheck.adapters.names import setting_role
from tdcheck.adapters.observations import Labels, atoms, labels
from tdcheck.probes import Outcome
from tdcheck.waist import Undrivable

MAX_STATES = 20_000
_LIVE = 4
_EXPLORED_STEPS = 4000


class OwnEnvUsed(BaseException):
    """The code has begun to use an env of its own, which the probe does not fit yet."""

    def __init__(self, env: Any) -> None:
        self.env = env


@dataclass(frozen=True)
class OwnEnv:
    name: str
    states: Labels
    actions: Labels
    live: tuple[int, ...]
    starts: tuple[int, ...]
    terminal: tuple[int, ...]
    truncates: bool
    outline: str

    def describes(self, env: Any) -> bool:
        return _outline(env) == self.outline

    def recorder(self, env: Any) -> Recorder:
        return Recorder(env, self)


class Recorder:
    """A real env of either API, with states and actions as indexes."""

    def __init__(self, env: Any, own: OwnEnv) -> None:
        self._env, self._own = env, own

    def _index(self, observation: object) -> int:
        state = self._own.states.find(observation)
        if state is None:
            raise Undrivable(f"its env gave {observation!r}, which is not among its known states")
        return state

    def reset(self, seed: object) -> int:
        return self._index(_reset(self._env, seed))

    def jump(self, state: int) -> None:
        self._env.unwrapped.s = self._own.states.names[state]

    def step(self, action: int) -> Outcome:
        observation, *rest = _step(self._env, self._own.actions.names[action])
        return Outcome(self._index(observation), *rest)


def _reset(env: Any, seed: object) -> Any:
    takes_seed = "seed" in inspect.signature(env.reset).parameters
    result = env.reset(seed=seed) if takes_seed else env.reset()
    is_pair = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)
    return result[0] if is_pair else result


def _step(env: Any, action: object) -> tuple[Any, float, bool, bool]:
    observation, reward, done, *rest = env.step(action)
    return observation, float(reward), bool(done), len(rest) == 2 and bool(rest[0])


def _outline(env: Any) -> str:
    env = getattr(env, "unwrapped", env)
    found = [getattr(env, name, None) for name in ("observation_space", "action_space")]
    return f"{type(env).__name__} {[space for space in found if isinstance(space, spaces.Space)]}"


def _labels_of(space: object) -> Labels | None:
    if isinstance(space, spaces.Discrete):
        return Labels(range(int(space.start), int(space.start + space.n)), space)
    if isinstance(space, spaces.Tuple) and all(isinstance(s, spaces.Discrete) for s in space):
        return Labels(list(itertools.product(*(range(part.n) for part in space))), space)
    return None


def _declared(env: Any, space: str, roles: tuple[str, ...]) -> Labels | None:
    """The states or actions of an env, from its space or from an attribute that lists them."""
    if found := _labels_of(getattr(env, space, None)):
        return found
    for name in dir(env):
        value = getattr(env, name, None) if setting_role(name) in roles else None
        value = getattr(value, "n", value)
        if isinstance(value, int) and value > 0:
            return labels("integers", value)
        if isinstance(value, list | tuple | range | dict) and value:
            return Labels(list(value))
    return None


def examine(env: Any) -> OwnEnv:
    """Find an env's states and actions, and some states of each kind, by playing it."""
    name = getattr(getattr(env, "spec", None), "id", type(env).__name__)
    actions = _declared(env, "action_space", ("n_actions", "actions", "action_space"))
    space = getattr(env, "observation_space", None)
    if actions is None or isinstance(space, spaces.Box):
        raise Undrivable(f"its env, {name}, has no discrete states and actions that we can list")
    try:
        starts, live, terminal = _explore(env, actions)
    except Exception:
        try:  # the names may be only for show
            actions = labels("integers", len(actions))
            starts, live, terminal = _explore(env, actions)
        except Exception as error:
            raise Undrivable(f"we cannot play its env, {name}: {error!r}") from None
    seen = [*starts, *live, *terminal]
    states = _declared(env, "observation_space", ("n_states", "states", "state_space"))
    if states is None or any(states.find(observation) is None for observation in seen):
        states = Labels(sorted({atoms(o): o for o in seen}.values(), key=repr))
    if len(states) > MAX_STATES:
        raise Undrivable(f"its env, {name}, has over {MAX_STATES} states")

    def indexes(observations: list[Any]) -> list[int]:
        return list(dict.fromkeys(states.index[atoms(o)] for o in observations))

    first = indexes(starts)
    ends = [s for s in indexes(terminal) if s not in set(indexes(live)) | set(first)][:2]
    chosen = [s for s in dict.fromkeys(first[:_LIVE] + indexes(live)) if s not in ends][:_LIVE]
    ends = ends or [next((s for s in reversed(range(len(states))) if s not in chosen), chosen[-1])]
    limit = getattr(getattr(env, "spec", None), "max_episode_steps", None)
    return OwnEnv(
        name,
        states,
        actions,
        live=tuple(sorted(chosen)),
        starts=tuple(s for s in first if s in chosen),
        terminal=tuple(sorted(ends)),
        truncates=limit is not None,
        outline=_outline(env),
    )


def _explore(env: Any, actions: Labels) -> tuple[list[Any], list[Any], list[Any]]:
    """Observations at the start, in the middle and at the end of random episodes."""
    rng = random.Random(0)
    starts, live, terminal = [_reset(env, 0)], [], []
    model = getattr(getattr(env, "unwrapped", env), "P", None)
    listed = _labels_of(getattr(env, "observation_space", None)) is not None
    for _ in range(150 if listed else _EXPLORED_STEPS):
        observation, _, terminated, truncated = _step(env, rng.choice(actions.names))
        (terminal if terminated else live).append(observation)
        if terminated or truncated:
            starts.append(_reset(env, None))
    if listed and isinstance(model, dict):
        outcomes = (o for row in model.values() for listing in row.values() for o in listing)
        terminal = [state for _, state, _, terminated in outcomes if terminated][::-1]
    return starts, live, terminal
