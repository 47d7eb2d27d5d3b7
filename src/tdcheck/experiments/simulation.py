"""Makes a learner's runs, compiled, in pieces that are shared among the cores."""

import contextlib
import functools
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdcheck.experiments import compiler, lockstep
from tdcheck.experiments import simulator as sim
from tdcheck.experiments.lanes import LANES, Settings
from tdcheck.experiments.learners import METHODS, ONE_PULL, Learner
from tdcheck.experiments.results import Estimate
from tdcheck.experiments.sampling import alias_tables
from tdcheck.oracles import MDP
from tdcheck.reference.schedules import Table

# Lockstep holds a table for each lane, and leaves fewer pieces to share among the cores.
_LOCKSTEP_RUNS, _ENTRIES_IN_A_PIECE = 2 * LANES, 1_000_000


class Simulation(NamedTuple):
    learner: Learner
    mdps: Sequence[MDP]  # one for all the runs, or one for each
    runs: int
    arguments: dict[str, Any]  # the learner's, in order and in the types that it is compiled for
    shape: tuple[int, ...]  # of its table
    scored: NDArray[np.int64]  # the flat table entries whose error is measured
    truth: Table  # their right values
    opening_action: int


class Totals(NamedTuple):
    curves: Estimate  # [episode, measure]
    overall: Estimate  # [measure]
    table: Estimate


def simulate(job: Simulation, seed: int, workers: int) -> Totals:
    mdp = job.mdps[0]
    chooses = "epsilon" in job.arguments and all(each.available.all() for each in job.mdps)
    width = mdp.n_actions if chooses and mdp.n_actions <= sim.WIDEST else 0
    crowd = job.runs >= _LOCKSTEP_RUNS and math.prod(job.shape) * LANES <= _ENTRIES_IN_A_PIECE
    loop = lockstep.stand_in(job.learner, job.arguments)
    if loop and width and crowd and len(job.mdps) == 1:
        with contextlib.suppress(lockstep.EpisodeTooLong):
            return _in_pieces(job, seed, workers, width, loop)
    return _in_pieces(job, seed, workers, width, None)


def _in_pieces(
    job: Simulation, seed: int, workers: int, width: int, loop: tuple[lockstep.Loop, int] | None
) -> Totals:
    given, entries = ONE_PULL | job.arguments, math.prod(job.shape)
    noisy = any(mdp.reward_stds.any() for mdp in job.mdps)
    if loop is None:
        kernel, lanes = compiler.kernel(METHODS[job.learner].loop, width, noisy), 1
        ordered, place = tuple(job.arguments.values()), list(job.arguments).index("rng")
        before_rng, after_rng = ordered[:place], ordered[place + 1 :]
    else:
        kernel, lanes = compiler.kernel(loop[0], width, noisy, loop[1]), LANES
        settings = Settings(**{name: given[name] for name in Settings._fields if name in given})
        before_rng, after_rng = (settings,), ()
    episodes = given["episodes"]
    shared = {name: given[name] for name in ("episodes", "max_steps", "gamma")}
    shared |= {"scored": job.scored, "n_scored": len(job.scored), "truth": job.truth}
    shared |= {"width": width, "noisy": noisy, "opening_action": job.opening_action}

    def make_runs(model: dict[str, Any], count: int, entropy: np.random.SeedSequence) -> Totals:
        room = _workspace(count, lanes, episodes, entries, entropy)
        env, finals = sim.Simulator(**shared, **model, **room), np.empty((count, *job.shape))
        kernel(env, before_rng, after_rng, finals.reshape(count, -1))
        curves = Estimate(count, env.means, env.squares)
        with np.errstate(over="ignore", invalid="ignore"):  # a learner may diverge
            return Totals(curves, Estimate.of(env.totals / episodes), Estimate.of(finals))

    if len(job.mdps) == 1:
        counts = _pieces(job.runs, lanes, episodes, entries)
        models = [_model(job.mdps[0])] * len(counts)
    else:
        counts, models = [1] * job.runs, [_model(mdp) for mdp in job.mdps]
    with ThreadPoolExecutor(workers) as pool:
        try:
            entropies = np.random.SeedSequence(seed).spawn(len(counts))
            return functools.reduce(
                lambda pooled, part: Totals(*map(Estimate.pooled, pooled, part)),
                pool.map(make_runs, models, counts, entropies),
            )
        finally:
            pool.shutdown(cancel_futures=True)


def _pieces(runs: int, lanes: int, episodes: int, entries: int) -> list[int]:
    """The runs in each piece of work: enough to repay its overhead, and few enough to share out,
    to interrupt and to hold the tables of. The number of workers has no say, so no effect."""
    waves = min(50_000 / episodes, runs / lanes / 16, _ENTRIES_IN_A_PIECE / entries / lanes)
    piece = math.ceil(waves) * lanes
    return [min(piece, runs - first) for first in range(0, runs, piece)]


def _model(mdp: MDP) -> dict[str, Any]:
    """The members of the simulator that describe the MDP."""
    starts = np.flatnonzero(mdp.start)
    offsets = np.append(mdp.offsets, mdp.offsets[-1] + len(starts))
    kept, outcomes = alias_tables(offsets, np.append(mdp.probabilities, mdp.start[starts]))
    return {
        "states": mdp.n_states,
        "actions": mdp.n_actions,
        "deterministic": len(mdp.rewards) == mdp.n_states * mdp.n_actions,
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
    stride = 8 * (math.ceil(2 * entries / 8) | 1)
    trail = lanes * lockstep.TRAIL if lanes > 1 else 0  # pages never written cost nothing
    seeds = entropy.generate_state(len(sim.STREAM) * lanes, np.uint64)
    return {
        "runs": runs,
        "now": sim.record(sim.STATUS, np.zeros((len(sim.STATUS), lanes))),
        "rng": sim.record(sim.STREAM, seeds.reshape(-1, lanes)),
        "stride": stride,
        "entries": entries,
        "tables": np.empty(lanes * stride),
        "visits": np.empty(lanes * stride, np.int64),
        "last_seen": np.zeros(lanes * stride, np.int64),
        "trail_entries": np.empty(trail, np.int64),
        "trail_rewards": np.empty(trail),
        "recorded": np.zeros(episodes),
        "means": np.zeros((episodes, sim.MEASURES)),
        "squares": np.zeros((episodes, sim.MEASURES)),
        "totals": np.zeros((runs, sim.MEASURES)),
    }
