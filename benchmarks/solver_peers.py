"""Times the other solvers on one saved model. `solver.py` runs this in the peers' own venv.

Usage: solver_peers.py MODEL.npz. Prints, for each peer, its fastest setting as JSON. Building a
peer's model is not timed. A setting is stopped once it is clearly behind the fastest so far.
"""

import json
import multiprocessing
import signal
import sys
import time
from functools import partial
from itertools import pairwise

import mdp as mdplib
import mdpsolver
import numpy as np
from quantecon.markov import DiscreteDP
from scipy import sparse

TOLERANCE = 1e-8
FIRST_LIMIT, SHORTEST_LIMIT, PATIENCE = 60.0, 0.3, 1.25
MANY = 10**7


def read(path):
    """The peers know no termination, so an episode that ends goes to one more, absorbing state."""
    saved = np.load(path)
    n_states, n_actions = saved["rewards"].shape
    targets = np.where(saved["terminated"], n_states, saved["next_states"])
    chances, offsets = saved["probabilities"], saved["offsets"]
    rewards = saved["rewards"]
    if saved["terminated"].any():
        n_states += 1
        targets = np.append(targets, [n_states - 1] * n_actions)
        chances = np.append(chances, [1.0] * n_actions)
        offsets = np.append(offsets, offsets[-1] + 1 + np.arange(n_actions))
        rewards = np.vstack((rewards, np.zeros(n_actions)))
    matrix = sparse.csr_matrix((chances, targets, offsets), (n_states * n_actions, n_states))
    matrix.sum_duplicates()
    return matrix, rewards, float(saved["gamma"]), saved["v"]


# Each peer yields (setting, prepare); prepare() gives a function to time and one to read values.
def quantecon_settings(matrix, rewards, gamma):
    model = DiscreteDP(rewards.ravel(), matrix, gamma, *np.indices(rewards.shape).reshape(2, -1))
    model.solve("mpi", max_iter=1)  # compiles

    def prepare(k):
        run = partial(model.solve, "mpi", epsilon=2 * TOLERANCE, max_iter=MANY, k=k)
        return run, lambda result: result.v

    for k in (20, 10, 40, 5, 80):
        yield f"mpi, k={k}", partial(prepare, k)


def mdpsolver_settings(matrix, rewards, gamma):
    def nested(column):
        flat, n_actions = column.tolist(), rewards.shape[1]
        rows = [flat[start:end] for start, end in pairwise(matrix.indptr.tolist())]
        return [rows[first : first + n_actions] for first in range(0, len(rows), n_actions)]

    lists = {"tranMatProbs": nested(matrix.data), "tranMatColumns": nested(matrix.indices)}

    def prepare(**options):
        model = mdpsolver.model()  # anew, since a second solve would start from the answer
        model.mdp(discount=gamma, rewards=rewards.tolist(), **lists)
        run = partial(model.solve, tolerance=TOLERANCE, makeFinalCheck=False, **options)
        return run, lambda _: model.getValueVector()

    for update, sweeps, parallel in (
        ("standard", 10, True),
        ("standard", 100, True),
        ("standard", 10, False),
        ("gs", 10, False),
    ):
        options = {"update": update, "parIterLim": sweeps, "parallel": parallel}
        yield f"mpi, {update}, {sweeps}, {parallel=}", partial(prepare, **options)
    yield "vi, standard, parallel=True", partial(prepare, algorithm="vi")


def mdplib_settings(matrix, rewards, gamma):
    # Its constructor parses a CSV file; the attributes that it would fill are set directly.
    model, entries = mdplib.MDP.__new__(mdplib.MDP), matrix.tocoo()
    model.S, model.A = map(range, rewards.shape)
    pairs = divmod(entries.row, rewards.shape[1])
    model.transition_matrix = np.column_stack((*pairs, entries.col, entries.data, rewards[pairs]))
    model.transition_index = mdplib.core._mdp_core.build_transition_index(model.transition_matrix)

    def prepare(method):
        step = TOLERANCE * (1 - gamma) / gamma
        run = partial(method, gamma, step, max_iter=MANY, verbose=False, norm_type=1)
        return run, lambda _: model.value

    for method in (model.VIGS, model.PI):
        yield method.__name__, partial(prepare, method)


def attempt(prepare, limit, expected, pipe):
    """Runs in a child, which the timer's signal ends even inside compiled code."""
    began = time.perf_counter()
    for _ in range(7):
        run, values = prepare()
        signal.setitimer(signal.ITIMER_REAL, limit)
        start = time.perf_counter()
        result = run()
        seconds = time.perf_counter() - start
        signal.setitimer(signal.ITIMER_REAL, 0)
        pipe.put((seconds, float(abs(values(result)[: len(expected)] - expected).max())))
        if time.perf_counter() - began > 0.5:
            break


def main():
    matrix, rewards, gamma, expected = read(sys.argv[1])
    context, limit, report = multiprocessing.get_context("fork"), FIRST_LIMIT, {}
    for settings in (quantecon_settings, mdpsolver_settings, mdplib_settings):
        finished = []
        for setting, prepare in settings(matrix, rewards, gamma):
            pipe = context.SimpleQueue()
            child = context.Process(target=attempt, args=(prepare, limit, expected, pipe))
            child.start()
            child.join()
            if child.exitcode not in (0, -signal.SIGALRM):
                sys.exit(f"{settings.__name__} failed at {setting}")
            while not pipe.empty():
                seconds, difference = pipe.get()
                finished.append({"seconds": seconds, "difference": difference, "setting": setting})
                limit = min(limit, max(SHORTEST_LIMIT, PATIENCE * seconds))
        fastest = min(finished, key=lambda run: run["seconds"], default={"stopped_at": limit})
        report[settings.__name__.removesuffix("_settings")] = fastest
    print(json.dumps(report))


if __name__ == "__main__":
    main()
