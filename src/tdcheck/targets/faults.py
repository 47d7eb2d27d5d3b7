"""The known faults. Most compute the right thing for a rollout that they have misread."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tdcheck.targets.estimators import SCALINGS, Compute, Scaling, Terms
from tdcheck.targets.rollouts import Flags, Numbers

Form = Callable[[Compute, Terms], Numbers]


class TargetFault(NamedTuple):
    id: str
    check: str
    message: str
    help: str
    forms: tuple[Form, ...] = ()  # the ways in which it is written
    needs: str = ""  # an input of the sum, or a kind of bootstrap, without which it cannot be
    may_be_meant: bool = False  # a caller could be written to suit it


def _reads(change: Callable[[Terms], dict[str, Any]]) -> Form:
    return lambda compute, x: compute(x._replace(**change(x)))


def _last(x: Terms) -> Flags:
    last = np.zeros_like(x.terminated)
    last[-1] = True
    return last


def _timed_out(x: Terms) -> Flags:
    return x.truncated & ~x.terminated


def _cut_off(x: Terms) -> Flags:
    return _last(x) & ~x.terminated & ~x.truncated


def _bootstraps(where: Callable[[Terms], Any], value: Callable[[Terms], Any]) -> Form:
    return _reads(lambda x: {"next_values": np.where(where(x), value(x), x.next_values)})


def _runs_on(flag: str, value: Callable[[Terms], Any]) -> Form:
    """Goes on through the steps that have this flag, bootstrapping there from `value`."""

    def change(x: Terms) -> dict[str, Any]:
        flagged = getattr(x, flag)
        return {flag: flagged & False, "next_values": np.where(flagged, value(x), x.next_values)}

    return _reads(change)


def _only_cuts(where: Callable[[Terms], Any], field: str) -> Form:
    """Takes these terminal states for time limits."""

    def change(x: Terms) -> dict[str, Any]:
        mistaken = x.terminated & where(x)
        return {
            "terminated": x.terminated & ~mistaken,
            "truncated": x.truncated | mistaken,
            "next_values": np.where(mistaken, getattr(x, field), x.next_values),
        }

    return _reads(change)


def _shifted(by: int, keeps_last: bool, field: str) -> Form:
    def moved(flags: Flags) -> Flags:
        result = np.roll(flags, by, axis=0)
        result[0 if by > 0 else -1] = False
        result[-1] = flags[-1] if keeps_last else result[-1]
        return result

    return _reads(
        lambda x: {
            "terminated": moved(x.terminated),
            "truncated": moved(x.truncated),
            "next_values": getattr(x, field),
        }
    )


def _off_by_one(by: int) -> tuple[Form, ...]:
    fields = "next_values", "following"
    return tuple(_shifted(by, keeps, field) for keeps in (False, True) for field in fields)


def _rearranged(x: Terms, arrange: Callable[[Any], Any]) -> Terms:
    return Terms._make(arrange(field) if isinstance(field, np.ndarray) else field for field in x)


def _forwards(compute: Compute, x: Terms) -> Numbers:
    return compute(_rearranged(x, np.flipud))[::-1]


def _forwards_from_the_last_value(compute: Compute, x: Terms) -> Numbers:
    flipped = _rearranged(x, np.flipud)
    start = np.where(x.terminated[-1], 0.0, x.next_values[-1])
    return compute(flipped._replace(next_values=0 * x.next_values + start))[::-1]


def _as_one_env(compute: Compute, x: Terms) -> Numbers:
    joined = _rearranged(x, lambda a: a.swapaxes(0, 1).reshape(-1, 1, *a.shape[2:]))
    return compute(joined).reshape(x.rewards.shape[::-1]).T


def _as_interleaved(compute: Compute, x: Terms) -> Numbers:
    return compute(_rearranged(x, lambda a: a.reshape(-1, 1, *a.shape[2:]))).reshape(
        x.rewards.shape
    )


def _tail_discounted(power: Callable[[Terms], int]) -> Form:
    def form(compute: Compute, x: Terms) -> Numbers:
        nothing = 0 * x.rewards
        tail = compute(x._replace(rewards=nothing, gamma=1.0))
        return compute(x._replace(next_values=nothing)) + x.gamma ** power(x) * tail

    return form


def _normalised(scaling: Scaling) -> Form:
    return lambda compute, x: scaling.applied(compute(x), np.ones_like(x.terminated))


def _dropped(x: Terms) -> dict[str, Any]:
    without_error = x.values - x.gamma * x.next_values
    return {"rewards": np.where(_timed_out(x), without_error, x.rewards)}


def _next_row(rows: Numbers) -> Numbers:
    return np.concatenate([rows[1:], rows[-1:]])


def _swapped_networks(x: Terms) -> dict[str, Any]:
    best = x.next_q.argmax(axis=-1, keepdims=True)
    return {"next_values": np.take_along_axis(x.next_online_q, best, axis=-1)[..., 0]}


def _everywhere(x: Terms) -> bool:
    return True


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
        (_bootstraps(_cut_off, lambda x: x.left),),
    ),
    TargetFault(
        "last-value-ignored",
        "update",
        "takes the end of the rollout for the end of an episode",
        _AFTER,
        (_bootstraps(_cut_off, lambda x: 0.0),),
    ),
    TargetFault(
        "bootstraps-from-same-state",
        "update",
        "bootstraps from the state that each step leaves, not the one that it reaches",
        "Step t's target uses the value of row t + 1.",
        (
            _bootstraps(_everywhere, lambda x: x.left),
            _bootstraps(lambda x: ~_last(x), lambda x: x.left),
        ),
    ),
    TargetFault(
        "next-value-not-advanced",
        "update",
        "bootstraps every step from the value that follows the rollout",
        "Move the next value back one row on each pass of the loop.",
        (_bootstraps(_everywhere, lambda x: x.following[-1]),),
    ),
    TargetFault(
        "no-bootstrap",
        "update",
        "never adds the value of the next state",
        "",
        (_bootstraps(_everywhere, lambda x: 0.0),),
    ),
    TargetFault(
        "truncation-as-termination",
        "truncation",
        "takes a time limit for a terminal state",
        _FINAL,
        (_reads(lambda x: {"terminated": x.terminated | x.truncated}),),
    ),
    TargetFault(
        "bootstraps-from-reset",
        "truncation",
        "bootstraps at a time limit from the first state of the next episode",
        _FINAL,
        (
            _bootstraps(_timed_out, lambda x: x.following),
            _bootstraps(lambda x: _timed_out(x) & ~_last(x), lambda x: x.following),
        ),
    ),
    TargetFault(
        "bootstraps-from-state-left",
        "truncation",
        "bootstraps at a time limit from the state that was left, not the one reached",
        _FINAL,
        (_bootstraps(_timed_out, lambda x: x.left),),
    ),
    TargetFault(
        "leaks-across-time-limit",
        "truncation",
        "carries the next episode back across a time limit",
        _FINAL,
        (
            _runs_on("truncated", lambda x: x.following),
            _runs_on("truncated", lambda x: x.next_values),
            _runs_on("truncated", lambda x: 0.0),
        ),
    ),
    TargetFault(
        "truncated-step-dropped",
        "truncation",
        "discards the step that meets a time limit, with its reward",
        _FINAL,
        (_reads(_dropped),),
    ),
    TargetFault(
        "terminated-ignored",
        "terminal",
        "runs on through a terminal state as if the episode had not ended",
        _MASK,
        (
            _runs_on("terminated", lambda x: x.next_values),
            _runs_on("terminated", lambda x: x.following),
        ),
    ),
    TargetFault(
        "bootstraps-past-terminal",
        "terminal",
        "bootstraps from a value where the episode has terminated",
        _MASK,
        (_only_cuts(_everywhere, "next_values"), _only_cuts(_everywhere, "following")),
    ),
    TargetFault(
        "leaks-across-episodes",
        "terminal",
        "carries the next episode back across a terminal state",
        _MASK,
        (_runs_on("terminated", lambda x: 0.0),),
    ),
    TargetFault(
        "last-flag-ignored",
        "terminal",
        "bootstraps after the rollout's last step even if that step terminates",
        _MASK,
        (_only_cuts(_last, "next_values"),),
    ),
    TargetFault(
        "time-limit-hides-terminal",
        "terminal",
        "bootstraps where a step both terminates and meets the time limit",
        "Gymnasium sets both flags then. Bootstrap only if truncated and not terminated.",
        (_only_cuts(lambda x: x.truncated, "next_values"),),
    ),
    TargetFault(
        "flags-off-by-one",
        "terminal",
        "ends episodes one step early or late",
        _TIMING,
        _off_by_one(-1) + _off_by_one(1),
    ),
    TargetFault(
        "flags-inverted",
        "terminal",
        "bootstraps only where an episode has ended",
        "Multiply by 1 − done, not by done.",
        (_reads(lambda x: {"terminated": ~x.terminated}),),
    ),
    TargetFault(
        "terminal-reward-dropped",
        "terminal",
        "loses the reward of the step that terminates",
        "Mask what follows the reward, not the reward.",
        (
            _reads(lambda x: {"rewards": x.rewards * ~x.terminated}),
            _reads(lambda x: {"rewards": np.where(x.terminated, x.values, x.rewards)}),
        ),
        may_be_meant=True,
    ),
    TargetFault(
        "gamma-ignored", "parameters", "ignores γ", "", (_reads(lambda x: {"gamma": 1.0}),)
    ),
    TargetFault(
        "lambda-ignored",
        "parameters",
        "ignores λ",
        "",
        (_reads(lambda x: {"lam": 1.0}), _reads(lambda x: {"lam": 0.0})),
        "lam",
    ),
    TargetFault(
        "gamma-lambda-swapped",
        "parameters",
        "uses λ as γ, and γ as λ",
        "",
        (_reads(lambda x: {"gamma": x.lam, "lam": x.gamma}),),
        "lam",
    ),
    TargetFault(
        "lambda-inverted",
        "parameters",
        "uses 1 − λ as λ",
        "λ weights the longer return, and 1 − λ the value.",
        (_reads(lambda x: {"lam": 1 - x.lam}),),
        "lam",
    ),
    TargetFault(
        "trace-undiscounted",
        "update",
        "decays its running sum by λ, not by γλ",
        "",
        (_reads(lambda x: {"lam": x.lam / x.gamma}),),
        "lam",
    ),
    TargetFault(
        "bootstrap-power",
        "update",
        "discounts the value that it bootstraps from by the wrong power of γ",
        "After k rewards the value is discounted by γᵏ, also where an episode leaves k below n.",
        (
            _reads(lambda x: {"next_values": x.next_values / x.gamma}),
            _reads(lambda x: {"next_values": x.next_values * x.gamma}),
            _tail_discounted(lambda x: 0),
            _tail_discounted(lambda x: 1),
            _tail_discounted(lambda x: x.n),
        ),
    ),
    TargetFault(
        "reward-discounted",
        "update",
        "discounts the first reward too",
        "The return is R + γ·G′, not γ·(R + G′).",
        (_reads(lambda x: {"rewards": x.gamma * x.rewards}),),
    ),
    TargetFault(
        "baseline-wrong",
        "update",
        "does not subtract V(S) in its TD errors",
        "δ = R + γ·V(S′) − V(S).",
        (_reads(lambda x: {"values": 0 * x.values}), _reads(lambda x: {"values": -x.values})),
    ),
    TargetFault(
        "n-off-by-one",
        "parameters",
        "sums one reward more or fewer than n",
        "",
        (_reads(lambda x: {"n": x.n + 1}), _reads(lambda x: {"n": max(x.n - 1, 1)})),
        "n",
    ),
    TargetFault(
        "n-ignored",
        "parameters",
        "ignores n",
        "",
        (_reads(lambda x: {"n": 1}), _reads(lambda x: {"n": len(x.rewards)})),
        "n",
    ),
    TargetFault(
        "return-forwards",
        "update",
        "adds up the steps before each one, not those after it",
        "Run the loop from the last step to the first.",
        (
            _forwards,
            lambda compute, x: compute(x._replace(rewards=x.rewards[::-1]))[::-1],
            _forwards_from_the_last_value,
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
        (_as_one_env, _as_interleaved),
    ),
    TargetFault(
        "returns-from-normalised",
        "update",
        "adds V to the advantages after normalising them",
        "Form the returns first. Only the policy's copy of the advantages is normalised.",
        tuple(_normalised(s) for s in SCALINGS if s.centred and s.ddof is not None),
        "lam",
    ),
    TargetFault(
        "not-greedy-target",
        "update",
        "bootstraps from the mean or the worst of the next action values",
        "",
        (
            _bootstraps(_everywhere, lambda x: x.next_q.mean(axis=-1)),
            _bootstraps(_everywhere, lambda x: x.next_q.min(axis=-1)),
        ),
        "greedy",
    ),
    TargetFault(
        "max-over-batch",
        "update",
        "takes one maximum over the whole batch",
        "Take the maximum along the axis of actions.",
        (
            _bootstraps(_everywhere, lambda x: x.next_q.max(axis=(0, 2))),
            _bootstraps(_everywhere, lambda x: x.next_q.max()),
        ),
        "greedy",
    ),
    TargetFault(
        "not-double",
        "update",
        "chooses the next action and values it with the same network",
        "The online network chooses, and the target network values.",
        (
            _bootstraps(_everywhere, lambda x: x.next_q.max(axis=-1)),
            _bootstraps(_everywhere, lambda x: x.next_online_q.max(axis=-1)),
        ),
        "double",
    ),
    TargetFault(
        "networks-swapped",
        "update",
        "chooses the next action with the target network, and values it with the online one",
        "The online network chooses, and the target network values.",
        (_reads(_swapped_networks),),
        "double",
    ),
    TargetFault(
        "ratios-unclipped",
        "update",
        "does not clip its importance ratios",
        "",
        (
            _reads(lambda x: {"rho_max": np.inf, "c_max": np.inf}),
            _reads(lambda x: {"c_max": np.inf}),
            _reads(lambda x: {"rho_max": np.inf}),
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
            _reads(lambda x: {"rho_max": x.c_max, "c_max": x.rho_max}),
            _reads(lambda x: {"c_max": x.rho_max}),
            _reads(lambda x: {"rho_max": x.c_max}),
        ),
        "rho_max",
    ),
    TargetFault(
        "ratios-inverted",
        "update",
        "divides the behaviour policy by the target policy",
        "ρ = π(A|S) / b(A|S).",
        (_reads(lambda x: {"ratios": 1 / x.ratios}),),
        "ratios",
    ),
    TargetFault(
        "ratios-ignored",
        "parameters",
        "ignores the importance ratios",
        "",
        (_reads(lambda x: {"ratios": 0 * x.ratios + 1}),),
        "ratios",
    ),
    TargetFault(
        "ratios-off-by-one",
        "update",
        "weights a step by its neighbour's importance ratio",
        "Retrace's trace into a step is that step's own ratio.",
        (
            _reads(lambda x: {"ratios": np.roll(x.ratios, 1, axis=0)}),
            _reads(lambda x: {"ratios": _next_row(x.ratios)}),
        ),
        "ratios",
        may_be_meant=True,
    ),
)
