"""Every algorithm that tdcheck knows. Where two explain the same code, the earlier is named."""

from typing import Any

from tdcheck.algorithms import batch, monte_carlo, n_step, off_policy, one_step, planning
from tdcheck.algorithms.methods import METHODS
from tdcheck.checks.algorithm import Algorithm
from tdcheck.targets.catalogue import ESTIMATORS

ALGORITHMS: dict[str, Algorithm[Any]] = {
    algorithm.name: algorithm
    for algorithm in (
        one_step.TD0,
        one_step.Q_LEARNING,
        one_step.SARSA,
        one_step.EXPECTED_SARSA,
        one_step.DOUBLE_Q,
        monte_carlo.MC_PREDICTION,
        monte_carlo.MC_CONTROL,
        n_step.N_STEP_TD,
        n_step.N_STEP_SARSA,
        n_step.N_STEP_Q,
        off_policy.OFF_POLICY_MC,
        batch.BATCH_TD,
        batch.BATCH_MC,
        planning.POLICY_EVALUATION,
        planning.VALUE_ITERATION,
        planning.POLICY_ITERATION,
    )
}


def require_algorithm(name: str | None) -> None:
    known = [*ALGORITHMS, *METHODS, *ESTIMATORS]
    if name is not None and name not in known:
        raise ValueError(f"no algorithm is named {name!r}; choose from {', '.join(known)}")
