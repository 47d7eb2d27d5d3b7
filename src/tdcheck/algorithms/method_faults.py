"""The faults of the methods that are judged from their backups."""

from __future__ import annotations

from tdcheck.algorithms.one_step import Q_LEARNING, SARSA
from tdcheck.checks import catalogue
from tdcheck.checks.catalogue import Fault

_KNOWN = catalogue.FAULTS | {fault.id: fault for fault in (*Q_LEARNING.faults, *SARSA.faults)}


def known(*ids: str) -> tuple[Fault, ...]:
    return tuple(_KNOWN[each] for each in ids)


STEP_FAULTS = (
    *known("error-sign", "old-value-not-subtracted", "old-value-subtracted-twice"),
    *known("gamma-missing", "gamma-misplaced", "reward-missing"),
    *known("bootstraps-from-same-state", "state-not-advanced", "wrong-entry", "min-for-max"),
    *known("next-action-redrawn", "bootstraps-from-same-action", "terminal-value-not-zero"),
    *known("terminal-update-skipped", "terminal-reward-dropped", "truncation-as-termination"),
    *known("terminal-error-incomplete", "bootstraps-across-reset", "parameter-ignored"),
    *known("stale-state", "whole-row-updated"),
)
FEATURES_IGNORE_ACTION = Fault(
    "features-ignore-action",
    "gives all the actions of a state the same features, so it can prefer none",
    check="exploration",
    help="Give each action weights of its own.",
)
GRADIENT_FAULTS = (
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
    Fault(
        "error-recomputed",
        "works out a step's error anew for each weight, from weights that it has half updated",
        help="Work out δ once, before the loop over the weights.",
    ),
)
TRACE_FAULTS = (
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
        "error-of-each-entry",
        "moves each traced entry toward the step's target, not by the step's one error",
        help="Work out δ once, from the pair just taken, and give it to every entry.",
    ),
    Fault(
        "trace-faded-twice",
        "fades the trace of the entry that it visits twice in that step",
        help="Fade each trace once a step: as it is marked or in the sweep, not in both.",
    ),
    Fault(
        "dutch-trace-wrong",
        "takes each feature's own trace for the zᵀx of a dutch trace",
        help="z ← γλz + (1 − αγλ·zᵀx)·x, where zᵀx is one number: a dot product.",
    ),
    Fault(
        "trace-applied-twice",
        "updates an entry and fades its trace once for each visit to it, at every step",
        help="Go over each entry once: keep those visited in a set, not a list.",
    ),
    Fault(
        "trace-not-applied",
        "keeps a trace, but gives each error only to the step just taken",
        help="Update every entry, each in proportion to its trace.",
    ),
    Fault(
        "trace-marked-late",
        "updates its weights before the trace holds the step just taken",
        help="Add the step's features to the trace first.",
    ),
    Fault(
        "trace-misses-step",
        "gives a step's error to other entries, and not to that step's own",
        help="Mark the trace with the very state and action whose value the error subtracts.",
    ),
    Fault(
        "trace-misses-last-step",
        "leaves an episode's last step out of its trace, so that step never learns",
        check="terminal",
        help="Fade and mark the trace at every step. Only the next value depends on the ending.",
    ),
    Fault(
        "trace-marks-next-step",
        "puts the next state or action into its trace",
        help="The trace gains the features of the state and action that the step left.",
    ),
)
CUT_FAULTS = (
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
    Fault(
        "trace-cut-mismatched",
        "cuts its trace by another action than the one that it plays next",
        help="Choose the next action, cut the trace unless that is greedy, and then play it.",
    ),
    Fault(
        "trace-cut-on-policy",
        "cuts its trace as Watkins's Q(λ) does, but bootstraps from the action that it plays",
        help="Q(λ) bootstraps from the best action. SARSA(λ) does not cut its trace.",
    ),
)
MODEL_FAULTS = (
    *known("wrong-old-value"),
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
        "model-forgets",
        "plans only with the action that it took last in each state",
        help="Add the step to the state's entry in the model, and do not replace that entry.",
    ),
    Fault(
        "planning-overwrites-state",
        "goes on from a state that it planned with, not from the one that it reached",
        help="Give the planning loop variables of its own.",
    ),
    Fault(
        "model-wrong-entry",
        "files each step in its model under the state that it reached",
        help="Store the step before the state is advanced.",
    ),
    Fault(
        "model-wrong-action",
        "files a step in its model under another action than the one taken",
        help="See that no loop reuses the action's variable before the step is stored.",
    ),
)
CLOCK_FAULTS = (
    Fault(
        "stale-clock",
        "pays a bonus for the time since it began, not since the pair was last tried",
        help="Note the time of each real step for its pair.",
    ),
    Fault("bonus-not-rooted", "pays a bonus of κ·τ, not κ·√τ"),
)
ARM_FAULTS = (
    *known("error-sign", "old-value-not-subtracted", "old-value-dropped"),
    *known("worst-action", "action-never-explored", "integer-table", "exploration-inverted"),
    Fault(
        "estimate-not-averaged",
        "chooses by estimates that are no averages of their arms' rewards",
        help="The update is Q + (R − Q) / N. A sum of rewards must be divided by its count.",
    ),
    Fault(
        "counts-not-reset",
        "starts its estimates anew, but goes on from the last run's counts",
        help="Set the counts to 0 wherever the estimates are reset.",
    ),
    Fault(
        "count-shared",
        "averages an arm's rewards with the number of all pulls",
        help="The step size is 1 over the number of pulls of that arm.",
    ),
)
BOUND_FAULTS = (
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
SUMMED_FORWARDS = Fault(
    "rewards-summed-forwards",
    "takes the rewards before a step for its return",
    help="Go through the episode from its last step back.",
)
PREFERENCE_FAULTS = (
    *known("error-sign"),
    Fault(
        "softmax-ignored",
        "does not draw its arms by the softmax of its preferences",
        check="exploration",
        help="The gradient holds only if each arm is pulled with its probability π(a).",
    ),
    Fault(
        "other-preferences-wrong",
        "does not move the arms that it did not pull by −α·(R − R̄)·π(a)",
    ),
)
