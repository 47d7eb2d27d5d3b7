"""Runs a reference learner many times, compiled, on all cores."""

import functools
import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from tdcheck.experiments import compiler, lockstep
from tdcheck.experiments import simulator as sim
from tdcheck.experiments.learners import METHODS, Arguments, Learner, Limit, given_behaviour
from tdcheck.experiments.results import Curve, Estimate, Experiment
from tdcheck.experiments.sampling import alias_tables
from tdcheck.oracles import MDP, DivergenceError, PrecisionError, evaluate
from tdcheck.reference.arguments import SCHEDULED, require_count, validated
from tdcheck.reference.envs import filled
from tdcheck.reference.schedules import Decay

# Lockstep holds a table for each lane, and leaves fewer pieces to share among the cores.
_LOCKSTEP_RUNS, _ENTRIES_IN_A_PIECE = 2 * lockstep.LANES, 1_000_000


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
    values = {name: _compilable(name, value, shape) for name, value in arguments.items()}

    limit: Limit | None
    try:
        limit = method.limit(mdp, arguments)
        exact_table = limit.values.q if method.learns_q else limit.values.v
    except (DivergenceError, PrecisionError):
        if errors:
            raise
        limit, exact_table = None, None
    scored = np.flatnonzero(_learnable(mdp, arguments, method.learns_q) if errors else [])
    truth = np.zeros(0) if exact_table is None else exact_table.ravel()[scored]

    episodes, entries = values["episodes"], math.prod(shape)
    chooses = "epsilon" in arguments and mdp.available.all()
    width = mdp.n_actions if chooses and mdp.n_actions <= sim.WIDEST else 0
    crowd = runs >= _LOCKSTEP_RUNS and entries * lockstep.LANES <= _ENTRIES_IN_A_PIECE
    loop = lockstep.stand_in(learner, arguments) if width and crowd else None
    if loop is None:
        loop, lanes, place = method.loop, 1, list(values).index("rng")
        ordered = tuple(values.values())
        before_rng, after_rng = ordered[:place], ordered[place + 1 :]
    else:
        lanes = lockstep.LANES
        before_rng, after_rng = ((values["alpha"], values["epsilon"], values["initial"]),), ()
    shared = _model(mdp) | {name: values[name] for name in ("episodes", "max_steps", "gamma")}
    shared |= {"scored": scored, "n_scored": len(scored), "truth": truth}
    shared |= {"width": width, "opening_action": int(opening_action)}
    kernel = compiler.kernel(loop, lanes, width, shared["noisy"])

    def make_runs(count: int, entropy: np.random.SeedSequence) -> list[Estimate]:
        env = sim.Simulator(**shared, **_workspace(count, lanes, episodes, entries, entropy))
        finals = np.empty((count, *shape))
        kernel(env, before_rng, after_rng, finals.reshape(count, -1))
        return [
            Estimate(count, env.means, env.squares),
            Estimate.of(env.totals / episodes),
            Estimate.of(finals),
        ]

    counts = _pieces(runs, lanes, episodes, entries)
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


def _pieces(runs: int, lanes: int, episodes: int, entries: int) -> list[int]:
    """The runs in each piece of work: enough to repay its overhead, and few enough to share out,
    to interrupt and to hold the tables of. The number of workers has no say, so no effect."""
    waves = min(50_000 / episodes, runs / lanes / 16, _ENTRIES_IN_A_PIECE / entries / lanes)
    piece = math.ceil(waves) * lanes
    return [min(piece, runs - first) for first in range(0, runs, piece)]


def _compilable(name: str, value: Any, shape: tuple[int, ...]) -> Any:
    """The argument in one type, so that a learner compiles once for each kind of schedule."""
    if name in SCHEDULED:
        if not isinstance(value, float | Decay):
            raise TypeError(f"in an experiment, {name} must be a number or a Decay")
        return value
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


def _model(mdp: MDP) -> dict[str, Any]:
    """The members of the simulator that describe the MDP."""
    starts = np.flatnonzero(mdp.start)
    offsets = np.append(mdp.offsets, mdp.offsets[-1] + len(starts))
    kept, outcomes = alias_tables(offsets, np.append(mdp.probabilities, mdp.start[starts]))
    return {
        "states": mdp.n_states,
        "actions": mdp.n_actions,
        "deterministic": len(mdp.rewards) == mdp.n_states * mdp.n_actions,
        "noisy": bool(mdp.reward_stds.any()),
        "action_counts": mdp.action_counts.astype(np.int64),
        "offsets": offsets,
        "kept": kept,
        "outcomes": outcomes,
        "next_states": np.append(mdp.next_states, starts).astype(np.uint32),
        "rewards": mdp.rewards,
        "reward_stds": mdp.reward_stds,
        "terminated": mdp.terminated.view(np.uint8),
    }


def _workspace(
    runs: int, lanes: int, episodes: int, entries: int, entropy: np.random.SeedSequence
) -> dict[str, Any]:
    """The members of the simulator that one piece of work writes to."""
    # An odd number of cache lines, so that the lanes' like entries do not evict each other.
    stride = 8 * (math.ceil(entries / 8) | 1)
    seeds = entropy.generate_state(len(sim.STREAM) * lanes, np.uint64)
    return {
        "runs": runs,
        "now": sim.record(sim.STATUS, np.zeros((len(sim.STATUS), lanes))),
        "rng": sim.record(sim.STREAM, seeds.reshape(-1, lanes)),
        "stride": stride,
        "first_table": np.empty(lanes * stride),
        "second_table": np.empty(entries),
        "recorded": np.zeros(episodes),
        "means": np.zeros((episodes, sim.MEASURES)),
        "squares": np.zeros((episodes, sim.MEASURES)),
        "totals": np.zeros((runs, sim.MEASURES)),
    }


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
