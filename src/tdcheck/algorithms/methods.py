"""The methods that are judged from their backups, with their variants and faults."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from tdcheck.algorithms.method_faults import (
    ARM_FAULTS,
    BOUND_FAULTS,
    CLOCK_FAULTS,
    CUT_FAULTS,
    GRADIENT_FAULTS,
    MODEL_FAULTS,
    PREFERENCE_FAULTS,
    STEP_FAULTS,
    SUMMED_FORWARDS,
    TRACE_FAULTS,
    known,
)
from tdcheck.checks.catalogue import Fault

# What a method keeps besides its weights, and what it bootstraps from.
Memory = Literal[
    "none", "trace", "true-online", "window", "tree", "episode", "model", "clock", "steps", "queue"
]
Target = Literal["state", "played", "best", "expected", "reward", "bound", "preference"]


@dataclass(frozen=True, kw_only=True)
class Method:
    name: str
    title: str
    section: str  # of Sutton & Barto, second edition
    trait: str
    memory: Memory
    targets: tuple[Target, ...]
    checks: tuple[str, ...]
    faults: tuple[Fault, ...]
    starter: str  # the parameters of its function in an assignment
    variants: tuple[str, ...] = ()

    @property
    def is_bandit(self) -> bool:
        return self.section.startswith("2.")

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
    "constant-step": "the step size is constant",
    "optimistic-start": "estimates start above every reward seen",
}

_PREDICTS = ("update", "terminal", "truncation", "parameters")
_CONTROLS = (*_PREDICTS, "exploration")
_PULLS = ("update", "exploration", "parameters")
_LINEAR = ("linear-features", "alpha-schedule")
_TRACES = (*_LINEAR, "accumulating-traces", "replacing-traces", "dutch-traces", "pruned-traces")
_PAIR_TRACES = (*_TRACES, "clears-other-actions")
_PLANS = ("alpha-schedule", "untried-pairs-stay")
_ARMS = ("sample-averages", "prior-count", "constant-step", "alpha-schedule", "optimistic-start")

_CONTROL = "env, num_episodes, alpha, gamma, epsilon"
_PREDICTION = "env, policy, num_episodes, alpha, gamma"

_METHODS = (
    Method(
        name="bandit",
        title="An ε-greedy bandit",
        section="2.4",
        trait="moves an arm's estimate toward each of its rewards, and prefers the best",
        memory="none",
        targets=("reward",),
        checks=_PULLS,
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
        checks=_PULLS,
        faults=(*ARM_FAULTS, *BOUND_FAULTS),
        variants=_ARMS,
        starter="env, num_episodes, c=1.5",
    ),
    Method(
        name="gradient-bandit",
        title="The gradient bandit",
        section="2.8",
        trait="moves its preferences by α·(R − R̄)·(1[a = A] − π(a))",
        memory="none",
        targets=("preference",),
        checks=("update",),
        faults=PREFERENCE_FAULTS,
        starter="env, num_episodes, alpha",
    ),
    Method(
        name="tree-backup",
        title="n-step tree backup",
        section="7.5",
        trait="backs up the actions not taken too, each weighted by the target policy",
        memory="tree",
        targets=("expected",),
        checks=("update", "terminal"),
        faults=known("error-sign"),
        variants=("alpha-schedule",),
        starter=f"{_CONTROL}, n",
    ),
    Method(
        name="dyna-q",
        title="Dyna-Q",
        section="8.2",
        trait="also learns from the latest outcome of pairs that it has tried",
        memory="model",
        targets=("best",),
        checks=_CONTROLS,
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
        checks=_CONTROLS,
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
        checks=("update", "terminal"),
        faults=(),
        variants=("alpha-schedule",),
        starter=f"{_CONTROL}, planning_steps=5",
    ),
    Method(
        name="replay",
        title="Q-learning with replay",
        section="16.5",
        trait="also learns from any step that it has taken",
        memory="steps",
        targets=("best",),
        checks=_CONTROLS,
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
        checks=("update", "terminal"),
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
        checks=_PREDICTS,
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
        checks=("update", "terminal"),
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
        checks=_CONTROLS,
        faults=(*STEP_FAULTS, *GRADIENT_FAULTS),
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
        checks=("update", "terminal"),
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
        checks=_CONTROLS,
        faults=(*STEP_FAULTS, *GRADIENT_FAULTS),
        variants=_LINEAR,
        starter=_CONTROL,
    ),
    Method(
        name="td-lambda",
        title="TD(λ)",
        section="12.2",
        trait="spreads each TD error over a trace of states, which fades by γλ",
        memory="trace",
        targets=("state",),
        checks=_PREDICTS,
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
        checks=_PREDICTS,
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
        checks=_CONTROLS,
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
        checks=_CONTROLS,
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
        checks=_CONTROLS,
        faults=(*STEP_FAULTS, *TRACE_FAULTS, *CUT_FAULTS),
        variants=(*_PAIR_TRACES, "naive-traces"),
        starter=f"{_CONTROL}, lam=0.8",
    ),
)
METHODS = {method.name: method for method in _METHODS}
FAULTS = {fault.id: fault for method in _METHODS for fault in method.faults}


def method_with(memory: Memory, target: Target | None) -> Method | None:
    return next((m for m in _METHODS if m.memory == memory and target in m.targets), None)
