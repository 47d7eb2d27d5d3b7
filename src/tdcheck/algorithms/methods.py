"""The methods that are judged from their backups, with their variants and faults."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

from tdcheck.algorithms.method_faults import (
    ARM_FAULTS,
    BOUND_FAULTS,
    CLOCK_FAULTS,
    CUT_FAULTS,
    FEATURES_IGNORE_ACTION,
    GRADIENT_FAULTS,
    MODEL_FAULTS,
    PREFERENCE_FAULTS,
    STEP_FAULTS,
    SUMMED_FORWARDS,
    TRACE_FAULTS,
    known,
)
from tdcheck.checks.catalogue import Fault

# What a method keeps besides its weights, by family, and what it bootstraps from.
Stepwise = Literal["none", "trace", "true-online"]
Waiting = Literal["window", "mean-window", "ratios", "tree", "sigma", "episode", "lambda-return"]
Planning = Literal["model", "clock", "steps", "queue"]
Memory = Stepwise | Waiting | Planning
Payoff = Literal["reward", "bound", "preference"]
Target = Literal["state", "played", "best", "expected"] | Payoff
_FAMILIES = {"stepwise": Stepwise, "waiting": Waiting, "planning": Planning}


@dataclass(frozen=True, kw_only=True)
class Method:
    name: str
    title: str
    section: str  # of Sutton & Barto, second edition
    trait: str
    memory: Memory
    targets: tuple[Target, ...]
    faults: tuple[Fault, ...]
    starter: str  # the parameters of its function in an assignment
    variants: tuple[str, ...] = ()

    @property
    def family(self) -> str:
        if self.targets[0] in get_args(Payoff):
            return "bandit"
        return next(name for name, kind in _FAMILIES.items() if self.memory in get_args(kind))

    @property
    def checks(self) -> tuple[str, ...]:
        endings = () if self.is_bandit else ("terminal", "truncation")
        return "update", *endings, "exploration", "parameters", "protocol"

    @property
    def is_bandit(self) -> bool:
        return self.family == "bandit"

    @property
    def plans(self) -> bool:
        return self.family == "planning"

    @property
    def is_off_policy(self) -> bool:
        """It may act by any policy."""
        return self.memory in ("ratios", "tree", "sigma")

    @property
    def needs_probes(self) -> bool:
        """No rule reads it from the backups of its own run."""
        return self.memory in ("mean-window", "ratios", "sigma", "lambda-return")

    @property
    def takes_features(self) -> bool:
        return "linear-features" in self.variants

    @property
    def needs_features(self) -> bool:
        """With one-hot features it would be a tabular algorithm of another name."""
        return not self.is_bandit and self.memory in ("none", "window", "episode")

    @property
    def own_variants(self) -> dict[str, str]:
        return {name: VARIANTS[name] for name in self.variants if name in VARIANTS}


VARIANTS = {
    "accumulating-traces": "a visit adds the features to the trace",
    "replacing-traces": "a visit sets the trace of each feature present to 1",
    "dutch-traces": "a visit adds to the trace in proportion to 1 − α·zᵀx",
    "clears-other-actions": "a visit clears the traces of the state's other actions",
    "pruned-traces": "small traces are dropped",
    "naive-traces": "exploring does not cut the trace, as in naive Q(λ)",
    "expected-target": "it bootstraps from the ε-greedy expectation",
    "linear-features": "values are sums of weighted features, as with tile coding",
    "untried-pairs-stay": "an untried action is planned as if it led nowhere and paid 0",
    "sample-averages": "the step size is 1/n at an arm's nth pull",
    "prior-count": "the first estimate counts as one reward",
    "baseline": "rewards are compared with an average of them",
    "control-variate-ratios": "each ratio weights only the error after it, as in section 7.4",
    "per-decision-ratios": "each ratio weights only the return after it",
    "constant-step": "the step size is constant",
    "other-confidence": "the bonus is √(g / N), where g is fixed or grows no faster than ln t",
    "averaged-model": "the model holds an average of each pair's rewards",
    "value-carried-over": "a step's old value is the next value of the step before, not read anew",
    "optimistic-start": "estimates start above every reward seen",
}

_LINEAR = ("linear-features", "alpha-schedule", "value-carried-over")
_RATIOS = ("alpha-schedule", "control-variate-ratios", "per-decision-ratios")
_TRACES = (*_LINEAR, "accumulating-traces", "replacing-traces", "dutch-traces", "pruned-traces")
_PAIR_TRACES = (*_TRACES, "clears-other-actions")
_PLANS = ("alpha-schedule", "untried-pairs-stay", "averaged-model")
_ARMS = ("sample-averages", "prior-count", "constant-step", "alpha-schedule", "optimistic-start")

_CONTROL = "env, num_episodes, alpha, gamma, epsilon"
_OFF_POLICY = "env, target_policy, behavior_policy, num_episodes, alpha, gamma, n"
_PREDICTION = "env, policy, num_episodes, alpha, gamma"

_METHODS = (
    Method(
        name="bandit",
        title="An ε-greedy bandit",
        section="2.4",
        trait="moves an arm's estimate toward each of its rewards, and prefers the best",
        memory="none",
        targets=("reward",),
        faults=ARM_FAULTS,
        variants=_ARMS,
        starter="env, num_episodes, epsilon",
    ),
    Method(
        name="ucb",
        title="UCB",
        section="2.7",
        trait="pulls the arm with the highest Q + c·√(ln t / N)",
        memory="none",
        targets=("bound",),
        faults=(*ARM_FAULTS, *BOUND_FAULTS),
        variants=(*_ARMS, "other-confidence"),
        starter="env, num_episodes, c=1.5",
    ),
    Method(
        name="gradient-bandit",
        title="The gradient bandit",
        section="2.8",
        trait="moves its preferences by α·(R − R̄)·(1[a = A] − π(a))",
        memory="none",
        targets=("preference",),
        faults=PREFERENCE_FAULTS,
        variants=("baseline",),
        starter="env, num_episodes, alpha",
    ),
    Method(
        name="n-step-expected-sarsa",
        title="n-step Expected SARSA",
        section="7.2",
        trait="moves toward n rewards and then the ε-greedy mean of the values reached",
        memory="mean-window",
        targets=("expected",),
        faults=(),
        variants=("alpha-schedule",),
        starter=f"{_CONTROL}, n",
    ),
    Method(
        name="off-policy-n-step-td",
        title="Off-policy n-step TD",
        section="7.3",
        trait="weights each n-step update by the ratios of its n actions",
        memory="ratios",
        targets=("state",),
        faults=(),
        variants=_RATIOS,
        starter=_OFF_POLICY,
    ),
    Method(
        name="off-policy-n-step-sarsa",
        title="Off-policy n-step SARSA",
        section="7.3",
        trait="weights each n-step update by the ratios of the actions after its first",
        memory="ratios",
        targets=("played", "expected"),
        faults=(),
        variants=(*_RATIOS, "expected-target"),
        starter=_OFF_POLICY,
    ),
    Method(
        name="tree-backup",
        title="n-step tree backup",
        section="7.5",
        trait="backs up the actions not taken too, each weighted by the target policy",
        memory="tree",
        targets=("expected",),
        faults=known("error-sign"),
        variants=("alpha-schedule",),
        starter=f"{_CONTROL}, n",
    ),
    Method(
        name="q-sigma",
        title="n-step Q(σ)",
        section="7.6",
        trait="takes σ of a sampled backup and 1 − σ of a tree backup, at each of n steps",
        memory="sigma",
        targets=("played",),
        faults=(),
        variants=_RATIOS,
        starter=f"{_OFF_POLICY}, sigma=0.5",
    ),
    Method(
        name="dyna-q",
        title="Dyna-Q",
        section="8.2",
        trait="also learns from the latest outcome of pairs that it has tried",
        memory="model",
        targets=("best",),
        faults=(*STEP_FAULTS, *MODEL_FAULTS),
        variants=_PLANS,
        starter=f"{_CONTROL}, planning_steps=5",
    ),
    Method(
        name="dyna-q-plus",
        title="Dyna-Q+",
        section="8.3",
        trait="plans with a bonus of κ·√τ for a pair last tried τ steps ago",
        memory="clock",
        targets=("best",),
        faults=(*STEP_FAULTS, *MODEL_FAULTS, *CLOCK_FAULTS),
        variants=_PLANS,
        starter=f"{_CONTROL}, planning_steps=5, kappa=0.01",
    ),
    Method(
        name="prioritized-sweeping",
        title="Prioritized sweeping",
        section="8.4",
        trait="learns only from its model, working back from the values that have changed",
        memory="queue",
        targets=("best",),
        faults=(),
        variants=("alpha-schedule",),
        starter=f"{_CONTROL}, planning_steps=5, theta=1e-4",
    ),
    Method(
        name="replay",
        title="Q-learning with replay",
        section="16.5",
        trait="also learns from any step that it has taken",
        memory="steps",
        targets=("best",),
        faults=(*STEP_FAULTS, *MODEL_FAULTS),
        variants=_PLANS,
        starter=f"{_CONTROL}, planning_steps=5",
    ),
    Method(
        name="gradient-mc",
        title="Gradient Monte Carlo",
        section="9.3",
        trait="moves its weights along the features, toward each return",
        memory="episode",
        targets=("state", "played"),
        faults=(*known("gamma-missing", "error-sign"), SUMMED_FORWARDS),
        variants=_LINEAR,
        starter=_PREDICTION,
    ),
    Method(
        name="semi-gradient-td",
        title="Semi-gradient TD(0)",
        section="9.3",
        trait="moves its weights along the features, toward R + γ·v̂(S′)",
        memory="none",
        targets=("state",),
        faults=(*STEP_FAULTS, *GRADIENT_FAULTS),
        variants=_LINEAR,
        starter=_PREDICTION,
    ),
    Method(
        name="n-step-semi-gradient-td",
        title="n-step semi-gradient TD",
        section="9.4",
        trait="moves its weights along the features, toward the n-step return",
        memory="window",
        targets=("state",),
        faults=known("gamma-missing", "error-sign"),
        variants=_LINEAR,
        starter=f"{_PREDICTION}, n",
    ),
    Method(
        name="semi-gradient-sarsa",
        title="Semi-gradient SARSA",
        section="10.1",
        trait="moves its weights along the features, toward R + γ·q̂(S′, A′)",
        memory="none",
        targets=("played", "expected"),
        faults=(*STEP_FAULTS, *GRADIENT_FAULTS, FEATURES_IGNORE_ACTION),
        variants=(*_LINEAR, "expected-target"),
        starter=_CONTROL,
    ),
    Method(
        name="n-step-semi-gradient-sarsa",
        title="n-step semi-gradient SARSA",
        section="10.2",
        trait="moves its weights along the features, toward the n-step return of a pair",
        memory="window",
        targets=("played", "best", "expected"),
        faults=known("gamma-missing", "error-sign"),
        variants=(*_LINEAR, "expected-target"),
        starter=f"{_CONTROL}, n",
    ),
    Method(
        name="semi-gradient-q",
        title="Semi-gradient Q-learning",
        section="16.5",
        trait="moves its weights along the features, toward R + γ·max q̂(S′, ·)",
        memory="none",
        targets=("best",),
        faults=(*STEP_FAULTS, *GRADIENT_FAULTS, FEATURES_IGNORE_ACTION),
        variants=_LINEAR,
        starter=_CONTROL,
    ),
    Method(
        name="lambda-return",
        title="The offline λ-return algorithm",
        section="12.1",
        trait="moves toward each λ-return when its episode is over",
        memory="lambda-return",
        targets=("state", "played"),
        faults=(),
        variants=_LINEAR,
        starter=f"{_PREDICTION}, lam=0.8",
    ),
    Method(
        name="td-lambda",
        title="TD(λ)",
        section="12.2",
        trait="spreads each TD error over a trace of states, which fades by γλ",
        memory="trace",
        targets=("state",),
        faults=(*STEP_FAULTS, *TRACE_FAULTS),
        variants=_TRACES,
        starter=f"{_PREDICTION}, lam=0.8",
    ),
    Method(
        name="true-online-td-lambda",
        title="True online TD(λ)",
        section="12.5",
        trait="has a dutch trace, and corrects for how its last update moved the value",
        memory="true-online",
        targets=("state",),
        faults=(*STEP_FAULTS, *TRACE_FAULTS),
        variants=_TRACES,
        starter=f"{_PREDICTION}, lam=0.8",
    ),
    Method(
        name="sarsa-lambda",
        title="SARSA(λ)",
        section="12.7",
        trait="spreads SARSA's error over a trace of pairs, which fades by γλ",
        memory="trace",
        targets=("played", "expected"),
        faults=(*STEP_FAULTS, *TRACE_FAULTS),
        variants=(*_PAIR_TRACES, "expected-target"),
        starter=f"{_CONTROL}, lam=0.8",
    ),
    Method(
        name="true-online-sarsa-lambda",
        title="True online SARSA(λ)",
        section="12.7",
        trait="is true online TD(λ) on pairs",
        memory="true-online",
        targets=("played",),
        faults=(*STEP_FAULTS, *TRACE_FAULTS),
        variants=_TRACES,
        starter=f"{_CONTROL}, lam=0.8",
    ),
    Method(
        name="q-lambda",
        title="Watkins's Q(λ)",
        section="12.10",
        trait="spreads Q-learning's error over a trace, which any action but a greedy one cuts",
        memory="trace",
        targets=("best",),
        faults=(*STEP_FAULTS, *TRACE_FAULTS, *CUT_FAULTS),
        variants=(*_PAIR_TRACES, "naive-traces"),
        starter=f"{_CONTROL}, lam=0.8",
    ),
)
METHODS = {method.name: method for method in _METHODS}
FAULTS = {fault.id: fault for method in _METHODS for fault in method.faults}


def method_with(memory: Memory, target: Target | None) -> Method | None:
    return next((m for m in _METHODS if m.memory == memory and target in m.targets), None)
