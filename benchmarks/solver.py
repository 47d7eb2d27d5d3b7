"""Races `tdcheck.oracles.solve` against QuantEcon, mdpsolver and mdplib, to an error of 1e-8.

    python benchmarks/solver.py [--only TEXT] [--peers VENV]

The peers are installed with pip into their own venv on the first run. Every solver starts from
its own model object, and is timed once compiled, at the best of several runs. Needs a POSIX system.
Exits with 1 if a target is missed or the answers disagree.
"""

import argparse
import json
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import timeit
import venv
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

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
MILLIONS = {
    "million-state lake": partial(vast_lake, 1000),
    "million-state Garnet": partial(garnet, 10**6, 4, 3),
}


def best_seconds(function):
    function()
    return min(timeit.repeat(function, number=1, repeat=7))


def verdict(line, met):
    print(f"{'ok  ' if met else 'MISS'} {line}", flush=True)
    return met


def peers_python(folder):
    python = folder / "bin" / "python"
    if not python.exists():
        venv.create(folder, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", *PEERS], check=True)
    return python


def race(name, mdp, gamma, target, python):
    seconds, solution = best_seconds(lambda: solve(mdp, gamma)), solve(mdp, gamma)
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        columns = ("offsets", "probabilities", "next_states", "terminated")
        arrays = {column: getattr(mdp, column) for column in columns}
        np.savez(file.name, rewards=mdp.expected_rewards, gamma=gamma, v=solution.v, **arrays)
        command = [python, Path(__file__).with_name("solver_peers.py"), file.name]
        peers = json.loads(subprocess.check_output(command))
    seconds = min(seconds, best_seconds(lambda: solve(mdp, gamma)))  # the machine's speed drifts
    finished = [run for run in peers.values() if "seconds" in run]
    ratio = min(run["seconds"] for run in finished) / seconds
    agree = all(run["difference"] <= 2 * TOLERANCE for run in finished)
    lines = [
        f"{name}, γ={gamma}: {ratio:.1f}× the fastest peer (target {target}×), "
        f"answers {'agree' if agree else 'DISAGREE'}",
        f"tdcheck   {seconds * 1e3:8.2f} ms  error bound {solution.error_bound:.1e}",
    ]
    for peer, run in peers.items():
        if "seconds" in run:
            result = f"{run['seconds'] * 1e3:8.2f} ms  differs by  {run['difference']:.1e}"
            lines.append(f"{peer:9} {result}  ({run['setting']})")
        else:
            lines.append(f"{peer:9} stopped after {run['stopped_at'] * 1e3:.0f} ms")
    met = ratio >= target and agree and solution.error_bound <= TOLERANCE
    return verdict("\n       ".join(lines), met)


def toy_text(env_id, options):
    env = gymnasium.make(env_id, **options)
    reading, mdp = best_seconds(lambda: MDP.from_env(env)), MDP.from_env(env)
    solving = max(best_seconds(partial(solve, mdp, gamma)) for gamma in (*GAMMAS, 1))
    return verdict(
        f"{' '.join([env_id, *options])}: read in {reading * 1e3:.1f} ms, solved in "
        f"{solving * 1e3:.1f} ms at the slowest γ (target 10 ms for both together)",
        reading + solving <= 0.01,
    )


def soft(frozen, gamma):
    mdp = lake(110, frozen)
    plain = best_seconds(lambda: solve(mdp, gamma))
    ratio = best_seconds(lambda: solve_soft(mdp, gamma, 0.1)) / plain
    line = f"solve_soft, lake 110², {1 - frozen:.0%} holes, γ={gamma}, ε=0.1: "
    return verdict(f"{line}{ratio:.1f}× the time of solve (target 5×)", ratio <= 5)


def million(name):
    """Runs in a process of its own, whose peak memory includes building the model."""
    mdp, start = MILLIONS[name](), timeit.default_timer()
    bound = solve(mdp, 0.999).error_bound
    seconds = timeit.default_timer() - start
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    line = f"{name}, γ=0.999: {seconds:.1f} s, error bound {bound:.1e}, {peak:.2f} GB (target 2 GB)"
    return verdict(line, peak <= 2 and bound <= TOLERANCE)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="run the cases whose name contains this")
    default = Path.home() / ".cache/tdcheck-peers/solver-peers"
    parser.add_argument("--peers", type=Path, default=default)
    arguments = parser.parse_args()
    met = [toy_text(*case) for case in TOY_TEXT if arguments.only in f"toy-text {case[0]}"]
    if arguments.only in "solve_soft":
        met += [soft(frozen, gamma) for frozen in (0.8, 0.98) for gamma in GAMMAS]
    for name in MILLIONS:
        if arguments.only in name:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                met.append(pool.submit(million, name).result())
    if races := {name: case for name, case in RACES.items() if arguments.only in name}:
        python = peers_python(arguments.peers)
        for name, (build, target) in races.items():
            mdp = build()
            met += [race(name, mdp, gamma, target, python) for gamma in GAMMAS]
    print(f"{sum(met)} of {len(met)} targets met")
    sys.exit(not met or not all(met))


if __name__ == "__main__":
    main()
