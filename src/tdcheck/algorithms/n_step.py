"""n-step TD, n-step SARSA, and n-step Q-learning without off-policy correction."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from tdcheck.algorithms.bootstrapping import Bootstrap, Bootstrapping, target
from tdcheck.algorithms.common_faults import TRUNCATION_AS_TERMINATION, with_next, with_target
from tdcheck.algorithms.expectations import NextValues
from tdcheck.algorithms.one_step import (
    ARGMAX_FOR_MAX,
    CHECKS,
    MIN_FOR_MAX,
    NEXT_ACTION_REDRAWN,
    SHARED_FAULTS,
    best_value,
    played_value,
    state_value,
    timings,
)
from tdcheck.checks import following
from tdcheck.checks.catalogue import Fault
from tdcheck.checks.lab import Lab
from tdcheck.checks.learner import LearningAlgorithm
from tdcheck.reference.rules import n_step_return
from tdcheck.replay.rule import Rule, Update
from tdcheck.replay.trace import Trace

Target = Callable[[Bootstrap, float], float]


def _rules(next_values: NextValues) -> Callable[[Lab], list[Rule]]:
    rule = Bootstrapping(next_values=next_values, uses=("alpha", "gamma", "n"))
    return lambda lab: timings(lab, rule, replace(rule, tail_first=True))


def _discounted_tail(backup: Bootstrap, tail: float) -> float:
    return target(backup, tail) - target(backup, 0.0)


def _window(start: int, stop: int) -> Target:
    """The rewards' window with its two ends moved."""

    def wrong(backup: Bootstrap, tail: float) -> float:
        update, episode = backup.update, backup.update.episode
        steps = range(update.step + start, update.last + 1 + stop)
        if update.situation != "update" and start <= 0 > stop:
            steps = range(steps.start, update.step + backup.n + stop)
        rewards = [backup.trace.rewards[step] if step in episode else 0.0 for step in steps]
        return n_step_return(rewards, backup.gamma, 0.0) + _discounted_tail(backup, tail)

    return wrong


def _rewards_as(total: Callable[[list[float], float], float]) -> Target:
    return lambda b, tail: total(b.rewards, b.gamma) + _discounted_tail(b, tail)


def _tail_times(factor: Callable[[float, int], float]) -> Target:
    return lambda b, tail: target(b, 0.0) + factor(b.gamma, len(b.rewards)) * tail


def _ring_of_n(update: Update, trace: Trace, n: int) -> Update:
    """The newest state has overwritten the oldest, which is the one to update."""
    newest = update.step + n
    if newest not in update.episode:
        return update
    state, column = trace.cell(newest)
    return update._replace(state=state, column=column)


def _ring_of_n_states(update: Update, trace: Trace, n: int) -> Update:
    return _ring_of_n(update, trace, n)._replace(column=update.column)


def _faults(next_values: NextValues) -> tuple[Fault, ...]:
    def earlier(last: Callable[[Update], int]) -> NextValues:
        def wrong(backup: Bootstrap) -> list[float]:
            step = last(backup.update)
            if step in backup.update.episode:
                return next_values(backup.at(last=step))
            rows = backup.table[0] | {backup.trace.steps[backup.update.step].next_state: backup.row}
            here = backup.at(last=backup.update.step).but(table=[rows])
            return [backup.old, *next_values(here)]

        return wrong

    return (
        Fault(
            "window-shifted",
            "sums the rewards of a window that is one step early or late",
            with_target(_window(-1, -1), _window(1, 0), _window(1, 1)),
        ),
        Fault(
            "n-off-by-one",
            "looks one step further ahead than n, or one step less",
            ({"extra_steps": 1}, {"extra_steps": 1, "lag": 0}, {"extra_steps": -1}),
        ),
        Fault("window-short", "sums one reward too few", with_target(_window(0, -1))),
        Fault(
            "exponents-off-by-one",
            "discounts each reward once too often or once too seldom",
            with_target(
                _rewards_as(lambda rewards, gamma: n_step_return(rewards, gamma, 0.0) * gamma),
                _rewards_as(lambda rewards, gamma: n_step_return(rewards, gamma, 0.0) / gamma),
            ),
        ),
        Fault(
            "exponents-reversed",
            "discounts the first reward most and the last one least",
            with_target(_rewards_as(lambda rewards, gamma: n_step_return(rewards[::-1], gamma, 0))),
        ),
        Fault(
            "rewards-undiscounted",
            "sums the window's rewards without discounting them",
            with_target(_rewards_as(lambda rewards, gamma: sum(rewards))),
        ),
        Fault(
            "bootstrap-power",
            "discounts the next value by another power of γ than γⁿ",
            with_target(
                _tail_times(lambda gamma, n: gamma ** (n - 1)),
                _tail_times(lambda gamma, n: gamma ** (n + 1)),
                _tail_times(lambda gamma, n: gamma),
                _tail_times(lambda gamma, n: 1.0),
            ),
        ),
        Fault(
            "bootstrap-repeated",
            "adds the next value once for every reward",
            with_target(
                _tail_times(lambda gamma, n: n * gamma**n),
                _tail_times(lambda gamma, n: sum(gamma**k for k in range(1, n + 1))),
            ),
        ),
        Fault(
            "bootstrap-step",
            "bootstraps from another step than the one after the window",
            with_next(
                earlier(lambda u: u.last - 1),
                earlier(lambda u: u.step),
                earlier(lambda u: u.step - 1),
            ),
        ),
        Fault(
            "ring-buffer-short",
            "overwrites the state to be updated: its ring buffer holds n entries, not n + 1",
            ({"rewrite": _ring_of_n}, {"rewrite": _ring_of_n_states}),
        ),
        Fault(
            "tail-not-flushed",
            "never updates the last states of an episode",
            (
                {"rewrite": lambda u, trace, n: u if u.last - u.step + 1 == n else None},
                {"rewrite": lambda u, trace, n: None if u.situation == "terminal" else u},
                {"rewrite": lambda u, trace, n: None if u.step == u.episode[-1] else u},
            ),
            "terminal",
            "After the last step, up to n − 1 states still await their update.",
        ),
        Fault(
            "short-episodes-skipped",
            "learns nothing from episodes of fewer than n steps",
            (
                {"rewrite": lambda u, trace, n: u if len(u.episode) >= n else None},
                {"rewrite": lambda u, trace, n: u if len(u.episode) > n else None},
                {"rewrite": lambda u, trace, n: u if len(u.episode) >= n - 1 else None},
            ),
            "terminal",
        ),
        *SHARED_FAULTS,
        # It may bootstrap at the limit itself, but not when it flushes what is pending.
        TRUNCATION_AS_TERMINATION.written(
            *with_target(lambda b, tail: target(b, tail * (len(b.rewards) == b.n)))
        ),
    )


N_STEP_TD = LearningAlgorithm(
    name="n-step-td",
    title="n-step TD",
    section="7.1",
    trait="bootstraps from a state's value after n steps",
    hint=r"(n|multi)steps?(td|pred|temporal)|^ntd|tdnstep|^tdn$",
    roles=frozenset({"n"}),
    checks=CHECKS,
    per_action=False,
    rules=_rules(state_value),
    faults=_faults(state_value),
    behaviour=following.follows_policy,
    limit="policy",
)

N_STEP_SARSA = LearningAlgorithm(
    name="n-step-sarsa",
    title="n-step SARSA",
    section="7.2",
    trait="bootstraps from the action taken after n steps",
    hint=r"(n|multi)steps?sarsa|sarsanstep|^nsarsa|^sarsan$",
    roles=frozenset({"n"}),
    checks=(*CHECKS, "on-policy"),
    rules=_rules(played_value),
    faults=(*_faults(played_value), NEXT_ACTION_REDRAWN),
    limit="soft",
)

N_STEP_Q = LearningAlgorithm(
    name="n-step-q",
    title="n-step Q-learning",
    section="7.2",
    trait="bootstraps from the best action after n steps",
    hint=r"(n|multi)steps?q(learn)?|qlearn\w*nstep",
    roles=frozenset({"n"}),
    checks=CHECKS,
    rules=_rules(best_value),
    faults=(*_faults(best_value), ARGMAX_FOR_MAX, MIN_FOR_MAX),
    limit="soft",
)
