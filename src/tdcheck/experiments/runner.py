"""Runs a reference learner many times, and sets the oracle's answers beside the result."""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from tdcheck.experiments import simulator as sim
from tdcheck.experiments.learners import (
    METHODS,
    ONE_PULL,
    Arguments,
    CompiledLearner,
    Learner,
    Limit,
    given_behaviour,
)
from tdcheck.experiments.results import Curve, Experiment
from tdcheck.experiments.simulation import Simulation, simulate
from tdcheck.oracles import MDP, DivergenceError, PrecisionError, evaluate
from tdcheck.reference.arguments import SCHEDULED, require_count, validated
from tdcheck.reference.envs import filled
from tdcheck.reference.schedules import Decay

_FLAGS = ("baseline", "first_visit", "greedy_target", "keep_truncated", "weighted")
_MOST_FEATURES = 5000  # they are a dense matrix


def run(
    learner: Learner,
    mdp: MDP | Sequence[MDP],
    *,
    runs: int,
    seed: int = 0,
    workers: int | None = None,
    errors: bool = False,
    opening_action: int = 0,
    **parameters: Any,
) -> Experiment:
    """Average `runs` independent runs of `learner(env, **parameters)` on the MDP, or on one each.

    The result depends on `seed` and not on `workers`. `errors` measures the table against the
    oracle after every episode, which takes a pass over it each time.
    """
    if learner not in METHODS:
        names = ", ".join(sorted(each.__name__ for each in METHODS))
        raise ValueError(f"{learner!r} is not one of the learners that can be compiled: {names}")
    method, mdps = METHODS[learner], _one_or_each(mdp, runs)
    first = mdps[0]
    arguments = validated(method.bind(parameters), (first.n_states, first.n_actions))
    if workers is None:
        workers = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    for name, count in ("runs", runs), ("episodes", arguments["episodes"]), ("workers", workers):
        require_count(name, count, 1)
    require_count("seed", seed, 0)
    if opening_action not in range(first.n_actions):
        raise ValueError(f"opening_action must be from 0 to {first.n_actions - 1}")
    shape = (first.n_states, first.n_actions) if method.learns_q else (first.n_states,)
    values = {name: _compilable(name, value, shape) for name, value in arguments.items()}

    problem = ONE_PULL | arguments
    limit = _limit(method, mdps, problem, required=errors)
    exact_table = getattr(limit.values, "q" if method.learns_q else "v") if limit else None
    scored = np.flatnonzero(_learnable(first, problem, method.learns_q) if errors else [])
    truth = np.zeros(0) if exact_table is None else exact_table.ravel()[scored]
    job = Simulation(learner, mdps, int(runs), values, shape, scored, truth, int(opening_action))
    curves, overall, table = simulate(job, seed, workers)

    def curve(measure: int, exact: float | None = None) -> Curve:
        each = curves[:, measure]
        return Curve(runs, each.mean, each.squares, overall[measure], exact)

    exact_return, exact_opening = _exact_lines(first, limit, problem, opening_action)
    return Experiment(
        returns=curve(sim.RETURN, exact_return),
        lengths=curve(sim.LENGTH),
        elapsed=curve(sim.ELAPSED),
        openings=curve(sim.OPENING, exact_opening),
        truncations=curve(sim.TRUNCATION),
        errors=curve(sim.ERROR) if errors else None,
        table=table,
        exact_table=exact_table,
    )


def _one_or_each(mdp: MDP | Sequence[MDP], runs: int) -> Sequence[MDP]:
    mdps = mdp if isinstance(mdp, Sequence) else [mdp]
    for each in mdps:
        if not isinstance(each, MDP):
            raise TypeError(f"expected an MDP, not {type(each).__name__}; see MDP.from_env")
    if mdps is mdp and (len(mdps) != runs or len({m.available.shape for m in mdps}) != 1):
        raise ValueError("a list needs an MDP for each run, all with as many states and actions")
    return mdps


def _limit(
    method: CompiledLearner, mdps: Sequence[MDP], problem: Arguments, required: bool
) -> Limit | None:
    if method.limit is None or len(mdps) > 1:
        if required:
            raise ValueError("errors need a single MDP, and a learner of values")
        return None
    try:
        return method.limit(mdps[0], problem)
    except (DivergenceError, PrecisionError):
        if required:
            raise
        return None


def _compilable(name: str, value: Any, shape: tuple[int, ...]) -> Any:
    """The argument in one type, so that a learner compiles once for each kind of schedule."""
    if name in SCHEDULED:
        if not isinstance(value, float | Decay):
            raise TypeError(f"in an experiment, {name} must be a number or a Decay")
        return value
    if name == "initial":
        return filled(shape, value).ravel()
    if name == "features":
        if value is not None or shape[0] > _MOST_FEATURES:
            raise ValueError(f"an experiment's features are one-hot, and at most {_MOST_FEATURES}")
        return np.eye(shape[0])
    if name == "max_steps":
        return value or 0
    return bool(value) if name in _FLAGS else value


def _learnable(mdp: MDP, arguments: Arguments, learns_q: bool) -> NDArray[np.bool_]:
    """The entries that the learner's behaviour can visit."""
    behaviour = given_behaviour(arguments)
    actions = mdp.available if behaviour is None else behaviour > 0
    states = mdp.reachable(actions)
    return actions & states[:, None] if learns_q else states


def _exact_lines(
    mdp: MDP, limit: Limit | None, arguments: Arguments, opening_action: int
) -> tuple[float | None, float | None]:
    """The expected return, and the chance of the opening action, in the limit."""
    if limit is None or limit.behaviour is None:
        return None, None
    opening = float(mdp.start @ limit.behaviour[:, opening_action])
    try:
        values = evaluate(mdp, limit.behaviour, arguments["gamma"], horizon=arguments["max_steps"])
    except (DivergenceError, PrecisionError):
        return None, opening
    return values.start_value, opening
