"""The methods that are judged from their backups, with their variants and faults."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from tdcheck.algorithms.one_step import Q_LEARNING, SARSA
from tdcheck.checks import catalogue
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

_KNOWN = catalogue.FAULTS | {fault.id: fault for fault in (*Q_LEARNING.faults, *SARSA.faults)}


def _known(*ids: str) -> tuple[Fault, ...]:
    return tuple(_KNOWN[each] for each in ids)


_STEP_FAULTS = (
    *_known("error-sign", "old-value-not-subtracted", "old-value-subtracted-twice"),
    *_known("gamma-missing", "gamma-misplaced", "reward-missing"),
    *_known("bootstraps-from-same-state", "state-not-advanced", "wrong-entry", "min-for-max"),
    *_known("next-action-redrawn", "bootstraps-from-same-action", "terminal-value-not-zero"),
    *_known("terminal-update-skipped", "terminal-reward-dropped", "truncation-as-termination"),
    *_known("parameter-ignored", "explores-too-much"),
)
_GRADIENT_FAULTS = (
    Fault(
        "full-gradient",
        "differentiates its target too, so it moves along x − γ·x′",
        help="A semi-gradient method moves along the features of the state that it leaves.",
    ),
    Fault(
        "gradient-of-next-state",
        "moves its weights along the next state's features",
        help="The gradient is that of the value being corrected: the features before the step.",
    ),
    Fault(
        "features-left-out",
        "adds α·δ to its weights without multiplying by the features",
        help="The update is w + α·δ·x.",
    ),
)
_TRACE_FAULTS = (
    Fault(
        "trace-not-cleared",
        "carries its trace from one episode into the next",
        check="terminal",
        help="Set the trace to 0 when an episode starts.",
    ),
    Fault(
        "trace-decay-wrong",
        "does not decay its trace by γλ",
        help="Each step multiplies the whole trace by both γ and λ.",
    ),
    Fault(
        "trace-faded-early",
        "fades its trace between marking a step and using it",
        help="Fade the trace before adding the step to it, or after the update.",
    ),
    Fault(
        "trace-marked-late",
        "updates its weights before the trace holds the step just taken",
        help="Add the step's features to the trace first.",
    ),
    Fault(
        "trace-marks-next-step",
        "puts the next state or action into its trace",
        help="The trace gains the features of the state and action that the step left.",
    ),
)
_CUT_FAULTS = (
    Fault(
        "trace-cut-late",
        "cuts its trace by the action just played, not by the next one",
        help="After the update, cut the trace if the action to be played next is not greedy.",
    ),
    Fault(
        "trace-cut-inverted",
        "cuts its trace after greedy actions, and keeps it after the others",
        help="Reverse the test.",
    ),
)
_MODEL_FAULTS = (
    Fault(
        "stale-model",
        "plans with the first outcome of each pair, though it has seen others since",
        help="Overwrite the model's entry at every real step.",
    ),
    Fault(
        "plans-with-real-step",
        "plans with part of the last real step in place of the model's",
        help="The reward, the next state and the ending all come from the model.",
    ),
    Fault(
        "plans-untried-pairs",
        "plans pairs that it never tried, as if they all led to one state",
        help="Draw the pair from those that the model holds.",
    ),
    Fault(
        "model-wrong-entry",
        "files each step in its model under the state that it reached",
        help="Store the step before the state is advanced.",
    ),
)
_CLOCK_FAULTS = (
    Fault(
        "stale-clock",
        "pays a bonus for the time since it began, not since the pair was last tried",
        help="Note the time of each real step for its pair.",
    ),
    Fault("bonus-not-rooted", "pays a bonus of κ·τ, not κ·√τ"),
)
_ARM_FAULTS = (
    *_known("error-sign", "old-value-not-subtracted", "worst-action"),
    Fault(
        "count-shared",
        "averages an arm's rewards with the number of all pulls",
        help="The step size is 1 over the number of pulls of that arm.",
    ),
)
_BOUND_FAULTS = (
    Fault(
        "stale-bounds",
        "works out an arm's bound only when it is pulled, so the others' never grow",
        check="exploration",
        help="ln t grows at every pull: work out all the bounds before each choice.",
    ),
    Fault(
        "bonus-wrong",
        "adds a bonus that is not c·√(ln t / N)",
        check="exploration",
        help="t counts all pulls, and N those of the arm. The bonus is added to the estimate.",
    ),
)
_SUMMED_FORWARDS = Fault(
    "rewards-summed-forwards",
    "takes the rewards before a step for its return",
    help="Go through the episode from its last step back.",
)
_PREFERENCE_FAULTS = (
    *_known("error-sign"),
    Fault(
        "other-preferences-wrong",
        "does not move the arms that it did not pull by −α·(R − R̄)·π(a)",
    ),
)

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
        faults=_ARM_FAULTS,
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
        faults=(*_ARM_FAULTS, *_BOUND_FAULTS),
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
        faults=_PREFERENCE_FAULTS,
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
        faults=_known("error-sign"),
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
        faults=(*_STEP_FAULTS, *_MODEL_FAULTS),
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
        faults=(*_STEP_FAULTS, *_MODEL_FAULTS, *_CLOCK_FAULTS),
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
        faults=(*_STEP_FAULTS, *_MODEL_FAULTS),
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
        faults=(*_known("gamma-missing", "error-sign"), _SUMMED_FORWARDS),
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
        faults=(*_STEP_FAULTS, *_GRADIENT_FAULTS),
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
        faults=_known("gamma-missing", "error-sign"),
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
        faults=(*_STEP_FAULTS, *_GRADIENT_FAULTS),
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
        faults=_known("gamma-missing", "error-sign"),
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
        faults=(*_STEP_FAULTS, *_GRADIENT_FAULTS),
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
        faults=(*_STEP_FAULTS, *_TRACE_FAULTS),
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
        faults=(*_STEP_FAULTS, *_TRACE_FAULTS),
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
        faults=(*_STEP_FAULTS, *_TRACE_FAULTS),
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
        faults=(*_STEP_FAULTS, *_TRACE_FAULTS),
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
        faults=(*_STEP_FAULTS, *_TRACE_FAULTS, *_CUT_FAULTS),
        variants=(*_PAIR_TRACES, "naive-traces"),
        starter=f"{_CONTROL}, lam=0.8",
    ),
)
METHODS = {method.name: method for method in _METHODS}
FAULTS = {fault.id: fault for method in _METHODS for fault in method.faults}


def method_with(memory: Memory, target: Target | None) -> Method | None:
    return next((m for m in _METHODS if m.memory == memory and target in m.targets), None)
