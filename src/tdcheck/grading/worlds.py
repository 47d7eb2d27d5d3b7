"""What holds in all the envs that students were promised, and so may be counted on."""

from __future__ import annotations

import contextlib
import io
import math
import random
import runpy
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import gymnasium
from msgspec.structs import replace

from tdcheck.grading.assignment import is_file_env
from tdcheck.grading.errors import UsageError
from tdcheck.model.probe import Model, Promise

_SHORT = 3  # probes need short episodes, and hardly any code minds one of three steps
_LARGEST = 64  # states, for probes of the env's own size
_SAMPLED_STEPS, _SAMPLED_STARTS, _LONGEST = 20_000, 100, 500


def promise_of(names: Sequence[str], home: Path) -> Promise:
    promises = []
    for name in names:
        try:
            with (
                warnings.catch_warnings(action="ignore"),
                contextlib.redirect_stdout(io.StringIO()),
            ):
                promises.append(_examine(_make(name, home)))
        except Exception as error:  # the instructor's own code may raise anything
            raise UsageError(
                f'env "{name}" cannot be used: {type(error).__name__}: {error}'
            ) from None

    def joint(field: str, join: Callable[[Any], Any]) -> Any:
        return join([getattr(promise, field) for promise in promises])

    def shared(values: list[object]) -> object:
        return values[0] if len(set(values)) == 1 else None

    return Promise(
        lowest_reward=joint("lowest_reward", min),
        highest_reward=joint("highest_reward", max),
        shortest_episode=joint("shortest_episode", min),
        ends_absorb=joint("ends_absorb", all),
        ends_apart=joint("ends_apart", all),
        pays_at_end=joint("pays_at_end", all),
        truncates=joint("truncates", any),
        stochastic=joint("stochastic", any),
        repeats_outcomes=joint("repeats_outcomes", any),
        n_states=joint("n_states", shared),
        n_actions=joint("n_actions", shared),
        starts=joint("starts", shared) or (),
        model=joint("model", shared) or (),
    )


def _make(name: str, home: Path) -> Any:
    if not is_file_env(name):
        try:
            return gymnasium.make(name)
        except gymnasium.error.DeprecatedEnv:
            return gymnasium.make(name.rpartition("-v")[0])  # its latest version
    file, _, member = name.rpartition(":")
    with _importing_from((home / file).parent):
        made = runpy.run_path(str(home / file))[member]
        return made() if callable(made) else made


@contextlib.contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Course code imports its neighbours, and often still says `gym`."""
    path, is_aliased = list(sys.path), sys.modules.setdefault("gym", gymnasium) is gymnasium
    sys.path.append(str(folder))
    try:
        yield
    finally:
        sys.path[:] = path
        if is_aliased:
            del sys.modules["gym"]


def _examine(env: Any) -> Promise:
    core = getattr(env, "unwrapped", env)
    if isinstance(env, Mapping | Sequence):
        return _from_model(env, Promise(truncates=False))
    steps = _SAMPLED_STEPS // (10 if hasattr(core, "P") else 1)  # `P` tells most of it
    sampled = _from_play(env, steps) if hasattr(env, "step") else Promise(truncates=False)
    if not hasattr(core, "P"):
        if not hasattr(env, "step"):
            raise TypeError("it has neither `step` nor `P`")
        return sampled
    return _from_model(core.P, sampled)


def _items(table: Any) -> list[tuple[Any, Any]]:
    return list(table.items() if isinstance(table, Mapping) else enumerate(table))


def _from_model(model: Any, played: Promise) -> Promise:
    """`played` has what the model does not tell: how episodes start, and are cut short."""
    states = {
        state: [[outcome for outcome in row if outcome[0]] for _, row in _items(actions)]
        for state, actions in _items(model)
    }
    rows = [row for each in states.values() for row in each]
    rewards = [float(reward) for row in rows for _, _, reward, _ in row]
    ends = {following for row in rows for _, following, _, is_end in row if is_end}
    passed = {
        following
        for state in states.keys() - ends
        for row in states[state]
        for _, following, _, is_end in row
        if not is_end
    }
    return replace(
        played,
        lowest_reward=min(rewards),
        highest_reward=max(rewards),
        ends_absorb=all(
            following in ends and not reward
            for end in ends
            for row in states.get(end, ())
            for _, following, reward, _ in row
        ),
        ends_apart=ends.isdisjoint(passed),
        pays_at_end=not any(reward for row in rows for _, _, reward, is_end in row if not is_end),
        stochastic=any(len(row) > 1 for row in rows),
        repeats_outcomes=any(len({outcome[1] for outcome in row}) < len(row) for row in rows),
        n_states=len(states) if len(states) <= _LARGEST else None,
        n_actions=len(next(iter(states.values()))),
        model=_plain(states) if set(states) == set(range(min(len(states), _LARGEST))) else (),
    )


def _plain(states: Mapping[int, list[list[Any]]]) -> Model:
    return tuple(
        tuple(tuple((float(p), int(to), float(r), bool(e)) for p, to, r, e in row) for row in rows)
        for _, rows in sorted(states.items())
    )


def _only_start(env: Any) -> tuple[int, ...]:
    first, *others = (env.reset() for _ in range(_SAMPLED_STARTS))
    match first:
        case (Integral() as state, dict()) | (Integral() as state):
            return (int(state),) * all(repr(other) == repr(first) for other in others)
    return ()


def _from_play(env: Any, steps: int) -> Promise:
    """By random play, with either of gym's interfaces. What it never meets costs no marks."""
    rng, n_actions = random.Random(0), int(env.action_space.n)
    rewards, live, ends = set[float](), set[str](), set[str]()
    shortest, elapsed, pays_at_end = _SHORT, 0, True
    truncates = bool(getattr(getattr(env, "spec", None), "max_episode_steps", None))
    with contextlib.suppress(TypeError):
        env.reset(seed=0)
    for _ in range(steps):
        if not elapsed:
            env.reset()
        state, reward, terminated, *rest = env.step(rng.randrange(n_actions))
        truncated, elapsed = len(rest) > 1 and bool(rest[0]), elapsed + 1
        rewards.add(float(reward))
        (ends if terminated else live).add(repr(state))
        truncates |= truncated
        pays_at_end &= bool(terminated or not reward)
        shortest = min(shortest, elapsed if terminated else _SHORT)
        elapsed *= not (terminated or truncated or elapsed >= _LONGEST)
    n_states = int(getattr(getattr(env, "observation_space", None), "n", 0))
    return Promise(
        # A rare reward, such as a far goal's, may not have been met.
        lowest_reward=min(rewards) if any(rewards) else 0.0,
        highest_reward=max(rewards) if any(rewards) else math.inf,
        shortest_episode=shortest,
        ends_apart=ends.isdisjoint(live),
        pays_at_end=pays_at_end,
        truncates=truncates,
        n_states=n_states if 0 < n_states <= _LARGEST else None,
        n_actions=n_actions,
        starts=_only_start(env),
    )
