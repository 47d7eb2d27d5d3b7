"""Faults of dynamic programming, each as a change to the problem that is in fact solved."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tdcheck.checks.catalogue import FAULTS as GENERAL
from tdcheck.checks.catalogue import Fault
from tdcheck.checks.models import LEAST_ENDING, Outcomes
from tdcheck.model.probe import Model

Rewrite = Callable[[Outcomes, int, float], Outcomes]  # of a row, given its state and γ


@dataclass(frozen=True, kw_only=True)
class Problem:
    """What a planner solves. As it stands, that is what it was given."""

    gamma: float | None = None
    rewrite: Callable[[Model, float], Model] = lambda model, gamma: model
    sign: float = 1.0  # -1 seeks the worst
    uniform: bool = False  # in place of the policy given
    own_policy: bool = False  # its values are those of the policy that it returns
    least_ending: float = LEAST_ENDING  # of the model, which bounds the error of stopping
    own_threshold: bool = False  # in place of the one given
    sweeps: int = 0  # it may have stopped after this many
    fewest_sweeps: int = 1  # and no fewer than this many
    # Its policy may be greedy in another lookahead than its values are.
    policy_gamma: float | None = None
    policy_sign: float = 1.0
    # What is taken on trust.
    any_policy: bool = False
    any_values: bool = False
    any_losses: bool = False  # all that it does where rewards are negative


def _rewritten(*rewrites: Rewrite) -> tuple[dict[str, Any], ...]:
    def of_model(rewrite: Rewrite) -> Callable[[Model, float], Model]:
        return lambda model, gamma: tuple(
            tuple(rewrite(row, state, gamma) for row in rows) for state, rows in enumerate(model)
        )

    return tuple({"rewrite": of_model(rewrite)} for rewrite in rewrites)


def _certain(kept: Outcomes) -> Outcomes:
    return tuple((1.0, to, reward, ends) for _, to, reward, ends in kept)


def _only(kept: Outcomes) -> Outcomes:
    """The probability of the others is lost, as if the episode ended with no reward."""
    return (*kept, (max(1 - sum(p for p, *_ in kept), 0.0), 0, 0.0, True))


def _overwriting(row: Outcomes, state: int, gamma: float) -> Outcomes:
    return _only(tuple({outcome[1]: outcome for outcome in row}.values()))


def _overwriting_probabilities(row: Outcomes, state: int, gamma: float) -> Outcomes:
    mean = sum(p * reward for p, _, reward, _ in row)
    return tuple((p, to, mean, ends) for p, to, _, ends in _overwriting(row, state, gamma))


def _first_rewards(weights: Callable[[int], list[float]]) -> dict[str, Any]:
    def rewrite(model: Model, gamma: float) -> Model:
        means = [[sum(p * r for p, _, r, _ in row) for row in rows] for rows in model]
        fixed = [float(np.dot(weights(len(each)), each)) for each in means]
        return tuple(
            tuple(tuple((p, to, reward, ends) for p, to, _, ends in row) for row in rows)
            for reward, rows in zip(fixed, model, strict=True)
        )

    return {"rewrite": rewrite, "own_policy": True}


TERMINATED_IGNORED = Fault(
    "terminated-ignored",
    "adds the next state's value after a transition that terminates",
    _rewritten(lambda row, *_: tuple((p, to, reward, False) for p, to, reward, _ in row)),
    "terminal",
    "Termination belongs to the transition: the goals of CliffWalking and Taxi have live rows.",
)
GAMMA_MISSING = Fault(
    "gamma-missing", "never discounts: γ is missing from its backup", ({"gamma": 1.0},)
)
FIRST_OUTCOME_ONLY = Fault(
    "first-outcome-only",
    "uses one outcome of each action, not their weighted sum",
    _rewritten(
        lambda row, *_: _certain(row[:1]),
        lambda row, *_: _certain(row[-1:]),
        lambda row, *_: _only(row[:1]),
        lambda row, *_: _only(row[-1:]),
        lambda row, *_: _only(tuple((p, to, r / (p or 1), ends) for p, to, r, ends in row[:1])),
    ),
)
BACKUP_FAULTS = (
    TERMINATED_IGNORED,
    GAMMA_MISSING,
    Fault(
        "gamma-misplaced",
        "applies γ to the wrong terms",
        _rewritten(lambda row, _, gamma: tuple((p, to, gamma * r, ends) for p, to, r, ends in row)),
        help="Only the next value is discounted: R + γ·next.",
    ),
    Fault(
        "duplicates-overwritten",
        "keeps only the last of several outcomes that lead to one state",
        _rewritten(_overwriting, _overwriting_probabilities),
        help="A row of P may repeat a next state, so add with +=.",
    ),
    FIRST_OUTCOME_ONLY,
    Fault(
        "reward-not-weighted",
        "does not weight rewards by their probabilities",
        _rewritten(lambda row, *_: tuple((p, to, r / (p or 1), ends) for p, to, r, ends in row)),
    ),
    Fault(
        "probabilities-missing",
        "adds up the next values of all outcomes or actions, without their probabilities",
        help="A backup is the sum of p·(R + γ·next) over the outcomes.",
    ),
    Fault(
        "bootstraps-from-same-state",
        "bootstraps from the state that it is leaving, not the one that it reaches",
        _rewritten(
            lambda row, state, _: tuple((p, state, r, ends) for p, _, r, ends in row),
            lambda row, state, _: tuple((p, state, r, False) for p, _, r, _ in row),
        ),
    ),
    Fault(
        "stops-early",
        "stops sweeping before its values have converged",
        ({"sweeps": 3},),
        help="Stop when the largest absolute change of a whole sweep is below the threshold.",
        is_open=True,
    ),
)
SWEEPS_CAPPED = Fault(
    "parameter-ignored",
    "stops after a fixed number of sweeps, before it has reached the threshold that it is given",
    check="parameters",
)
NEGATIVE_VALUES = Fault(
    "negative-values",
    "is right only where no reward is negative",
    ({"any_losses": True},),
    help="Start the search for a maximum at −∞, and test the absolute change for convergence.",
    is_open=True,
)
EVALUATION_FAULTS = (
    *BACKUP_FAULTS,
    Fault(
        "policy-ignored",
        "evaluates the uniform policy, not the one that it is given",
        ({"uniform": True},),
        "parameters",
    ),
    NEGATIVE_VALUES,
)
POLICY_UNDISCOUNTED = Fault(
    "gamma-missing",
    "finds the right values, but leaves γ out when it derives its policy from them",
    ({"policy_gamma": 1.0},),
    help="The policy is greedy in the same lookahead as the backup: R + γ·next.",
)
# Only an own run shows these two.
OVERWEIGHTED = replace(
    GENERAL["probabilities-not-normalised"],
    help="The probabilities of a state's actions sum to 1, and so do those of each one's outcomes.",
)
STOPS_IMPROVING = Fault(
    "stops-early",
    "stops after one round, though improving has changed its policy",
    help="Compare the new policy with a copy of the old one, in every state.",
)
WRONG_VALUES = Fault(
    "wrong-values",
    "returns the best policy, but other values than that policy's",
    ({"any_values": True},),
    kind="mismatch",
    is_open=True,
)
CONTROL_FAULTS = (
    *BACKUP_FAULTS,
    Fault(
        "min-for-max",
        "backs up the worst action's value",
        ({"sign": -1.0}, {"sign": -1.0, "policy_sign": -1.0}),
    ),
    Fault(
        "max-over-outcomes",
        "takes the largest of several terms that are each weighted by a probability",
        help="Add up p·(R + γ·next) over an action's outcomes. The maximum is over those sums, and"
        " no action has a weight of its own.",
    ),
    POLICY_UNDISCOUNTED,
    GENERAL["worst-policy"].written({"policy_sign": -1.0}),
    NEGATIVE_VALUES,
    GENERAL["wrong-policy"].written({"any_policy": True}),
    WRONG_VALUES,
)
OLD_REWARDS = Fault(
    "old-policy-rewards",
    "evaluates each new policy with the rewards of its first one",
    (
        _first_rewards(lambda n: [1.0] + [0.0] * (n - 1)),
        _first_rewards(lambda n: [1 / n] * n),
    ),
)
