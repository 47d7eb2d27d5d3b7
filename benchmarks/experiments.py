"""Races `tdcheck.experiments.run` against rlax with JAX, and times `tdcheck reproduce`.

The races are Q-learning and Double Q on the cliff, both sides compiled, pinned to the same core and
timed by CPU time. The other control learners are held against our Q-learning. The peer races at
the best of its settings. The two take turns, since a shared machine's speed drifts, and each is
credited with its best turn.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from table import at_least, at_most, peers_python

from tdcheck.experiments import run
from tdcheck.oracles import solve, tasks
from tdcheck.reference.monte_carlo import mc_control
from tdcheck.reference.n_step import n_step_q, n_step_sarsa
from tdcheck.reference.td import double_q, q_learning

PEERS = ("rlax==0.1.9", "jax==0.10.2")
LEAST_RATIO, MOST_SLOWDOWN, MOST_FIGURE_SECONDS = 2, 3, 30
TURNS = 6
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


def ours(learner):
    """Steps per second, with the oracle's solution and the learning curves included."""
    settings, began = SETTINGS | OTHERS.get(learner, {}), time.process_time()
    result = run(learner, CLIFF, workers=1, **settings)
    speed = settings["runs"] * result.elapsed.mean[-1] / (time.process_time() - began)
    return {"speed": speed, "value": result.table.mean[START].max()}


def race(learner, python):
    """The peer's best speed, the setting that gave it, and our best speed."""
    columns = CLIFF.next_states, CLIFF.rewards, CLIFF.terminated
    model = [column.reshape(CLIFF.n_states, -1).tolist() for column in columns]
    script = Path(__file__).with_name("experiments_rlax.py")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([python, script], **pipes) as peer:

        def ask(message):
            print(json.dumps(message), file=peer.stdin, flush=True)
            return json.loads(peer.stdout.readline())

        settings = ask([learner is double_q, *model, START])
        turns = [(ask(fastest(settings)["setting"]), ours(learner)) for _ in range(TURNS)]
    theirs, mine = map(fastest, zip(*turns, strict=True))
    theirs, optimum = fastest([theirs, *settings]), solve(CLIFF, 1).start_value
    for value in theirs["value"], mine["value"]:
        if abs(value - optimum) > SHORTFALL[learner]:
            sys.exit(f"a contestant learned {value} for the start state, not {optimum}")
    return theirs["speed"], theirs["setting"], mine["speed"]


def fastest(results):
    return max(results, key=lambda result: result["speed"])


def learners(peers):
    python, cores = peers_python(peers / "experiments", PEERS), os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    for learner in OTHERS:
        pairs = zip(*[(ours(q_learning), ours(learner)) for _ in range(TURNS)], strict=True)
        plain, speed = (fastest(each)["speed"] for each in pairs)
        work, detail = (
            f"`{learner.__name__}` experiment",
            f"{speed / 1e6:.0f} million steps a second",
        )
        yield at_most(work, plain / speed, "times Q-learning's time", MOST_SLOWDOWN, detail)
    for learner in q_learning, double_q:
        rlax, setting, speed = race(learner, python)
        detail = f"{speed / 1e6:.0f} million steps a second; rlax ({setting}) {rlax / 1e6:.0f}"
        work = f"`{learner.__name__}` experiment"
        yield at_least(work, speed / rlax, "times rlax with JAX", LEAST_RATIO, detail)
    os.sched_setaffinity(0, cores)


def figure_seconds():
    began = time.perf_counter()
    subprocess.check_output([sys.executable, "-m", "tdcheck", "reproduce"])
    return time.perf_counter() - began


def figures():
    """This writes in the current folder."""
    detail = f"{figure_seconds():.1f} s while compiling whatever was not cached"
    yield at_most("`reproduce`, all figures", figure_seconds(), "s", MOST_FIGURE_SECONDS, detail)
