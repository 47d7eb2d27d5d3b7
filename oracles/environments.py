"""Finds the MDP that a gymnasium env really follows, and refuses where `P` might mislead."""

from copy import deepcopy
from math import isclose
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers
from gymnasium.envs import toy_text
from numpy.typing import ArrayLike

from tdcheck.oracles.blackjack import blackjack
from tdcheck.oracles.errors import ModelError
from tdcheck.oracles.fickle_taxi import fickle_taxi
from tdcheck.oracles.mdp import MDP
from tdcheck.oracles.playing import MDPEnv

_KNOWN_ENVS = (
    MDPEnv,
    toy_text.BlackjackEnv,
    toy_text.CliffWalkingEnv,
    toy_text.FrozenLakeEnv,
    toy_text.TaxiEnv,
)
_HARMLESS_WRAPPERS = (
    gymnasium.Wrapper,
    wrappers.HumanRendering,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
    wrappers.TimeLimit,
)
_TRIAL_RESETS = 200
_TRIAL_STEPS = 3000
_WAY_OUT = "Describe what it does with MDP.from_table or MDP.from_arrays"


def model_of(env: Any, start: ArrayLike | None) -> MDP:
    while isinstance(env, gymnasium.Wrapper):
        if not _acts_like(env, _HARMLESS_WRAPPERS):
            raise ModelError(
                f"the wrapper {type(env).__name__} may change rewards, observations or dynamics, "
                f"and the env's model does not show that. {_WAY_OUT}"
            )
        env = env.env
    known = _acts_like(env, _KNOWN_ENVS)
    if isinstance(env, _KNOWN_ENVS) and not known:
        raise ModelError(
            f"{type(env).__name__} overrides how its base class plays, so the inherited model may "
            f"not hold. {_WAY_OUT}"
        )
    if isinstance(env, MDPEnv | toy_text.BlackjackEnv):
        if start is not None:
            raise ModelError(f"{type(env).__name__} has a start distribution of its own")
        return (
            env.mdp
            if isinstance(env, MDPEnv)
            else blackjack(natural=bool(env.natural), sab=bool(env.sab))
        )
    mdp = _read_table(env, start)
    if not known:
        _hold_to_play(env, mdp)
    return fickle_taxi(env, mdp) if known and getattr(env, "fickle_passenger", False) else mdp


def _acts_like(env: Any, classes: tuple[type, ...]) -> bool:
    return any(
        isinstance(env, base)
        and all(
            getattr(getattr(env, name, None), "__func__", None) is getattr(base, name, None)
            for name in ("step", "reset", "_get_obs")
        )
        for base in classes
    )


def _read_table(env: Any, start: ArrayLike | None) -> MDP:
    seen, played = getattr(env, "observation_space", None), getattr(env, "action_space", None)
    name, table = type(env).__name__, getattr(env, "P", None)
    if not (isinstance(seen, spaces.Discrete) and isinstance(played, spaces.Discrete)):
        raise ModelError(f"{name} is not an env with Discrete observations and actions")
    if table is None:
        raise ModelError(f"{name} has no transition table P. {_WAY_OUT}")
    observations = range(int(seen.start), int(seen.start + seen.n))
    actions = range(int(played.start), int(played.start + played.n))
    if observations.start or actions.start:
        table = _renumbered(table, observations, actions)
    if start is None:
        start = getattr(env, "initial_state_distrib", getattr(env, "isd", None))
    if start is None:
        start = _only_start(env) - observations.start
    mdp = MDP.from_table(table, start, observations=observations, first_action=actions.start)
    if mdp.n_actions != len(actions):
        raise ModelError(f"P has {mdp.n_actions} actions, but the action space has {len(actions)}")
    return mdp


def _renumbered(table: Any, observations: range, actions: range) -> list[Any]:
    first = observations.start
    try:
        return [
            [[(p, there - first, *rest) for p, there, *rest in table[s][a]] for a in actions]
            for s in observations
        ]
    except (LookupError, TypeError, ValueError) as error:
        raise ModelError(f"P does not cover the env's observations and actions: {error}") from None


def _copy(env: Any) -> Any:
    """Trials run on a copy, to leave the caller's episode and random stream alone."""
    try:
        return deepcopy(env, {id(env.P): env.P})
    except TypeError as error:
        raise ModelError(f"the env cannot be copied for a trial: {error}. {_WAY_OUT}") from None


def _only_start(env: Any) -> int:
    trial = _copy(env)
    starts = {int(trial.reset(seed=seed)[0]) for seed in range(_TRIAL_RESETS)}
    if len(starts) > 1:
        raise ModelError("the env starts at random but has no initial_state_distrib: pass start=")
    return starts.pop()


def _hold_to_play(env: Any, mdp: MDP) -> None:
    """Plays an unfamiliar env at random, and refuses it on the first step that P rules out."""
    trial, first = _copy(env), int(env.observation_space.start)
    state = trial.reset(seed=0)[0] - first
    for choice in np.random.default_rng(1).random(_TRIAL_STEPS):
        action = int(choice * mdp.action_counts[state])
        seen, reward, terminated, truncated, _ = trial.step(action + mdp.first_action)
        row = state * mdp.n_actions + action
        if not any(
            mdp.next_states[entry] == seen - first
            and mdp.terminated[entry] == terminated
            and (mdp.reward_stds[entry] or isclose(mdp.rewards[entry], reward, rel_tol=1e-6))
            for entry in range(mdp.offsets[row], mdp.offsets[row + 1])
        ):
            raise ModelError(
                f"the env does not follow its P: action {action + mdp.first_action} in state "
                f"{state + first} gave state {seen}, reward {reward} and {terminated=}"
            )
        state = (trial.reset()[0] if terminated or truncated else seen) - first
