"""The solvers against brute force in rational arithmetic, and against each other at scale."""

import subprocess
import sys
from fractions import Fraction
from itertools import product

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

STATES, ACTIONS = 3, 2


def small_table(rng, rewards):
    """Sparse enough that loops without an exit, and loops without reward, are common."""

    def row():
        chances = [(1.0,), (0.5, 0.5), (0.25, 0.75)][rng.integers(3)]
        return [
            (p, rng.integers(STATES), rng.choice(rewards), rng.random() < 0.15) for p in chances
        ]

    return [[row() for _ in range(ACTIONS)] for _ in range(STATES)]


def rational_values(table, actions, gamma, epsilon):
    rows = [[Fraction(s == column) for column in range(STATES + 1)] for s in range(STATES)]
    for s, a in product(range(STATES), range(ACTIONS)):
        share = (1 - epsilon) * (a == actions[s]) + epsilon / ACTIONS
        for p, there, reward, terminated in table[s][a]:
            rows[s][-1] += share * Fraction(p) * Fraction(float(reward))
            rows[s][there] -= share * Fraction(p) * gamma * (not terminated)
    for s in range(STATES):
        pivot = [x / rows[s][s] for x in rows[s]]
        rows = [[x - row[s] * y for x, y in zip(row, pivot, strict=True)] for row in rows]
        rows[s] = pivot
    return [row[-1] for row in rows]


def rational_optimum(table, gamma, epsilon):
    policies = product(range(ACTIONS), repeat=STATES)
    values = [rational_values(table, policy, gamma, Fraction(epsilon)) for policy in policies]
    return [max(column) for column in zip(*values, strict=True)]


def distance(values, exact):
    return max(abs(Fraction(value) - truth) for value, truth in zip(values, exact, strict=True))


@pytest.mark.parametrize("epsilon", [0, 0.25, 1])
@pytest.mark.parametrize("gamma", [0, 0.9, 0.999])
def test_the_error_bound_holds_and_is_small(gamma, epsilon):
    rng = np.random.default_rng(0)
    for _ in range(20):
        table = small_table(rng, rng.normal(size=5))
        solution = solve_soft(MDP.from_table(table), gamma, epsilon)
        exact = rational_optimum(table, Fraction(gamma), epsilon)
        assert distance(solution.v, exact) <= solution.error_bound <= 1e-8


@pytest.mark.parametrize("epsilon", [0, 0.25])
def test_undiscounted_values_are_the_limit_of_discounted_ones_or_an_error(epsilon):
    rng, finite, infinite = np.random.default_rng(1), 0, 0
    for _ in range(150):
        table = small_table(rng, [0, 0, 0, 0, 0, -(2**0.5), 1])
        mdp, limit = (
            MDP.from_table(table),
            rational_optimum(table, 1 - Fraction(1, 10**30), epsilon),
        )
        if max(map(abs, limit)) > 1e20:
            infinite += 1
            with pytest.raises(DivergenceError, match="no finite value"):
                solve_soft(mdp, 1, epsilon)
        else:
            finite += 1
            solution = solve_soft(mdp, 1, epsilon)
            assert distance(solution.v, limit) - 1e-20 <= solution.error_bound <= 1e-8
            assert distance(evaluate(mdp, solution.action_probabilities, 1).v, limit) < 1e-9
    assert min(finite, infinite) > 10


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
    quick = large.solve_large(mdp, 0.999)
    monkeypatch.setattr(solvers, "LARGE", np.inf)
    exact = solve(mdp, 0.999)
    assert quick.error_bound <= 1e-8
    slack = quick.error_bound + exact.error_bound
    assert abs(quick.v - exact.v).max() <= slack
    assert abs(quick.q - exact.q).max() <= slack
    assert abs(evaluate(mdp, quick.policy, 0.999).v - exact.v).max() <= 2 * slack


def test_threads_change_no_result(monkeypatch):
    mdp = LARGE_MODELS["random graph that ends"]()
    alone = large.solve_large(mdp, 0.999)
    monkeypatch.setattr(compiled, "_OUTCOMES_PER_THREAD", 1)
    monkeypatch.setattr(compiled.numba.config, "NUMBA_NUM_THREADS", 3)
    for one, shared in zip(alone, large.solve_large(mdp, 0.999), strict=True):
        assert np.array_equal(one, shared)


def test_policy_iteration_takes_over_where_sweeps_stall():
    cycles = random_graph(1000, 4, 1)
    assert large.solve_large(cycles, 0.999).error_bound > 1e-8
    assert solve(cycles, 0.999).error_bound <= 1e-8


def test_small_models_import_neither_numba_nor_scipy_nor_the_learners():
    program = """
import sys
from tdcheck.oracles import solve, solve_soft, tasks
solve(tasks.random_walk(steerable=True).mdp, 1), solve_soft(tasks.cliff().mdp, 0.9, 0.1)
print([name for name in ("numba", "scipy", "tdcheck.reference") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
