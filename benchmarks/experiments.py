"""Races `tdcheck.experiments.run` against rlax with JAX, and times `tdcheck reproduce`.

    python benchmarks/experiments.py [--peers VENV]

The race is Q-learning on the cliff, both sides compiled and pinned to the same core. The peer is
installed with pip into its own venv on the first run, and races at the best of its settings. The
two take turns, since a shared machine's speed drifts, and each is credited with its best turn.
Needs Linux. Exits with 1 if a target is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

from tdcheck.experiments import run
from tdcheck.oracles import solve, tasks
from tdcheck.reference.td import q_learning

PEERS = ("rlax==0.1.9", "jax==0.10.2")
TURNS = 20
LEAST_RATIO = 2
MOST_FIGURE_SECONDS = 30
CLIFF = tasks.cliff().mdp
START = int(CLIFF.start.argmax())


def ours(workers, runs=4000):
    """Steps per second, with the oracle's solution and the learning curves included."""
    began = time.perf_counter()
    result = run(
        q_learning, CLIFF, runs=runs, workers=workers, episodes=500, alpha=0.5, gamma=1, epsilon=0.1
    )
    speed = runs * result.elapsed.mean[-1] / (time.perf_counter() - began)
    return {"speed": speed, "value": result.table.mean[START].max()}


def race(folder):
    """The peer's trial of each setting, then its turns and ours."""
    python = folder / "bin" / "python"
    if not python.exists():
        venv.create(folder, with_pip=True)
    if subprocess.run([python, "-c", "import rlax"], capture_output=True).returncode:
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PEERS], check=True)
    columns = CLIFF.next_states, CLIFF.rewards, CLIFF.terminated
    model = [column.reshape(CLIFF.n_states, -1).tolist() for column in columns]
    script = Path(__file__).with_name("experiments_rlax.py")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([python, script], **pipes) as peer:

        def ask(message):
            print(json.dumps(message), file=peer.stdin, flush=True)
            return json.loads(peer.stdout.readline())

        settings = ask([*model, START])
        turns = [(ask(fastest(settings)["setting"]), ours(1)) for _ in range(TURNS)]
    return settings, *zip(*turns, strict=True)


def fastest(results):
    best, optimum = max(results, key=lambda r: r["speed"]), solve(CLIFF, 1).start_value
    if abs(best["value"] - optimum) > 0.01:
        sys.exit(f"a contestant learned {best['value']} for the start state, not {optimum}")
    return best


def figure_seconds():
    with tempfile.TemporaryDirectory() as out:
        began = time.perf_counter()
        subprocess.check_output([sys.executable, "-m", "tdcheck", "reproduce", "--out", out])
        return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    default = Path.home() / ".cache/tdcheck/experiment-peers"
    parser.add_argument("--peers", type=Path, default=default, help="the peer's venv")
    folder = parser.parse_args().peers

    cores = os.sched_getaffinity(0)
    ours(1)
    os.sched_setaffinity(0, {min(cores)})
    settings, their_turns, our_turns = race(folder)
    rlax, one_core = fastest([*settings, *their_turns])["speed"], fastest(our_turns)["speed"]
    os.sched_setaffinity(0, cores)
    all_cores = fastest(ours(len(cores)) for _ in range(TURNS))["speed"]

    print("Q-learning on the cliff, million steps a second")
    for result in settings:
        print(f"  {result['speed'] / 1e6:6.1f}  rlax, 1 core: {result['setting']}")
    print(f"  {rlax / 1e6:6.1f}  rlax, 1 core: its best turn")
    print(f"  {one_core / 1e6:6.1f}  tdcheck, 1 core")
    print(f"  {all_cores / 1e6:6.1f}  tdcheck, {len(cores)} cores")
    ratio = one_core / rlax
    pairs = zip(our_turns, their_turns, strict=True)
    typical = statistics.median(our["speed"] / their["speed"] for our, their in pairs)
    first, compiled = figure_seconds(), figure_seconds()
    met = ratio >= LEAST_RATIO, compiled <= MOST_FIGURE_SECONDS
    verdicts = ["met" if each else "MISSED" for each in met]
    print(f"core for core: {ratio:.2f} times rlax (target {LEAST_RATIO}): {verdicts[0]}")
    print(f"  in the median pair of turns: {typical:.2f}")
    print(f"all figures: {compiled:.1f} s (target {MOST_FIGURE_SECONDS} s): {verdicts[1]}")
    print(f"  the run before, which compiled whatever was not cached: {first:.1f} s")
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
