"""The known faults, the likelier first."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tdcheck.targets import forms
from tdcheck.targets.estimators import SCALINGS, SUMS
from tdcheck.targets.forms import Form


class TargetFault(NamedTuple):
    id: str
    check: str
    message: str
    help: str
    forms: tuple[Form, ...] = ()  # the ways in which it is written
    needs: str = ""  # an input of the sum, or a kind of bootstrap, without which it cannot be
    may_be_meant: bool = False  # a caller could be written to suit it


_FINAL = "At a time limit, bootstrap from the final observation and start the sum afresh."
_AFTER = "Bootstrap from the value of the observation that follows the last step."
_MASK = "Where a step terminates, multiply both V(S′) and the running sum by 0."
_TIMING = "Either flag t ends step t, or flag t + 1 does. Every line must agree on which."

FAULTS = (
    TargetFault(
        "last-value-stale",
        "update",
        "ends the rollout by bootstrapping from the last state left, not the one reached",
        _AFTER,
        (forms.bootstraps(forms.cut_off, lambda x: x.left),),
    ),
    TargetFault(
        "last-value-ignored",
        "update",
        "takes the end of the rollout for the end of an episode",
        _AFTER,
        (forms.bootstraps(forms.cut_off, lambda x: 0.0),),
    ),
    TargetFault(
        "bootstraps-from-same-state",
        "update",
        "bootstraps from the state that each step leaves, not the one that it reaches",
        "Step t's target uses the value of row t + 1.",
        (
            forms.bootstraps(forms.everywhere, lambda x: x.left),
            forms.bootstraps(lambda x: ~forms.last(x), lambda x: x.left),
        ),
    ),
    TargetFault(
        "next-value-not-advanced",
        "update",
        "bootstraps every step from the value that follows the rollout",
        "Move the next value back one row on each pass of the loop.",
        (forms.bootstraps(forms.everywhere, lambda x: x.following[-1]),),
    ),
    TargetFault(
        "no-bootstrap",
        "update",
        "never adds the value of the next state",
        "",
        (forms.bootstraps(forms.everywhere, lambda x: 0.0),),
    ),
    TargetFault(
        "truncation-as-termination",
        "truncation",
        "takes a time limit for a terminal state",
        _FINAL,
        (forms.reads(lambda x: {"terminated": x.terminated | x.truncated}),),
    ),
    TargetFault(
        "bootstraps-from-reset",
        "truncation",
        "bootstraps at a time limit from the first state of the next episode",
        _FINAL,
        (
            forms.bootstraps(forms.timed_out, lambda x: x.following),
            forms.bootstraps(forms.timed_out, forms.next_row_value),
            forms.at_time_limit_only(lambda x: x.following),
        ),
    ),
    TargetFault(
        "bootstraps-from-state-left",
        "truncation",
        "bootstraps at a time limit from the state that was left, not the one reached",
        _FINAL,
        (forms.bootstraps(forms.timed_out, lambda x: x.left),),
    ),
    TargetFault(
        "leaks-across-time-limit",
        "truncation",
        "carries the next episode back across a time limit",
        _FINAL,
        (
            forms.runs_on("truncated", lambda x: x.following),
            forms.runs_on("truncated", forms.next_row_value),
            forms.runs_on("truncated", lambda x: x.next_values),
            forms.runs_on("truncated", lambda x: 0.0),
            forms.at_time_limit_only(lambda x: forms.next_row(SUMS["v-trace"].compute(x))),
        ),
    ),
    TargetFault(
        "truncated-step-dropped",
        "truncation",
        "discards the step that meets a time limit, with its reward",
        _FINAL,
        (forms.drops(forms.timed_out), forms.drops(lambda x: x.truncated)),
    ),
    TargetFault(
        "terminated-ignored",
        "terminal",
        "runs on through a terminal state as if the episode had not ended",
        _MASK,
        (
            forms.runs_on("terminated", lambda x: x.next_values),
            forms.runs_on("terminated", lambda x: x.following),
        ),
    ),
    TargetFault(
        "bootstraps-past-terminal",
        "terminal",
        "bootstraps from a value where the episode has terminated",
        _MASK,
        (
            forms.only_cuts(forms.everywhere, "next_values"),
            forms.only_cuts(forms.everywhere, "following"),
        ),
    ),
    TargetFault(
        "leaks-across-episodes",
        "terminal",
        "carries the next episode back across a terminal state",
        _MASK,
        (forms.runs_on("terminated", lambda x: 0.0),),
    ),
    TargetFault(
        "last-flag-ignored",
        "terminal",
        "bootstraps after the rollout's last step even if that step terminates",
        _MASK,
        (forms.only_cuts(forms.last, "next_values"),),
    ),
    TargetFault(
        "time-limit-hides-terminal",
        "terminal",
        "bootstraps where a step both terminates and meets the time limit",
        "Gymnasium sets both flags then. Bootstrap only if truncated and not terminated.",
        (forms.only_cuts(lambda x: x.truncated, "next_values"),),
    ),
    TargetFault(
        "flags-off-by-one",
        "terminal",
        "ends episodes one step early or late",
        _TIMING,
        forms.off_by_one(-1) + forms.off_by_one(1),
    ),
    TargetFault(
        "flags-inverted",
        "terminal",
        "bootstraps only where an episode has ended",
        "Multiply by 1 − done, not by done.",
        (forms.reads(lambda x: {"terminated": ~x.terminated}),),
    ),
    TargetFault(
        "terminal-reward-dropped",
        "terminal",
        "loses the reward of the step that terminates",
        "Mask what follows the reward, not the reward.",
        (
            forms.reads(lambda x: {"rewards": x.rewards * ~x.terminated}),
            forms.drops(lambda x: x.terminated),
        ),
        may_be_meant=True,
    ),
    TargetFault(
        "gamma-ignored", "parameters", "ignores γ", "", (forms.reads(lambda x: {"gamma": 1.0}),)
    ),
    TargetFault(
        "lambda-ignored",
        "parameters",
        "ignores λ",
        "",
        (forms.reads(lambda x: {"lam": 1.0}), forms.reads(lambda x: {"lam": 0.0})),
        "lam",
    ),
    TargetFault(
        "gamma-lambda-swapped",
        "parameters",
        "uses λ as γ, and γ as λ",
        "",
        (forms.reads(lambda x: {"gamma": x.lam, "lam": x.gamma}),),
        "lam",
    ),
    TargetFault(
        "lambda-inverted",
        "parameters",
        "uses 1 − λ as λ",
        "λ weights the longer return, and 1 − λ the value.",
        (forms.reads(lambda x: {"lam": 1 - x.lam}),),
        "lam",
    ),
    TargetFault(
        "trace-undiscounted",
        "update",
        "decays its running sum by λ, not by γλ",
        "",
        (forms.reads(lambda x: {"lam": np.divide(x.lam, x.gamma)}),),
        "lam",
    ),
    TargetFault(
        "bootstrap-power",
        "update",
        "discounts the value that it bootstraps from by the wrong power of γ",
        "After k rewards the value is discounted by γᵏ, also where an episode leaves k below n.",
        (
            forms.reads(lambda x: {"next_values": x.next_values / x.gamma}),
            forms.reads(lambda x: {"next_values": x.next_values * x.gamma}),
            forms.tail_discounted(lambda x: 0),
            forms.tail_discounted(lambda x: 1),
            forms.tail_discounted(lambda x: x.n),
        ),
    ),
    TargetFault(
        "reward-discounted",
        "update",
        "discounts the first reward too",
        "The return is R + γ·G′, not γ·(R + G′).",
        (forms.reads(lambda x: {"rewards": x.gamma * x.rewards}),),
    ),
    TargetFault(
        "baseline-wrong",
        "update",
        "does not subtract V(S) in its TD errors",
        "δ = R + γ·V(S′) − V(S).",
        (
            forms.reads(lambda x: {"values": 0 * x.values}),
            forms.reads(lambda x: {"values": -x.values}),
        ),
    ),
    TargetFault(
        "n-off-by-one",
        "parameters",
        "sums one reward more or fewer than n",
        "",
        (forms.reads(lambda x: {"n": x.n + 1}), forms.reads(lambda x: {"n": max(x.n - 1, 1)})),
        "n",
    ),
    TargetFault(
        "n-ignored",
        "parameters",
        "ignores n",
        "",
        (forms.reads(lambda x: {"n": 1}), forms.reads(lambda x: {"n": len(x.rewards)})),
        "n",
    ),
    TargetFault(
        "return-forwards",
        "update",
        "adds up the steps before each one, not those after it",
        "Run the loop from the last step to the first.",
        (
            forms.forwards,
            lambda compute, x: compute(x._replace(rewards=x.rewards[::-1]))[::-1],
            forms.forwards_from_the_last_value,
        ),
        may_be_meant=True,
    ),
    TargetFault(
        "returns-reversed",
        "update",
        "returns its results last step first",
        "Reverse the list that the backward loop builds.",
        (lambda compute, x: compute(x)[::-1],),
        may_be_meant=True,
    ),
    TargetFault(
        "discounts-from-start",
        "update",
        "discounts each step's return from the start of the rollout",
        "The exponent counts from the step whose return it is.",
        (lambda compute, x: compute(x) * x.gamma ** np.arange(len(x.rewards))[:, None],),
        may_be_meant=True,
    ),
    TargetFault(
        "leaks-across-envs",
        "update",
        "carries one env's steps into another's",
        "Sum along the time axis before flattening.",
        (forms.as_one_env, forms.as_interleaved),
    ),
    TargetFault(
        "returns-from-normalised",
        "update",
        "adds V to the advantages after normalising them",
        "Form the returns first. Only the policy's copy of the advantages is normalised.",
        tuple(forms.normalised(s) for s in SCALINGS if s.centred and s.ddof is not None),
        "lam",
    ),
    TargetFault(
        "not-greedy-target",
        "update",
        "bootstraps from the mean or the worst of the next action values",
        "",
        (
            forms.bootstraps(forms.everywhere, lambda x: x.next_q.mean(axis=-1)),
            forms.bootstraps(forms.everywhere, lambda x: x.next_q.min(axis=-1)),
        ),
        "greedy",
    ),
    TargetFault(
        "max-over-batch",
        "update",
        "takes one maximum over the whole batch",
        "Take the maximum along the axis of actions.",
        (
            forms.bootstraps(forms.everywhere, lambda x: x.next_q.max(axis=(0, 2))),
            forms.bootstraps(forms.everywhere, lambda x: x.next_q.max()),
        ),
        "greedy",
    ),
    TargetFault(
        "not-double",
        "update",
        "chooses the next action and values it with the same network",
        "The online network chooses, and the target network values.",
        (
            forms.bootstraps(forms.everywhere, lambda x: x.next_q.max(axis=-1)),
            forms.bootstraps(forms.everywhere, lambda x: x.next_online_q.max(axis=-1)),
        ),
        "double",
    ),
    TargetFault(
        "networks-swapped",
        "update",
        "chooses the next action with the target network, and values it with the online one",
        "The online network chooses, and the target network values.",
        (forms.reads(forms.swapped_networks),),
        "double",
    ),
    TargetFault(
        "ratios-unclipped",
        "update",
        "does not clip its importance ratios",
        "",
        (
            forms.reads(lambda x: {"rho_max": np.inf, "c_max": np.inf}),
            forms.reads(lambda x: {"c_max": np.inf}),
            forms.reads(lambda x: {"rho_max": np.inf}),
        ),
        "ratios",
        may_be_meant=True,
    ),
    TargetFault(
        "clips-confused",
        "parameters",
        "clips ρ or c at the other's threshold",
        "",
        (
            forms.reads(lambda x: {"rho_max": x.c_max, "c_max": x.rho_max}),
            forms.reads(lambda x: {"c_max": x.rho_max}),
            forms.reads(lambda x: {"rho_max": x.c_max}),
        ),
        "rho_max",
    ),
    TargetFault(
        "ratios-inverted",
        "update",
        "divides the behaviour policy by the target policy",
        "ρ = π(A|S) / b(A|S).",
        (forms.reads(lambda x: {"ratios": 1 / x.ratios}),),
        "ratios",
    ),
    TargetFault(
        "ratios-ignored",
        "parameters",
        "ignores the importance ratios",
        "",
        (forms.reads(lambda x: {"ratios": 0 * x.ratios + 1}),),
        "ratios",
    ),
    TargetFault(
        "ratios-off-by-one",
        "update",
        "weights a step by its neighbour's importance ratio",
        "Retrace's trace into a step is that step's own ratio.",
        (
            forms.reads(lambda x: {"ratios": np.roll(x.ratios, 1, axis=0)}),
            forms.reads(lambda x: {"ratios": forms.next_row(x.ratios)}),
        ),
        "ratios",
        may_be_meant=True,
    ),
)
