"""Races `tdcheck.experiments.run` against rlax with JAX, and times `tdcheck reproduce`.

    python benchmarks/experiments.py [--peers VENV] [--turns N]

The races are Q-learning and Double Q on the cliff, both sides compiled, pinned to the same core and
timed by CPU time. The other control learners are held against our Q-learning. The peer is
installed with pip into its own venv on the first run, and races at the best of its settings. The
two take turns, since a shared machine's speed drifts, and each is credited with its best turn.
Needs Linux. Exits with 1 if a target is missed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

from solver import verdict

from tdcheck.experiments import run
from tdcheck.oracles import solve, tasks
from tdcheck.reference.monte_carlo import mc_control
from tdcheck.reference.n_step import n_step_q, n_step_sarsa
from tdcheck.reference.td import double_q, q_learning

PEERS = ("rlax==0.1.9", "jax==0.10.2")
LEAST_RATIO, MOST_SLOWDOWN, MOST_FIGURE_SECONDS = 2, 3, 30
CLIFF = tasks.cliff().mdp
START = int(CLIFF.start.argmax())
SETTINGS = {"runs": 2048, "episodes": 500, "alpha": 0.5, "gamma": 1, "epsilon": 0.1}
OTHERS = {
    double_q: {},
    n_step_sarsa: {"n": 4, "alpha": 0.1},
    n_step_q: {"n": 4, "alpha": 0.1},
    mc_control: {"alpha": 0.1, "max_steps": 100, "keep_truncated": True, "runs": 512},
}
# Q-learning has found the optimum by the end. Double Q, at this α, is still some way below it.
SHORTFALL = {q_learning: 0.01, double_q: 15}


def ours(learner, workers=1, clock=time.process_time):
    """Steps per second, with the oracle's solution and the learning curves included."""
    settings, began = SETTINGS | OTHERS.get(learner, {}), clock()
    result = run(learner, CLIFF, workers=workers, **settings)
    speed = settings["runs"] * result.elapsed.mean[-1] / (clock() - began)
    return {"speed": speed, "value": result.table.mean[START].max()}


def race(learner, folder, n_turns):
    """The peer's best speed, the setting that gave it, and our best speed."""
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

        settings = ask([learner is double_q, *model, START])
        turns = [(ask(fastest(settings)["setting"]), ours(learner)) for _ in range(n_turns)]
    theirs, mine = map(fastest, zip(*turns, strict=True))
    theirs, optimum = fastest([theirs, *settings]), solve(CLIFF, 1).start_value
    for value in theirs["value"], mine["value"]:
        if abs(value - optimum) > SHORTFALL[learner]:
            sys.exit(f"a contestant learned {value} for the start state, not {optimum}")
    return theirs["speed"], theirs["setting"], mine["speed"]


def fastest(results):
    return max(results, key=lambda result: result["speed"])


def figure_seconds():
    with tempfile.TemporaryDirectory() as out:
        began = time.perf_counter()
        subprocess.check_output([sys.executable, "-m", "tdcheck", "reproduce", "--out", out])
        return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    default = Path.home() / ".cache/tdcheck-peers/experiment-peers"
    parser.add_argument("--peers", type=Path, default=default, help="the peer's venv")
    parser.add_argument("--turns", type=int, default=20, help="each side is credited with its best")
    arguments = parser.parse_args()
    turns, cores, met = range(arguments.turns), os.sched_getaffinity(0), []

    print("Control on the cliff, in million steps a second on one core")
    os.sched_setaffinity(0, {min(cores)})
    for learner in q_learning, double_q:
        rlax, setting, speed = race(learner, arguments.peers, arguments.turns)
        line = f"{learner.__name__}: {speed / 1e6:.0f}, {speed / rlax:.1f} times rlax's "
        line += f"{rlax / 1e6:.0f} ({setting}; target {LEAST_RATIO})"
        met.append(verdict(line, speed >= LEAST_RATIO * rlax))
    for learner in OTHERS:
        pairs = zip(*[(ours(q_learning), ours(learner)) for _ in turns], strict=True)
        plain, speed = (fastest(each)["speed"] for each in pairs)
        line = f"{learner.__name__}: {speed / 1e6:.0f}, {plain / speed:.1f} times slower than "
        line += f"q_learning (target {MOST_SLOWDOWN})"
        met.append(verdict(line, plain <= MOST_SLOWDOWN * speed))

    os.sched_setaffinity(0, cores)
    speed = fastest(ours(q_learning, len(cores), time.perf_counter) for _ in turns)["speed"]
    print(f"     q_learning on {len(cores)} cores: {speed / 1e6:.0f}")
    first, compiled = figure_seconds(), figure_seconds()
    line = f"all figures: {compiled:.1f} s (target {MOST_FIGURE_SECONDS} s), "
    line += f"and {first:.1f} s while compiling whatever was not cached"
    met.append(verdict(line, compiled <= MOST_FIGURE_SECONDS))
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
