"""What an experiment must know of each learner: its table, and what the oracle expects of it."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdcheck.experiments.batch_training import batch_training
from tdcheck.oracles import MDP, Solution, Values, evaluate, solve, solve_soft
from tdcheck.reference import bandits, batch, monte_carlo, n_step, off_policy, planning, td, traces
from tdcheck.reference.schedules import Decay, Table

Learner = Callable[..., Any]
Arguments = Mapping[str, Any]
# What a bandit learner implies, and so does not take.
ONE_PULL: dict[str, Any] = {"gamma": 0.0, "max_steps": 1}


@dataclass(frozen=True)
class Limit:
    values: Values  # what the table tends to, given suitable step sizes
    behaviour: Table | None  # the policy that then acts, if the oracle knows it


def final_epsilon(arguments: Arguments) -> float:
    epsilon = arguments["epsilon"]
    if isinstance(epsilon, Decay):
        return epsilon.floor if epsilon.power else epsilon.start
    return float(epsilon)


def given_behaviour(arguments: Arguments) -> Table | None:
    return arguments.get("behaviour_policy", arguments.get("policy"))  # type: ignore[no-any-return]


def _exploring(mdp: MDP, best: Solution, arguments: Arguments) -> Limit:
    """ε-greedy on the solution, with ties split evenly as the learners split them."""

    def even(actions: NDArray[np.bool_]) -> Table:
        return np.asarray(actions / actions.sum(axis=1, keepdims=True))

    epsilon = final_epsilon(arguments)
    return Limit(best, (1 - epsilon) * even(best.optimal_actions) + epsilon * even(mdp.available))


def _prediction(mdp: MDP, arguments: Arguments) -> Limit:
    target: Any = arguments.get("target_policy", arguments.get("policy"))
    return Limit(evaluate(mdp, target, arguments["gamma"]), given_behaviour(arguments))


def _optimal(mdp: MDP, arguments: Arguments) -> Limit:
    best = solve(mdp, arguments["gamma"])
    if "epsilon" in arguments:
        return _exploring(mdp, best, arguments)
    return Limit(best, given_behaviour(arguments))


def _soft(mdp: MDP, arguments: Arguments) -> Limit:
    if arguments.get("greedy_target"):
        return _optimal(mdp, arguments)
    return _exploring(mdp, solve_soft(mdp, arguments["gamma"], final_epsilon(arguments)), arguments)


def _uncorrected(mdp: MDP, arguments: Arguments) -> Limit:
    """n-step Q is held against q*, which in general is not its limit."""
    limit = _optimal(mdp, arguments)
    exact = arguments["n"] == 1 or final_epsilon(arguments) == 0
    return limit if exact else Limit(limit.values, None)


@dataclass(frozen=True)
class CompiledLearner:
    loop: Learner
    limit: Callable[[MDP, Arguments], Limit] | None  # None if the table holds no values
    learns_q: bool
    fixed: Arguments = field(default_factory=dict)

    def bind(self, parameters: Arguments) -> dict[str, Any]:
        """Every argument after the env, in order. `TypeError` for one missing or unknown."""
        if "rng" in parameters:
            raise TypeError("an experiment makes its own generators: give seed, not rng")
        bound = inspect.signature(self.loop).bind(None, rng=None, **self.fixed, **parameters)
        bound.apply_defaults()
        return dict(list(bound.arguments.items())[1:])


def _methods(
    limit: Any, *learners: Learner, learns_q: bool = True
) -> dict[Learner, CompiledLearner]:
    return {learner: CompiledLearner(learner, limit, learns_q) for learner in learners}


METHODS: dict[Learner, CompiledLearner] = {
    **_methods(_prediction, td.td0, n_step.n_step_td, off_policy.off_policy_mc_v, learns_q=False),
    **_methods(_prediction, monte_carlo.mc_v, monte_carlo.online_mc_v, learns_q=False),
    **_methods(_prediction, monte_carlo.mc_q, monte_carlo.online_mc_q, off_policy.off_policy_mc_q),
    **_methods(_soft, td.sarsa, td.expected_sarsa, n_step.n_step_sarsa, monte_carlo.mc_control),
    **_methods(_optimal, td.q_learning, td.double_q, off_policy.off_policy_mc_control),
    **_methods(_soft, n_step.n_step_expected_sarsa),
    **_methods(_optimal, bandits.epsilon_greedy_bandit, bandits.ucb),
    **_methods(_optimal, planning.dyna_q, planning.q_learning_with_replay),
    **_methods(None, bandits.gradient_bandit),
    **_methods(_prediction, traces.lambda_return, traces.td_lambda, learns_q=False),
    **_methods(_prediction, traces.true_online_td_lambda, learns_q=False),
    **_methods(_uncorrected, n_step.n_step_q),
    batch.batch_td: CompiledLearner(batch_training, _prediction, False, {"monte_carlo": False}),
    batch.batch_mc: CompiledLearner(batch_training, _prediction, False, {"monte_carlo": True}),
}
