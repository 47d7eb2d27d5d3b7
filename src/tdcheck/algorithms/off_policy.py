"""Off-policy Monte Carlo prediction and control, by importance sampling."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate
from operator import mul
from typing import ClassVar, Literal, get_args

from tdcheck.algorithms.monte_carlo import (
    CHECKS,
    FAULTS,
    VISITS,
    MonteCarlo,
    every_visit,
    variants_of,
)
from tdcheck.checks import acting, following
from tdcheck.checks.catalogue import Fault
from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Lab
from tdcheck.checks.learner import LearningAlgorithm
from tdcheck.replay.rule import Choice, Parameter, Rule, Update
from tdcheck.replay.tables import Table
from tdcheck.replay.trace import Trace

Estimator = Literal["weighted", "ordinary", "per-decision"]
# The probabilities that the code may have given to the action at a step, given ε.
Chance = Callable[[Trace, int, float], list[float]]


def _given(trace: Trace, step: int, epsilon: float) -> list[float]:
    state, action, *_ = trace.steps[step]
    return [trace.probe.policy[state][action]]


def _target(trace: Trace, step: int, epsilon: float) -> list[float]:
    state, action, *_ = trace.steps[step]
    return [(trace.probe.target_policy or trace.probe.policy)[state][action]]


def _uniform(trace: Trace, step: int, epsilon: float) -> list[float]:
    return [1 / trace.probe.n_actions]


def _softened_target(trace: Trace, step: int, epsilon: float) -> list[float]:
    return [(1 - epsilon) * _target(trace, step, epsilon)[0] + epsilon / trace.probe.n_actions]


def _soft(trace: Trace, step: int, epsilon: float) -> list[float]:
    """ε-greedy in the table. A tied action may have been the greedy one, or not, or in part."""
    state, action = trace.cell(step)
    row = trace.timeline.rows(state, step)[0].tolist()
    ties = row.count(max(row))
    shares = [0.0] if row[action] < max(row) else [1.0] if ties == 1 else [1.0, 0.0, 1 / ties]
    return [epsilon / len(row) + (1 - epsilon) * share for share in shares]


def _as_if_greedy(trace: Trace, step: int, epsilon: float) -> list[float]:
    return [1 - epsilon + epsilon / trace.probe.n_actions]


@dataclass(frozen=True, kw_only=True)
class ImportanceSampling(MonteCarlo):
    behaviour: Chance
    ratio: Callable[[float, float], float] = lambda target, behaviour: target / behaviour

    linear_in_epsilon: ClassVar[bool] = False
    suits_long_episodes: ClassVar[bool] = False  # its weights leave the range of a float


@dataclass(frozen=True, kw_only=True)
class Prediction(ImportanceSampling):
    estimator: Estimator
    own_ratio: bool  # an action value is conditional on its action, so that ratio is left out
    whole_episode: bool = False
    stops_at_zero: bool = False

    def updates(self, trace: Trace) -> Iterator[Update]:
        epsilon, gamma = self.value("epsilon", trace), self.value("gamma", trace)

        @cache
        def ratio(step: int) -> float:
            (target,), (chance, *_) = (f(trace, step, epsilon) for f in (_target, self.behaviour))
            return self.ratio(target, chance or 1)

        for update in super().updates(trace):
            first = update.episode.start if self.whole_episode else update.step + 1 - self.own_ratio
            weights = list(accumulate(map(ratio, range(first, update.last + 1)), mul, initial=1.0))
            if self.estimator == "weighted":
                yield update._replace(weight=weights[-1])
            elif self.estimator == "per-decision":
                rewards = trace.rewards[update.step : update.last + 1]
                terms = enumerate(zip(weights[self.own_ratio :], rewards, strict=False))
                yield update._replace(target=sum(w * r * gamma**k for k, (w, r) in terms))
            elif weights[-1] or not self.stops_at_zero:
                yield update._replace(target=weights[-1] * update.target)


@dataclass(frozen=True, kw_only=True)
class Control(ImportanceSampling):
    """The target is greedy, so the backward pass ends at the first action that is not."""

    stops: bool = True

    def updates(self, trace: Trace) -> Iterator[Update]:
        # Every step carries the weight on, even one that first-visit does not credit.
        credited = {update.step for update in super().updates(trace)}
        for update in MonteCarlo.updates(
            replace(self, credited=every_visit, backwards=True), trace
        ):
            yield update._replace(weight=float(update.step in credited))

    def choices(
        self, update: Update, trace: Trace, table: Table, epsilon: float, carried: float
    ) -> list[Choice]:
        weights = [1.0]
        if update.step < update.last:
            state, action = trace.cell(update.step + 1)
            row = table[0][state]
            if self.stops and row[action] < max(row):
                weights = [0.0]
            else:
                chances = self.behaviour(trace, update.step + 1, epsilon)
                weights = [carried * self.ratio(1.0, chance) for chance in chances if chance]
                weights += [0.0] * (not weights or row.count(row[action]) > 1)
        return [Choice(update.target, each * update.weight, carried=each) for each in weights]


def _rules(lab: Lab) -> list[Rule]:
    per_action = lab.first.table.per_action
    sampled = not lab.profile.acts or lab.given("policy")
    behaviours: list[tuple[Chance, tuple[Parameter, ...]]] = [(_given, ())] * sampled
    behaviours += [(_uniform, ()), (_soft, ("epsilon",)), (_softened_target, ("epsilon",))]
    has_target = lab.given("target_policy") or lab.given("policy")
    rules: list[ImportanceSampling] = []
    for behaviour, extra in behaviours:
        uses: tuple[Parameter, ...] = ("alpha", "gamma", *extra)
        if per_action and not lab.given("target_policy") and behaviour is not _softened_target:
            names = "greedy-target", "weighted"
            rules.append(
                Control(credited=every_visit, behaviour=behaviour, uses=uses, variants=names)
            )
        # With one policy as both target and behaviour, this would be on-policy.
        distinct = lab.given("target_policy") or behaviour is not _given
        if has_target and distinct and behaviour is not _soft:
            rules += [
                Prediction(
                    credited=every_visit,
                    behaviour=behaviour,
                    uses=uses,
                    estimator=estimator,
                    own_ratio=own_ratio,
                    variants=(estimator,),
                )
                for estimator, own_ratio in _estimators(per_action)
            ]
    return [variant for rule in rules for variant in variants_of(lab, rule)]


def _estimators(per_action: bool) -> list[tuple[Estimator, bool]]:
    own = not per_action
    estimators: list[tuple[Estimator, bool]] = [(name, own) for name in get_args(Estimator)]
    # A weighted mean is the same with an action's own ratio in, as it is a common factor.
    return [*estimators, ("weighted", True)] if per_action else estimators


def _behaviour(lab: Lab, rule: Rule, findings: Findings) -> None:
    assert isinstance(rule, ImportanceSampling)
    if rule.behaviour is _given:
        following.follows_policy(lab, rule, findings)
    elif rule.behaviour is _uniform:
        following.acts_uniformly(lab, findings)
    elif rule.behaviour is _soft:
        acting.improves_by_episode(lab, rule, findings)


def _has_unknown_ratios(lab: Lab, rule: Rule) -> bool:
    """They depend on ε, whose schedule no write of this rule reveals."""
    return "epsilon" in rule.uses and acting.explores_less_and_less(lab)


OFF_POLICY_MC: LearningAlgorithm = LearningAlgorithm(
    name="off-policy-mc",
    title="off-policy Monte Carlo",
    section="5.5",
    trait="weights returns by importance ratios",
    hint=r"offpol\w*(mc|montecarlo)|(mc|montecarlo)\w*offpol|importance",
    checks=CHECKS,
    own_variants=VISITS
    | {
        "ordinary": "ordinary importance sampling",
        "weighted": "weighted importance sampling",
        "per-decision": "each reward is weighted by the ratios up to its own step",
        "greedy-target": "the target policy is greedy in the table (control)",
    },
    per_action=None,
    rules=_rules,
    faults=(
        Fault(
            "ratio-missing",
            "never weights its returns by the importance ratio",
            ({"ratio": lambda target, behaviour: 1.0},),
        ),
        Fault(
            "ratio-wrong",
            "uses another ratio than target probability over behaviour probability",
            (
                {"ratio": lambda target, behaviour: behaviour / target if target else 0.0},
                {"ratio": lambda target, behaviour: target},
                {"ratio": lambda target, behaviour: 1 / behaviour},
                {"ratio": lambda target, behaviour: target * behaviour},
            ),
        ),
        Fault(
            "ratio-window",
            "multiplies the ratios of the wrong steps",
            ({"own_ratio": True}, {"own_ratio": False}, {"whole_episode": True}),
            help="V(Sₜ) takes the ratios from step t on, and Q(Sₜ, Aₜ) those from t + 1 on.",
        ),
        Fault(
            "zero-weights-dropped",
            "leaves returns of weight 0 out of an ordinary average",
            ({"stops_at_zero": True},),
        ),
        Fault(
            "non-greedy-steps-kept",
            "goes on backwards past an action that the greedy target would not take",
            ({"stops": False},),
        ),
        Fault(
            "behaviour-probability-stale",
            "takes an action's probability from the updated table, not the one that it acted on",
            ({"behaviour": _as_if_greedy},),
        ),
        *FAULTS,
    ),
    behaviour=_behaviour,
    eludes_replay=_has_unknown_ratios,
    suits=lambda lab: lab.given("target_policy") or lab.claim == OFF_POLICY_MC.name,
    limit=None,
)
