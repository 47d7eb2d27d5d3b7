"""Exact answers for finite MDPs and batches of episodes. Shares no code with the learners."""

from tdcheck.oracles.approximation import (
    best_weights,
    least_squares_td,
    on_policy_distribution,
    td_fixed_point,
    td_system,
    value_error,
)
from tdcheck.oracles.bandits import recency_weights, reward_gradient
from tdcheck.oracles.batch import certainty_equivalence, empirical_model, sample_means
from tdcheck.oracles.errors import DivergenceError, ModelError, PrecisionError
from tdcheck.oracles.forward_view import lambda_returns, online_lambda_return
from tdcheck.oracles.mdp import MDP
from tdcheck.oracles.solvers import Solution, Values, evaluate, solve, solve_soft

__all__ = [
    "MDP",
    "DivergenceError",
    "ModelError",
    "PrecisionError",
    "Solution",
    "Values",
    "best_weights",
    "certainty_equivalence",
    "empirical_model",
    "evaluate",
    "lambda_returns",
    "least_squares_td",
    "on_policy_distribution",
    "online_lambda_return",
    "recency_weights",
    "reward_gradient",
    "sample_means",
    "solve",
    "solve_soft",
    "td_fixed_point",
    "td_system",
    "value_error",
]
