"""The solvers on loops, and against each other at scale."""

import subprocess
import sys
from itertools import pairwise

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

from tdcheck.oracles import (
    MDP,
    DivergenceError,
    compiled,
    evaluate,
    large,
    solve,
    solve_soft,
    solvers,
)


def test_a_sum_that_oscillates_is_an_error():
    with pytest.raises(DivergenceError):
        solve(MDP.from_table([[[(1, 1, 1, False)]], [[(1, 0, -1, False)]]]), 1)


def test_a_loop_that_pays_slightly_still_diverges():
    with pytest.raises(DivergenceError, match="loop"):
        solve(MDP.from_table([[[(1, 0, 5, True)], [(1, 0, 1e-12, False)]]]), 1)


def lake(frozen, **options):
    desc = generate_random_map(33, frozen, seed=0)
    return MDP.from_env(gymnasium.make("FrozenLake-v1", desc=desc, **options))


def random_graph(n_states, n_actions, branching, *, ending=0.0, reach=None, mean=0.0):
    rng, n_rows = np.random.default_rng(0), n_states * n_actions
    counts = rng.integers(1 + branching // 2, branching + 1, n_rows)
    rows = np.repeat(np.arange(n_rows), counts)
    chances = rng.random(len(rows))
    jumps = rng.integers(-(reach or n_states), (reach or n_states) + 1, len(rows))
    return MDP(
        n_actions,
        np.append(0, counts.cumsum()),
        chances / np.bincount(rows, chances)[rows],
        (rows // n_actions + jumps) % n_states,
        rng.normal(mean, size=len(rows)),
        rng.random(len(rows)) < ending,
    )


LARGE_MODELS = {
    "lake": lambda: lake(0.8),
    "open lake": lambda: lake(0.98),
    "lake with a step cost": lambda: lake(0.9, success_rate=0.8, reward_schedule=(0, -100, -1)),
    "corridor with six actions": lambda: random_graph(1001, 6, 3, ending=0.05, reach=4, mean=-3),
    "random graph": lambda: random_graph(1003, 5, 5),
    "random graph that ends": lambda: random_graph(1003, 3, 6, ending=0.05),
    "dense random graph": lambda: random_graph(1501, 20, 14),
}


@pytest.mark.parametrize("name", LARGE_MODELS)
def test_compiled_solvers_certify_what_policy_iteration_finds(name, monkeypatch):
    mdp = LARGE_MODELS[name]()
    quick = large.solve_large(mdp, 0.999, 1e-8)
    monkeypatch.setattr(solvers, "LARGE", np.inf)
    exact = solve(mdp, 0.999)
    assert quick.error_bound <= 1e-8
    slack = quick.error_bound + exact.error_bound
    assert abs(quick.v - exact.v).max() <= slack
    assert abs(quick.q - exact.q).max() <= slack
    assert abs(evaluate(mdp, quick.policy, 0.999).v - exact.v).max() <= 2 * slack


def uneven(mdp):
    """Odd states offer only their first action."""
    counts = np.where(np.arange(mdp.n_states) % 2, 1, mdp.n_actions)
    columns = mdp.probabilities, mdp.next_states, mdp.rewards, mdp.terminated
    rows = [list(zip(*(c[a:b] for c in columns), strict=True)) for a, b in pairwise(mdp.offsets)]
    return MDP.from_table([rows[s * mdp.n_actions :][:n] for s, n in enumerate(counts)])


@pytest.mark.parametrize("epsilon", [0.1, 1])
@pytest.mark.parametrize("name", ["lake with a step cost", "random graph that ends"])
def test_compiled_solvers_find_the_best_soft_policy(name, epsilon, monkeypatch):
    mdp = uneven(LARGE_MODELS[name]())
    quick = large.solve_large(mdp, 0.99, 1e-8, epsilon)
    monkeypatch.setattr(solvers, "LARGE", np.inf)
    exact = solve_soft(mdp, 0.99, epsilon)
    assert abs(quick.q - exact.q).max() <= quick.error_bound + exact.error_bound <= 1e-8


def test_threads_change_no_result(monkeypatch):
    mdp = LARGE_MODELS["random graph that ends"]()
    alone = large.solve_large(mdp, 0.999, 1e-8)
    monkeypatch.setattr(compiled, "_OUTCOMES_PER_THREAD", 1)
    monkeypatch.setattr(compiled.numba.config, "NUMBA_NUM_THREADS", 3)
    for one, shared in zip(alone, large.solve_large(mdp, 0.999, 1e-8), strict=True):
        assert np.array_equal(one, shared)


def test_policy_iteration_takes_over_where_sweeps_stall():
    cycles = random_graph(1000, 4, 1)
    assert large.solve_large(cycles, 0.999, 1e-8).error_bound > 1e-8
    assert solve(cycles, 0.999).error_bound <= 1e-8
    assert solve_soft(cycles, 0.999, 1e-4).error_bound <= 1e-8


@pytest.mark.parametrize("scale", [1e-12, 1e-300, 1e300])
def test_a_large_model_is_as_exact_in_any_unit_of_reward(scale):
    plain, scaled = (solve(lake(0.9, reward_schedule=(c, 0, 0)), 0.99) for c in (1, scale))
    assert abs(scaled.v / scale - plain.v).max() <= 2e-8


def test_a_large_model_is_solved_without_numba(monkeypatch):
    mdp = lake(0.9)
    quick = solve(mdp, 0.99)
    monkeypatch.setitem(sys.modules, "numba", None)
    for module in large, compiled:
        monkeypatch.delitem(sys.modules, module.__name__)
    plain = solve(mdp, 0.99)
    assert abs(plain.v - quick.v).max() <= quick.error_bound and plain.error_bound < 1e-11


def test_small_models_import_neither_numba_nor_scipy_nor_the_learners():
    program = """
import sys
from tdcheck.oracles import solve, solve_soft, tasks
solve(tasks.random_walk(steerable=True).mdp, 1), solve_soft(tasks.cliff().mdp, 0.9, 0.1)
print([name for name in ("numba", "scipy", "tdcheck.reference") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
