"""An env that the code makes for itself: what a probe must copy from it, and how to record it."""

from __future__ import annotations

import ast
import copy
import inspect
import itertools
import random
import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from tdcheck.drive.callers import instructions
from tdcheck.drive.cells import MAX_STATES
from tdcheck.drive.code import methods, tree_of
from tdcheck.drive.names import setting_role
from tdcheck.drive.observations import Labels, atoms, labels
from tdcheck.load import is_placeholder, real_env
from tdcheck.model.probe import Outcome
from tdcheck.model.run import Undrivable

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
        answer = _step(self._env, self._own.actions.names[action])
        return Outcome(self._index(answer[0]), *answer[1:])


def _opens_with_time(answer: Any) -> bool:
    """Some courses' envs answer (t, state, reward, done)."""
    return (
        isinstance(answer, tuple)
        and len(answer) == 4
        and not isinstance(answer[2], bool | np.bool_)
        and isinstance(answer[3], bool | np.bool_ | float)
    )


def _reset(env: Any, seed: object) -> Any:
    takes_seed = "seed" in inspect.signature(env.reset).parameters
    result = env.reset(seed=seed) if takes_seed else env.reset()
    if _opens_with_time(result) and result[3] is False:
        return result[1]
    is_pair = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)
    return result[0] if is_pair else result


def _step(env: Any, action: object) -> tuple[Any, float, bool, bool]:
    answer = env.step(action)
    observation, reward, done, *rest = answer[1:] if _opens_with_time(answer) else answer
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
    if actions is None and not hasattr(env, "action_space"):
        actions = _tested_actions(env)
    space = getattr(env, "observation_space", None)
    if actions is None or (isinstance(space, spaces.Box) and np.dtype(space.dtype).kind == "f"):
        raise Undrivable(f"its env, {name}, has no discrete states and actions that we can list")
    try:
        starts, live, terminal = _explore(env, actions)
    except OwnEnvUsed:
        raise Undrivable(f"its env, {name}, wraps another in a way that we cannot follow") from None
    except Exception:
        try:  # the names may be only for show
            actions = labels("integers", len(actions))
            starts, live, terminal = _explore(env, actions)
        except Exception as error:
            raise Undrivable(f"we cannot play its env, {name}: {error!r}") from None
    goals = (
        getattr(env, name) for name in dir(env) if re.fullmatch(r"goal(_state|_pos\w*)?", name)
    )
    terminal = terminal or [goal for goal in goals if type(goal) is type(starts[0])]
    seen = [*starts, *live, *terminal]
    if not all(isinstance(atom, Hashable) for observation in seen for atom in atoms(observation)):
        raise Undrivable(f"its env, {name}, has observations that we cannot use as states")
    states = _declared(env, "observation_space", ("n_states", "states", "state_space"))
    if states is None or any(states.find(observation) is None for observation in seen):
        states = _seen_states(env, seen)
    if len(states) > MAX_STATES:
        raise Undrivable(f"its env, {name}, has over {MAX_STATES} states")

    def indexes(observations: list[Any]) -> list[int]:
        return list(dict.fromkeys(states.index[atoms(o)] for o in observations))

    first, middle = indexes(starts), indexes(live)
    onward = {*first, *middle}
    ends = [s for s in indexes(terminal) if s not in onward][:2]
    chosen = [s for s in dict.fromkeys(first[:_LIVE] + middle) if s not in ends][:_LIVE]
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
    starts, live, terminal = [_reset(env, 0)], list[Any](), list[Any]()
    model = getattr(getattr(env, "unwrapped", env), "P", None)
    listed = _labels_of(getattr(env, "observation_space", None)) is not None
    for _ in range(150 if listed else _EXPLORED_STEPS):
        observation, _, terminated, truncated = _step(env, rng.choice(actions.names))
        (terminal if terminated else live).append(copy.copy(observation))
        if terminated or truncated:
            starts.append(_reset(env, None))
    if listed and isinstance(model, dict):
        outcomes = (o for row in model.values() for listing in row.values() for o in listing)
        terminal = [state for _, state, _, terminated in outcomes if terminated][::-1]
    return starts, live, terminal


def is_env_class(value: object) -> bool:
    if not isinstance(value, type) or issubclass(value, gymnasium.Wrapper):
        return False
    found = methods(value)
    if "step" not in found or "reset" not in found or found["step"].__code__.co_argcount != 2:
        return False
    return not any(
        setting_role(n) in ("alpha", "q") for f in found.values() for n in f.__code__.co_names
    )


def env_in(value: object) -> Any:
    """The env that a value is, be it gymnasium's or home-made."""
    if isinstance(value, int | float | str | np.ndarray | None) or is_placeholder(value):
        return None
    return real_env(value) or (value if is_env_class(type(value)) else None)


def goes_stale(env: Any, name: str) -> bool:
    """Whether an attribute follows the real env's own steps, which a stand-in does not take."""
    found = methods(type(getattr(env, "unwrapped", env)))
    moving: set[str] = set()
    reached = ["step"] * ("step" in found)
    for method in reached:
        code = found[method].__code__
        moving |= {i.argval for i in instructions(code) if i.opname == "STORE_ATTR"}
        reached += [other for other in code.co_names if other in found and other not in reached]
    return bool(moving & {name, *(found[name].__code__.co_names if name in found else ())})


def _tested_actions(env: Any) -> Labels:
    """The actions that a home-made `step` tells apart."""
    step = methods(type(env))["step"]
    action = step.__code__.co_varnames[1]
    found = [
        node.comparators[0].value
        for node in ast.walk(tree_of(step) or ast.Pass())
        if isinstance(node, ast.Compare) and getattr(node.left, "id", "") == action
        if isinstance(node.comparators[0], ast.Constant)
    ]
    if found and all(isinstance(name, str) for name in found):
        return Labels(list(dict.fromkeys(found)))
    count = max((name for name in found if isinstance(name, int)), default=3) + 1
    return labels("integers", count + count % 2)  # the last may be left to an `else`


def _seen_states(env: Any, seen: list[Any]) -> Labels:
    """A whole grid, or a whole range, where that is what has been seen; else just those states."""
    keys = {atoms(observation): observation for observation in seen}
    if len({len(key) for key in keys}) > 1 or not all(
        type(a) is int and a >= 0 for key in keys for a in key
    ):
        return Labels(sorted(keys.values(), key=repr))
    sizes = [max(axis) + 1 for axis in zip(*keys, strict=True)]
    if isinstance(seen[0], str) or len(sizes) > 2:
        return Labels([keys[key] for key in sorted(keys)])
    if len(sizes) == 1:
        return labels("integers", sizes[0])
    for axis, words in enumerate(("rows?$|height", "col(umn)?s?$|width")):
        stated = [v for n, v in vars(env).items() if re.search(words, n.lower()) and type(v) is int]
        sizes[axis] = max([sizes[axis], *stated])
    form = np.array if isinstance(seen[0], np.ndarray) else type(seen[0])
    return Labels([form(cell) for cell in itertools.product(*map(range, sizes))])
