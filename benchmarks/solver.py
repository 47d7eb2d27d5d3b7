"""Races `tdcheck.oracles.solve` against QuantEcon, mdpsolver and mdplib, to an error of 1e-8.

Every solver starts from its own model object, and is timed once compiled, at the best of several
runs. The answers must agree.
"""

import json
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from table import Row, at_least, at_most, peers_python

from tdcheck.oracles import MDP, solve, solve_soft

PEERS = ("quantecon==0.11.4", "mdpsolver==0.10.2", "mdplib==1.0.4")
TOLERANCE = 1e-8
GAMMAS = (0.99, 0.999)
TOY_TEXT = (
    ("FrozenLake-v1", {}),
    ("FrozenLake8x8-v1", {}),
    ("CliffWalking-v1", {}),
    ("CliffWalking-v1", {"is_slippery": True}),
    ("Taxi-v4", {}),
    ("Taxi-v4", {"is_rainy": True}),
    ("Taxi-v4", {"fickle_passenger": True}),
    ("Blackjack-v1", {}),
)


def lake(size, frozen):
    return MDP.from_env(gymnasium.make("FrozenLake-v1", desc=generate_random_map(size, frozen, 0)))


def garnet(n_states, n_actions=8, branching=5):
    """Random successors, probabilities uniform on the simplex, rewards uniform on [0, 1]."""
    rng, n_rows = np.random.default_rng(0), n_states * n_actions
    return MDP(
        n_actions,
        np.arange(n_rows + 1) * branching,
        rng.dirichlet(np.ones(branching), n_rows).ravel(),
        rng.integers(n_states, size=n_rows * branching),
        rng.random(n_rows).repeat(branching),
        False,
    )


def vast_lake(size):
    """FrozenLake with 2% holes, from arrays: at this size gymnasium's `P` alone exceeds 2 GB."""
    ends = np.random.default_rng(0).random(size * size) < 0.02
    ends[-1] = True
    here = np.arange(size * size, dtype=np.int32)
    row, column = divmod(here, size)
    moves = np.column_stack(
        (
            here - (column > 0),
            np.where(row < size - 1, here + size, here),
            here + (column < size - 1),
            np.where(row > 0, here - size, here),
        )
    )
    moves[ends] = here[ends, None]
    there = moves[:, (np.arange(4)[:, None] + [-1, 0, 1]).ravel() % 4]
    wins = (there == here[-1]) & ~ends[:, None]
    offsets = np.arange(0, there.size + 1, 3)
    return MDP(4, offsets, 1 / 3, there.ravel(), wins.ravel(), ends[there].ravel())


RACES = {
    **{
        f"lake {size}², {1 - frozen:.0%} holes": (partial(lake, size, frozen), 8)
        for size in (100, 300)
        for frozen in (0.8, 0.98)
    },
    **{f"Garnet {n:,}": (partial(garnet, n), 2) for n in (1_000, 10_000, 100_000)},
}
CLOSEST = ("lake 100², 2% holes", "Garnet 10,000")  # of each kind, where the lead is least
MILLIONS = {
    "million-state lake": partial(vast_lake, 1000),
    "million-state Garnet": partial(garnet, 10**6, 4, 3),
}


def best_seconds(function):
    function()
    return min(timeit.repeat(function, number=1, repeat=7))


def race(name, mdp, gamma, target, python):
    seconds, solution = best_seconds(lambda: solve(mdp, gamma)), solve(mdp, gamma)
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        columns = ("offsets", "probabilities", "next_states", "terminated")
        arrays = {column: getattr(mdp, column) for column in columns}
        np.savez(file.name, rewards=mdp.expected_rewards, gamma=gamma, v=solution.v, **arrays)
        command = [python, Path(__file__).with_name("solver_peers.py"), file.name]
        peers = json.loads(subprocess.check_output(command))
    seconds = min(seconds, best_seconds(lambda: solve(mdp, gamma)))  # the machine's speed drifts
    finished = {peer: run for peer, run in peers.items() if "seconds" in run}
    difference = max(run["difference"] for run in finished.values())
    if difference > 2 * TOLERANCE or solution.error_bound > TOLERANCE:
        sys.exit(f"{name}: answers differ by {difference}, with a bound of {solution.error_bound}")
    peer, best = min(finished.items(), key=lambda item: item[1]["seconds"])
    detail = f"{seconds * 1e3:.1f} ms; {peer} ({best['setting']}) {best['seconds'] * 1e3:.1f} ms"
    ratio = best["seconds"] / seconds
    return at_least(f"`solve`, {name}, γ={gamma}", ratio, "times the best peer", target, detail)


def races(names, peers):
    python = peers_python(peers / "solver", PEERS)
    for name in names:
        build, target = RACES[name]
        mdp = build()
        yield from (race(name, mdp, gamma, target, python) for gamma in GAMMAS)


def soft():
    """The worst of two lakes and two discounts."""
    ratios = [
        best_seconds(partial(solve_soft, mdp, gamma, 0.1))
        / best_seconds(partial(solve, mdp, gamma))
        for mdp in (lake(110, 0.8), lake(110, 0.98))
        for gamma in GAMMAS
    ]
    detail = f"{min(ratios):.1f} at best"
    yield at_most("`solve_soft`, FrozenLake 110²", max(ratios), "times `solve`", 5, detail)


def toy_text(env_id, options):
    env = gymnasium.make(env_id, **options)
    reading, mdp = best_seconds(lambda: MDP.from_env(env)), MDP.from_env(env)
    solving = max(best_seconds(partial(solve, mdp, gamma)) for gamma in (*GAMMAS, 1))
    work = f"reading and solving {' '.join([env_id, *options])}"
    return at_most(work, 1e3 * (reading + solving), "ms", 10)


def million(name) -> Row:
    """Runs in a process of its own, whose peak memory includes building the model."""
    mdp, start = MILLIONS[name](), timeit.default_timer()
    bound = solve(mdp, 0.999).error_bound
    detail = f"{timeit.default_timer() - start:.1f} s, error bound {bound:.1e}"
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    row = at_most(f"`solve`, {name}, γ=0.999", peak, "GB", 2, detail)
    return row._replace(is_met=row.is_met and bound <= TOLERANCE)


def sizes():
    yield from (toy_text(*case) for case in TOY_TEXT)
    for name in MILLIONS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            yield pool.submit(million, name).result()
