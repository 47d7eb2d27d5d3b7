"""Exact answers for finite MDPs and batches of episodes. Shares no code with the learners."""

from tdcheck.oracles.batch import certainty_equivalence, sample_means
from tdcheck.oracles.errors import DivergenceError, ModelError, PrecisionError
from tdcheck.oracles.mdp import MDP
from tdcheck.oracles.solvers import Solution, Values, evaluate, solve, solve_soft

__all__ = [
    "MDP",
    "DivergenceError",
    "ModelError",
    "PrecisionError",
    "Solution",
    "Values",
    "certainty_equivalence",
    "evaluate",
    "sample_means",
    "solve",
    "solve_soft",
]
