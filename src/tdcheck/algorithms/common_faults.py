"""Faults that several algorithms can have."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from tdcheck.algorithms.bootstrapping import Bootstrap, target
from tdcheck.checks.catalogue import FAULTS, Fault
from tdcheck.reference.rules import move_toward, n_step_return
from tdcheck.replay.rule import Update
from tdcheck.replay.trace import Trace


def with_target(*targets: Callable[[Bootstrap, float], float]) -> tuple[dict[str, object], ...]:
    return tuple({"target": wrong} for wrong in targets)


def with_next(*values: Callable[[Bootstrap], list[float]]) -> tuple[dict[str, object], ...]:
    return tuple({"next_values": wrong} for wrong in values)


def at_terminal(wrong: Callable[[Bootstrap, float], float]) -> Callable[[Bootstrap, float], float]:
    return lambda b, tail: (wrong if b.update.situation == "terminal" else target)(b, tail)


def _outright(backup: Bootstrap, value: float) -> float:
    """The target that would take the entry to this value in one update."""
    return backup.old + (value - backup.old) / backup.alpha


def _reward_at_first(backup: Bootstrap, tail: float) -> float:
    return target(backup, tail) if backup.old else _outright(backup, backup.rewards[0])


def _start_of_next_episode(backup: Bootstrap, tail: float) -> float:
    steps, following = backup.trace.steps, backup.update.last + 1
    if following == len(steps):
        return math.nan
    return target(backup, max(backup.table[backup.layer][steps[following].state]))


def _first_action_of_next_episode(backup: Bootstrap, tail: float) -> float:
    following = backup.update.last + 1
    if following == len(backup.trace.steps):
        return math.nan
    state, column = backup.trace.cell(following)
    return target(backup, backup.table[backup.layer][state][column])


def _credit_first_state(update: Update, trace: Trace, n: int) -> Update:
    return update._replace(state=trace.steps[update.episode.start].state)


def _credit_next_action(update: Update, trace: Trace, n: int) -> Update:
    following = min(update.step + 1, update.episode[-1])
    return update._replace(column=trace.cell(following)[1])


ZERO_SKIPPED = Fault(
    "zero-reward-skipped",
    "learns nothing from a reward of 0",
    help="A step that pays 0 still passes value back from the next state. Drop the test.",
)


def _clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


def _clipped_errors(limit: float) -> tuple[dict[str, object], ...]:
    moves: list[Callable[[float, float, float], float]] = [
        lambda old, target, alpha: old + alpha * _clip(target - old, limit),
        lambda old, target, alpha: old + _clip(alpha * (target - old), limit),
    ]
    return tuple({"move": move} for move in moves if limit)


def _clipped_values(limit: float) -> tuple[dict[str, object], ...]:
    bounds: list[Callable[[float], float]] = [lambda value: max(value, -limit)]
    if limit:
        bounds += [partial(_clip, limit=limit), lambda value: min(max(value, 0), limit)]
    return tuple({"move": move} for bound in bounds for move in _bounded_moves(bound))


def _bounded_moves(bound: Callable[[float], float]) -> list[Callable[[float, float, float], float]]:
    return [
        lambda old, target, alpha: bound(move_toward(old, target, alpha)),
        lambda old, target, alpha: move_toward(old, bound(target), alpha),
    ]


def _clipped_rewards(limit: float) -> tuple[dict[str, object], ...]:
    def paying(paid: Callable[[float], float]) -> Callable[[Bootstrap, float], float]:
        return lambda b, tail: n_step_return([*map(paid, b.rewards)], b.gamma, tail)

    if not limit:
        return with_target(paying(np.sign), paying(lambda reward: max(reward, 0)))
    return with_target(paying(partial(_clip, limit=limit)))


MOVE_FAULTS = (
    Fault(
        "error-clipped",
        "clips its error, so its values do not tend to the expected return",
        forms_of_size=_clipped_errors,
        may_be_meant=True,
    ),
    Fault(
        "values-clipped",
        "clips its values or its targets, so they cannot reach the expected return",
        forms_of_size=_clipped_values,
        may_be_meant=True,
    ),
    Fault("alpha-gamma-swapped", "uses α as γ and γ as α", ({"swapped": True},), "parameters"),
    Fault(
        "old-value-not-subtracted",
        "adds α·target without subtracting the old value",
        ({"move": lambda old, target, alpha: old + alpha * target},),
    ),
    Fault(
        "old-value-subtracted-twice",
        "weights the old value by 1 − α, and subtracts it in the error too",
        ({"move": lambda old, target, alpha: (1 - alpha) * old + alpha * (target - old)},),
        help="Write either old + α·(target − old), or (1 − α)·old + α·target.",
    ),
    Fault(
        "parentheses-misplaced",
        "leaves part of its error outside the product with α",
        ({"move": lambda old, target, alpha: (1 - alpha) * old + target},),
        help="α multiplies the whole error: old + α·(R + γ·next − old).",
    ),
    Fault(
        "old-value-dropped",
        "replaces the old value by α·error, where it should add that to it",
        (
            {"move": lambda old, target, alpha: alpha * (target - old)},
            {"move": lambda old, target, alpha: alpha * target},
        ),
    ),
    Fault(
        "old-value-added-twice",
        "adds the old value twice, as `Q += Q + α·error` does",
        ({"move": lambda old, target, alpha: 2 * old + alpha * (target - old)},),
    ),
    Fault(
        "error-sign",
        "has a wrong sign in its error, target − old value",
        (
            {"move": lambda old, target, alpha: old - alpha * (target - old)},
            {"move": lambda old, target, alpha: old + alpha * (target + old)},
            {"move": lambda old, target, alpha: old + alpha * abs(target - old)},
        ),
    ),
    FAULTS["integer-table"].written(
        {"move": lambda old, target, alpha: np.trunc(old + alpha * (target - old))},
        {"move": lambda old, target, alpha: np.rint(old + alpha * (target - old))},
    ),
    Fault(
        "alpha-misplaced",
        "weights the old value by α and the target by 1 − α",
        ({"move": lambda old, target, alpha: alpha * old + (1 - alpha) * target},),
    ),
)

GAMMA_MISSING = Fault(
    "gamma-missing", "never discounts: γ is missing from its target", ({"gamma": 1.0},)
)

TARGET_FAULTS = (
    GAMMA_MISSING,
    Fault(
        "gamma-misplaced",
        "applies γ to the wrong terms",
        with_target(
            lambda b, tail: b.gamma * (sum(b.rewards) + tail),
            lambda b, tail: b.gamma * sum(b.rewards) + tail,
            lambda b, tail: target(b, tail - b.old) + b.old,
            lambda b, tail: (
                target(b, tail - b.old * (b.update.situation != "terminal"))
                + b.old * (b.update.situation != "terminal")
            ),
            lambda b, tail: b.gamma * (target(b.but(gamma=1.0), tail) - b.old) + b.old,
        ),
        help="Only the next value is discounted: R + γ·next − old.",
    ),
    Fault(
        "gamma-not-multiplied",
        "adds or subtracts γ where it should multiply by it",
        with_target(
            *(
                lambda b, tail, sign=sign, masked=masked: (
                    target(b, 0.0)
                    + (b.gamma + sign * tail) * (not masked or b.update.situation != "terminal")
                )
                for sign in (-1, 1)
                for masked in (True, False)
            )
        ),
    ),
    Fault(
        "parentheses-misplaced",
        "leaves part of its error outside the product with α",
        with_target(
            lambda b, tail: target(b, 0.0) + (target(b, tail) - target(b, 0.0)) / b.alpha,
            lambda b, tail: _outright(b, b.alpha * target(b, 0.0) + b.gamma * tail),
        ),
        help="α multiplies the whole error: old + α·(R + γ·next − old).",
    ),
    Fault(
        "first-update-reward-only",
        "stores the bare reward the first time that it updates an entry",
        with_target(_reward_at_first),
        help="An entry that is new is worth its initial value, and is updated like any other.",
    ),
    Fault(
        "rewards-clipped",
        "clips its rewards, so it learns the values of another task",
        forms_of_size=_clipped_rewards,
        may_be_meant=True,
    ),
    Fault("no-bootstrap", "leaves the next value out", with_target(lambda b, _: target(b, 0.0))),
    Fault(
        "bootstrap-subtracted",
        "subtracts the next value",
        with_target(lambda b, tail: target(b, -tail)),
        suits_games=True,
    ),
    Fault(
        "reward-missing",
        "leaves the reward out",
        with_target(lambda b, tail: target(b, tail) - target(b, 0.0)),
    ),
    Fault(
        "state-not-advanced",
        "keeps updating the episode's first state",
        ({"rewrite": _credit_first_state},),
        help="Set state = next_state at the end of each step.",
    ),
    Fault(
        "wrong-entry",
        "updates the entry of the next state or action",
        (
            {"rewrite": lambda u, trace, n: u._replace(state=trace.steps[u.step].next_state)},
            {"rewrite": _credit_next_action},
        ),
    ),
    ZERO_SKIPPED.written(
        {"rewrite": lambda u, trace, n: u if trace.rewards[u.step] else None},
        {"rewrite": lambda u, trace, n: u if trace.rewards[u.last] else None},
        {
            "rewrite": lambda u, trace, n: (
                u if trace.rewards[u.last] or u.situation != "terminal" else None
            )
        },
        {
            "rewrite": lambda u, trace, n: (
                u if trace.rewards[u.last] or u.situation == "terminal" else None
            )
        },
    ),
    Fault(
        "throwaway-step",
        "takes a step after each reset that it never learns from",
        ({"rewrite": lambda u, trace, n: None if u.step == u.episode.start else u},),
        "protocol",
    ),
)

TRUNCATION_AS_TERMINATION = Fault(
    "truncation-as-termination",
    "treats a time limit as a terminal state",
    ({"ends": frozenset({"terminal", "truncation"})},),
    "truncation",
    "End the episode on `terminated or truncated`, but drop the next value on `terminated` only.",
)

ENDING_FAULTS = (
    Fault(
        "terminal-error-incomplete",
        "leaves out “− old value” in an episode's last update",
        with_target(at_terminal(lambda b, tail: target(b, 0.0) + b.old)),
        "terminal",
    ),
    Fault(
        "terminal-step-size-missing",
        "sets the value to the last reward outright, without the step size",
        with_target(at_terminal(lambda b, tail: _outright(b, target(b, 0.0)))),
        "terminal",
    ),
    Fault(
        "terminal-reward-twice",
        "counts the last reward again, as the terminal state's value",
        with_target(
            at_terminal(lambda b, tail: target(b, b.rewards[-1])),
            at_terminal(lambda b, tail: target(b, 0.0) + b.rewards[-1]),
        ),
        "terminal",
    ),
    Fault(
        "terminal-update-skipped",
        "never makes the updates that are due when an episode ends",
        ({"rewrite": lambda u, trace, n: None if u.situation == "terminal" else u},),
        "terminal",
        "Update first, then leave the loop.",
    ),
    Fault(
        "terminal-reward-dropped",
        "drops the last reward along with the next value",
        with_target(at_terminal(lambda b, tail: 0.0)),
        "terminal",
    ),
    Fault(
        "bootstraps-across-reset",
        "bootstraps from the next episode's first state",
        with_target(
            at_terminal(_start_of_next_episode), at_terminal(_first_action_of_next_episode)
        ),
        "terminal",
    ),
    Fault(
        "terminal-value-not-zero",
        "bootstraps from a terminal state whose value is not 0",
        ({"unmasked": True},),
        "terminal",
        "Use 0 when `terminated`, or start the rows of terminal states at 0.",
    ),
    TRUNCATION_AS_TERMINATION,
)
