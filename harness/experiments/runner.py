"""Runs a reference learner many times, compiled, on all cores."""

import functools
import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from tdcheck.experiments import compiler
from tdcheck.experiments import simulator as sim
from tdcheck.experiments.learners import METHODS, Arguments, Learner, Limit, given_behaviour
from tdcheck.experiments.results import Curve, Estimate, Experiment
from tdcheck.oracles import MDP, DivergenceError, evaluate
from tdcheck.reference.arguments import SCHEDULED, require_count, validated
from tdcheck.reference.envs import filled
from tdcheck.reference.schedules import Decay

# Up to this many actions, a compilation of their own makes the loops over them quicker.
UNROLLED_ACTIONS = 8


def run(
    learner: Learner,
    mdp: MDP,
    *,
    runs: int,
    seed: int = 0,
    workers: int | None = None,
    errors: bool = False,
    opening_action: int = 0,
    **parameters: Any,
) -> Experiment:
    """Average `runs` independent runs of `learner(env, **parameters)` on the MDP.

    The result depends on `seed` and not on `workers`. `errors` measures the table against the
    oracle after every episode, which takes a pass over it each time.
    """
    if learner not in METHODS:
        raise ValueError(f"{learner!r} is not one of the learners in tdcheck.reference")
    if not isinstance(mdp, MDP):
        raise TypeError(f"expected an MDP, not {type(mdp).__name__}; see MDP.from_env")
    method = METHODS[learner]
    arguments = validated(method.bind(parameters), (mdp.n_states, mdp.n_actions))
    if workers is None:
        workers = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    for name, count in ("runs", runs), ("episodes", arguments["episodes"]), ("workers", workers):
        require_count(name, count, 1)
    require_count("seed", seed, 0)
    if opening_action not in range(mdp.n_actions):
        raise ValueError(f"opening_action must be from 0 to {mdp.n_actions - 1}")
    shape = (mdp.n_states, mdp.n_actions) if method.learns_q else (mdp.n_states,)
    values = [_compilable(name, value, shape) for name, value in arguments.items()]

    limit: Limit | None
    try:
        limit = method.limit(mdp, arguments)
        exact_table = limit.values.q if method.learns_q else limit.values.v
    except DivergenceError:
        if errors:
            raise
        limit, exact_table = None, None
    scored = np.flatnonzero(_learnable(mdp, arguments, method.learns_q) if errors else [])
    truth = np.zeros(0) if exact_table is None else exact_table.ravel()[scored]

    chooses = "epsilon" in arguments and mdp.available.all()
    width = mdp.n_actions if chooses and mdp.n_actions <= UNROLLED_ACTIONS else 0
    constants = width, bool(mdp.reward_stds.any())
    kernel = compiler.kernel(method.loop, *constants)
    model = _model(mdp)
    status = _status(mdp, arguments, opening_action, len(scored))
    rng_place = list(arguments).index("rng")
    before_rng, after_rng = tuple(values[:rng_place]), tuple(values[rng_place + 1 :])

    def make_runs(count: int, entropy: np.random.SeedSequence) -> list[Estimate]:
        stream = np.random.SFC64(entropy).state["state"]["state"].view(sim.STREAM)[0]
        finals, totals = np.empty((count, *shape)), np.zeros((count, sim.MEASURES))
        means, squares = np.zeros((2, arguments["episodes"], sim.MEASURES))
        first, second = np.empty((2, math.prod(shape)))
        outputs = first, second, means, squares, totals
        env = sim.Simulator(*constants, status, stream, *model, scored, truth, *outputs)
        kernel(env, before_rng, after_rng, finals.reshape(count, -1))
        return [
            Estimate(count, means, squares),
            Estimate.of(totals / len(means)),
            Estimate.of(finals),
        ]

    counts = _pieces(runs, arguments["episodes"], math.prod(shape))
    with ThreadPoolExecutor(workers) as pool:
        try:
            parts = pool.map(make_runs, counts, np.random.SeedSequence(seed).spawn(len(counts)))
            curves, overall, table = functools.reduce(
                lambda pooled, part: list(map(Estimate.pooled, pooled, part)), parts
            )
        finally:
            pool.shutdown(cancel_futures=True)

    def curve(measure: int, exact: float | None = None) -> Curve:
        each = curves[:, measure]
        return Curve(runs, each.mean, each.squares, overall[measure], exact)

    exact_return, exact_opening = _exact_lines(mdp, limit, arguments, opening_action)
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


def _pieces(runs: int, episodes: int, entries: int) -> list[int]:
    """The runs in each piece of work: enough to repay its overhead, and few enough to share out,
    to interrupt and to hold the tables of. The number of workers has no say, so no effect."""
    piece = math.ceil(min(50_000 / episodes, runs / 16, 1_000_000 / entries))
    return [min(piece, runs - first) for first in range(0, runs, piece)]


def _compilable(name: str, value: Any, shape: tuple[int, ...]) -> Any:
    """The argument in one type, so that a learner compiles once for each kind of schedule."""
    if name in SCHEDULED:
        if callable(value) and not isinstance(value, Decay):
            raise TypeError(f"in an experiment, {name} must be a number or a Decay")
        return Decay(*map(float, value)) if isinstance(value, Decay) else float(value)
    if name == "initial":
        return filled(shape, value).ravel()
    if name in ("gamma", "threshold"):
        return float(value)
    if name in ("episodes", "n", "max_steps"):
        return int(value or 0)
    return value if isinstance(value, np.ndarray) else bool(value)


def _learnable(mdp: MDP, arguments: Arguments, learns_q: bool) -> NDArray[np.bool_]:
    """The entries that the learner's behaviour can visit."""
    behaviour = given_behaviour(arguments)
    actions = mdp.available if behaviour is None else behaviour > 0
    states = mdp.reachable(actions)
    return actions & states[:, None] if learns_q else states


def _model(mdp: MDP) -> tuple[Any, Any, Any, Any, Any, Any, Any]:
    """The simulator's arrays from `action_counts` to `terminated`."""
    starts = np.flatnonzero(mdp.start)
    offsets = np.append(mdp.offsets, mdp.offsets[-1] + len(starts))
    chances = np.append(mdp.probabilities, mdp.start[starts])
    # Each row takes away the 1 of the row before, so the running sum loses no precision.
    chances[offsets[1:-1]] -= 1
    return (
        mdp.action_counts.astype(np.int64),
        offsets,
        chances.cumsum(),
        np.append(mdp.next_states, starts).astype(np.uint32),
        mdp.rewards,
        mdp.reward_stds,
        mdp.terminated.view(np.uint8),
    )


def _status(mdp: MDP, arguments: Arguments, opening_action: int, scored: int) -> Any:
    status = np.zeros(1, sim.STATUS)[0]
    status["states"], status["actions"] = mdp.n_states, mdp.n_actions
    status["deterministic"] = len(mdp.rewards) == mdp.n_states * mdp.n_actions
    status["gamma"], status["max_steps"] = arguments["gamma"], arguments["max_steps"] or 0
    status["opening_action"], status["scored"] = opening_action, scored
    return status


def _exact_lines(
    mdp: MDP, limit: Limit | None, arguments: Arguments, opening_action: int
) -> tuple[float | None, float | None]:
    """The expected return, and the chance of the opening action, in the limit."""
    if limit is None or limit.behaviour is None:
        return None, None
    opening = float(mdp.start @ limit.behaviour[:, opening_action])
    try:
        values = evaluate(mdp, limit.behaviour, arguments["gamma"], horizon=arguments["max_steps"])
    except DivergenceError:
        return None, opening
    return values.start_value, opening
