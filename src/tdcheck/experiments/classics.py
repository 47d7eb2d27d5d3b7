"""The experiments behind the figures of Sutton & Barto's chapters 2 to 12, at the book's settings.

Each takes a seed and, where it averages, a number of runs.
"""

from typing import Any

import numpy as np

from tdcheck.experiments.results import Experiment
from tdcheck.experiments.runner import run
from tdcheck.oracles import tasks
from tdcheck.reference.bandits import epsilon_greedy_bandit
from tdcheck.reference.batch import batch_mc, batch_td
from tdcheck.reference.monte_carlo import online_mc_v
from tdcheck.reference.n_step import n_step_td
from tdcheck.reference.planning import dyna_q
from tdcheck.reference.td import double_q, expected_sarsa, q_learning, sarsa, td0
from tdcheck.reference.traces import lambda_return, td_lambda, true_online_td_lambda

N_STEP_ALPHAS = np.linspace(0, 1, 26) ** 2  # densest where large n has its best
TRACE_ALPHAS = np.linspace(0, 1, 17) ** 2
LAMBDAS = (0.0, 0.4, 0.8, 0.9, 0.95, 0.975, 0.99, 1.0)
ARMS = 10


def _walk(n_states: int = 5, left_reward: float = 0.0) -> dict[str, Any]:
    mdp = tasks.random_walk(n_states, left_reward=left_reward).mdp
    return {"mdp": mdp, "policy": np.ones((mdp.n_states, 1)), "gamma": 1, "errors": True}


def testbed(seed: int, runs: int = 2000) -> dict[float, Experiment]:
    """Figure 2.2, by ε. Each run has a problem of its own, whose best arm comes first."""
    means = -np.sort(np.random.default_rng(seed).normal(size=(runs, ARMS)))
    problems = [tasks.bandit(arms).mdp for arms in means]
    shared: dict[str, Any] = {"runs": runs, "seed": seed, "episodes": 1000}
    return {e: run(epsilon_greedy_bandit, problems, epsilon=e, **shared) for e in (0.1, 0.01, 0.0)}


def driving_home(seed: int) -> dict[str, Experiment]:
    """One journey at α = 1, from the predictions made on the way (example 6.1)."""
    mdp = tasks.driving_home().mdp
    predicted = [to_go for _, _, to_go in tasks.DRIVING_HOME]
    journey: dict[str, Any] = {"runs": 1, "seed": seed, "episodes": 1, "alpha": 1, "gamma": 1}
    return {
        name: run(learner, mdp, policy=np.ones((mdp.n_states, 1)), initial=predicted, **journey)
        for name, learner in (("Monte Carlo", online_mc_v), ("TD(0)", td0))
    }


def random_walk_values(seed: int) -> dict[int, Experiment]:
    """One run of TD(0), stopped after several numbers of episodes (example 6.2)."""
    return {
        episodes: run(td0, runs=1, seed=seed, episodes=episodes, alpha=0.1, initial=0.5, **_walk())
        for episodes in (1, 10, 100)
    }


def random_walk_error(seed: int, runs: int = 100) -> dict[tuple[str, float], Experiment]:
    """TD(0) and every-visit constant-α MC, by name and α (example 6.2)."""
    shared = {"runs": runs, "seed": seed, "episodes": 100, "initial": 0.5, **_walk()}
    td = {("TD", alpha): run(td0, alpha=alpha, **shared) for alpha in (0.05, 0.1, 0.15)}
    mc = {
        ("MC", alpha): run(online_mc_v, alpha=alpha, first_visit=False, **shared)
        for alpha in (0.01, 0.02, 0.03, 0.04)
    }
    return td | mc


def batch(seed: int, runs: int = 100) -> dict[str, Experiment]:
    """Figure 6.2."""
    return {
        name: run(learner, runs=runs, seed=seed, episodes=100, initial=0.5, **_walk())
        for name, learner in (("batch TD(0)", batch_td), ("batch MC", batch_mc))
    }


def windy_gridworld(seed: int, runs: int = 100) -> Experiment:
    """Example 6.5, where the book shows a single run."""
    mdp = tasks.windy_gridworld().mdp
    return run(sarsa, mdp, runs=runs, seed=seed, episodes=170, alpha=0.5, gamma=1, epsilon=0.1)


def cliff(seed: int, runs: int = 1000) -> dict[str, Experiment]:
    """Example 6.6, with Expected SARSA as well."""
    learners = {"SARSA": sarsa, "Expected SARSA": expected_sarsa, "Q-learning": q_learning}
    mdp = tasks.cliff().mdp
    return {
        name: run(learner, mdp, runs=runs, seed=seed, episodes=500, alpha=0.5, gamma=1, epsilon=0.1)
        for name, learner in learners.items()
    }


def maximization_bias(seed: int, runs: int = 10_000) -> dict[str, Experiment]:
    """Figure 6.5."""
    mdp = tasks.maximization_bias().mdp
    shared: dict[str, Any] = {"episodes": 300, "alpha": 0.1, "gamma": 1, "epsilon": 0.1}
    return {
        name: run(learner, mdp, runs=runs, seed=seed, opening_action=tasks.LEFT, **shared)
        for name, learner in (("Q-learning", q_learning), ("Double Q-learning", double_q))
    }


def n_step(seed: int, runs: int = 100) -> dict[int, list[Experiment]]:
    """For each n, an experiment for each of `N_STEP_ALPHAS` (figure 7.2)."""
    shared = {"runs": runs, "seed": seed, "episodes": 10, **_walk(19, left_reward=-1)}
    return {
        n: [run(n_step_td, n=n, alpha=alpha, **shared) for alpha in N_STEP_ALPHAS]
        for n in (2**power for power in range(10))
    }


def dyna_maze(seed: int, runs: int = 30) -> dict[int, Experiment]:
    """Figure 8.2, by the number of planning steps."""
    mdp = tasks.dyna_maze().mdp
    shared: dict[str, Any] = {"episodes": 50, "alpha": 0.1, "gamma": 0.95, "epsilon": 0.1}
    return {
        n: run(dyna_q, mdp, runs=runs, seed=seed, planning_steps=n, **shared) for n in (0, 5, 50)
    }


def traces(seed: int, runs: int = 100) -> dict[str, dict[float, list[Experiment]]]:
    """By learner and λ, an experiment for each of `TRACE_ALPHAS` (figures 12.3, 12.6 and 12.8)."""
    shared = {"runs": runs, "seed": seed, "episodes": 10, **_walk(19, left_reward=-1)}
    learners: dict[str, Any] = {
        "Offline λ-return": lambda_return,
        "TD(λ)": td_lambda,
        "True online TD(λ)": true_online_td_lambda,
    }
    with np.errstate(over="ignore", invalid="ignore"):  # TD(λ) diverges where α and λ are large
        return {
            name: {
                lam: [run(learner, lam=lam, alpha=alpha, **shared) for alpha in TRACE_ALPHAS]
                for lam in LAMBDAS
            }
            for name, learner in learners.items()
        }
