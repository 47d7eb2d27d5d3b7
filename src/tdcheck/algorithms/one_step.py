"""TD(0), SARSA, Expected SARSA, Q-learning and Double Q-learning."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tdcheck.algorithms.bootstrapping import Bootstrap, Bootstrapping, target
from tdcheck.algorithms.common_faults import (
    ENDING_FAULTS,
    GAMMA_MISSING,
    MOVE_FAULTS,
    TARGET_FAULTS,
    TRUNCATION_AS_TERMINATION,
    with_next,
    with_target,
)
from tdcheck.algorithms.expectations import (
    NextValues,
    best_actions,
    every_tie_greedy,
    expected_apart_from_best,
    expected_apart_from_ties,
    expected_under_policy,
    expected_under_softmax,
    expected_value,
    weighted,
    weights_from_same_state,
)
from tdcheck.checks import acting, following
from tdcheck.checks.catalogue import Fault
from tdcheck.checks.lab import Lab
from tdcheck.checks.learner import LearningAlgorithm
from tdcheck.reference.rules import greedy_value
from tdcheck.replay.rule import Rule
from tdcheck.replay.trace import Trace

CHECKS = ("update", "terminal", "truncation", "exploration", "parameters", "protocol")
SHARED_FAULTS = TARGET_FAULTS + MOVE_FAULTS + ENDING_FAULTS


def state_value(backup: Bootstrap) -> list[float]:
    return backup.next_row


def played_value(backup: Bootstrap) -> list[float]:
    return [backup.next_row[action] for action in backup.next_actions]


def best_value(backup: Bootstrap) -> list[float]:
    return [greedy_value(backup.next_row)]


def _best_nonzero(backup: Bootstrap) -> list[float]:
    return [max((value for value in backup.next_row if value), default=0.0)]


def _best_held(backup: Bootstrap) -> list[float]:
    """Of the entries that a dict holds. It may hold a 0, or lack that entry."""
    return [*best_value(backup), *_best_nonzero(backup)]


def double_value(backup: Bootstrap) -> list[float]:
    return [_other_row(backup)[action] for action in best_actions(backup.next_row)]


def _other_row(backup: Bootstrap) -> list[float]:
    return backup.table[1 - backup.layer][backup.next_state]


@dataclass(frozen=True, kw_only=True)
class Expectation(Bootstrapping):
    def credible(self, trace: Trace, alphas: Sequence[float], epsilons: Sequence[float]) -> bool:
        """At ε = 0 this is Q-learning, and at ε = 1 a plain mean, unless it also acts at random."""
        if self.exploration == "constant" or (self.step_size != "constant" and not epsilons):
            return True
        return len(epsilons) >= 3 and (min(epsilons) < 0.9999 or acting.greedy_share(trace) < 0.45)


def timings(lab: Lab, *rules: Bootstrapping) -> list[Rule]:
    """Code that is never told of an episode's end can only read the terminal state's row."""
    lags = (0, 1) if lab.first.table.watched else (0,)
    blind = not lab.profile.sees_termination
    return [replace(rule, lag=lag, unmasked=blind) for lag in lags for rule in rules]


def from_same_state(value: NextValues) -> Fault:
    def wrong(backup: Bootstrap) -> list[float]:
        table = [rows | {backup.next_state: rows[backup.update.state]} for rows in backup.table]
        return value(backup.but(table=table))

    message = "bootstraps from the state that it is leaving, not the one that it reaches"
    return Fault("bootstraps-from-same-state", message, with_next(wrong))


def _expected_sarsa_rules(lab: Lab) -> list[Rule]:
    rule = Expectation(next_values=expected_value, uses=("alpha", "gamma", "epsilon"))
    apart = ("explores-non-greedy-only",)
    rules: list[Bootstrapping] = [
        rule,
        replace(rule, next_values=expected_apart_from_best, variants=apart),
        replace(rule, next_values=expected_apart_from_ties, variants=apart),
    ]
    if lab.given("policy") or lab.given("target_policy"):
        rules.append(Bootstrapping(next_values=expected_under_policy, variants=("given-policy",)))
    if "epsilon" not in lab.profile.sets:
        positive = [c for c in lab.profile.constants if 0.001 <= c <= 100][:12]
        rules += [
            Bootstrapping(next_values=expected_under_softmax(temperature), variants=("softmax",))
            for temperature in dict.fromkeys([1.0, *positive, *(1 / c for c in positive)])
        ]
    return timings(lab, *rules)


def _q_learning_rules(lab: Lab) -> list[Rule]:
    rules, watched = [Bootstrapping(next_values=best_value)], lab.first.run.watched
    if watched and watched.has_keyed_actions:
        rules.append(Bootstrapping(next_values=_best_held, variants=("max-over-held",)))
    return timings(lab, *rules)


def _double_q_rules(lab: Lab) -> list[Rule]:
    rule = Bootstrapping(next_values=double_value, layers=2)
    if lab.first.table.layers == 2:
        return timings(lab, rule)
    return timings(lab, rule, replace(rule, pair_scale=0.5))


def _in_one_branch(fault: Fault) -> Fault:
    """Double Q is often written with a branch for each table, and a slip in only one."""

    def only(layer: int, wrong: Callable[..., Any], right: Callable[..., Any]) -> object:
        return lambda b, *rest: (wrong if b.layer == layer else right)(b, *rest)

    right: dict[str, Callable[..., Any]] = {"target": target, "next_values": double_value}
    parts = [part for form in fault.forms for part in form.items() if part[0] in right]
    return fault.written(
        *({name: only(layer, wrong, right[name])} for name, wrong in parts for layer in (0, 1))
    )


NEXT_ACTION_REDRAWN = Fault(
    "next-action-redrawn",
    "bootstraps from one next action and then plays another",
    with_next(lambda b: b.next_row),
    "on-policy",
    "Keep the action chosen for the target, and play it at the next step.",
    is_open=True,
)
NEXT_ACTION_STALE = Fault(
    "bootstraps-from-same-action",
    "bootstraps from the action just played, not the next one",
    with_next(lambda b: [b.next_row[b.trace.steps[b.update.last].action]]),
)
NEXT_ACTION_FALSY = Fault(
    "action-zero-falsy",
    "treats a next action of 0 as no action, and bootstraps from nothing",
    with_next(lambda b: [b.next_row[action] * bool(action) for action in b.next_actions]),
    help="Compare with `is None`.",
)
ARGMAX_FOR_MAX = Fault(
    "argmax-for-max",
    "bootstraps from the best action's index, not its value",
    with_next(lambda b: [float(action) for action in best_actions(b.next_row)]),
)
MIN_FOR_MAX = Fault(
    "min-for-max", "bootstraps from the worst next action", with_next(lambda b: [min(b.next_row)])
)
MAX_FROM_ZERO = Fault(
    "max-starts-at-zero",
    "never bootstraps from a negative value",
    with_next(lambda b: [max(0.0, *b.next_row)]),
    help="Start the search for a maximum at −∞, not at 0.",
)

TD0 = LearningAlgorithm(
    name="td0",
    title="TD(0)",
    section="6.1",
    trait="bootstraps from the next state's value after one step",
    hint=r"td0|tdzero|tdpred|tdeval|tdpolicyeval",
    checks=CHECKS,
    per_action=False,
    rules=lambda lab: timings(lab, Bootstrapping(next_values=state_value)),
    faults=(from_same_state(state_value), *SHARED_FAULTS),
    behaviour=following.follows_policy,
    limit="policy",
)

SARSA = LearningAlgorithm(
    name="sarsa",
    title="SARSA",
    section="6.4",
    trait="bootstraps from the action that is taken next",
    hint=r"sarsa",
    checks=(*CHECKS, "on-policy"),
    rules=lambda lab: timings(lab, Bootstrapping(next_values=played_value)),
    faults=(
        from_same_state(played_value),
        NEXT_ACTION_STALE,
        NEXT_ACTION_FALSY,
        *SHARED_FAULTS,
        NEXT_ACTION_REDRAWN,
    ),
    limit="soft",
)

Q_LEARNING = LearningAlgorithm(
    name="q-learning",
    title="Q-learning",
    section="6.5",
    trait="bootstraps from the best next action",
    hint=r"qlearn|sarsamax|qagent",
    checks=CHECKS,
    own_variants={"max-over-held": "the maximum is over the entries that a dict holds so far"},
    rules=_q_learning_rules,
    faults=(
        from_same_state(best_value),
        ARGMAX_FOR_MAX,
        MIN_FOR_MAX,
        MAX_FROM_ZERO,
        Fault(
            "zero-taken-for-unknown",
            "takes a next value of 0 for one that does not count",
            with_next(_best_nonzero, lambda b: [max(b.next_row) * all(b.next_row)]),
            help="The best next value is the maximum of the whole row, its zeros included.",
        ),
        Fault(
            "max-omits-action",
            "leaves the first or the last action out of its maximum",
            with_next(
                lambda b: [max(b.next_row[:-1] or b.next_row)],
                lambda b: [max(b.next_row[1:] or b.next_row)],
            ),
        ),
        NEXT_ACTION_STALE,
        *SHARED_FAULTS,
    ),
    limit="optimal",
)

EXPECTED_SARSA = LearningAlgorithm(
    name="expected-sarsa",
    title="Expected SARSA",
    section="6.6",
    trait="bootstraps from the policy's expected next value",
    hint=r"exp\w*sarsa|^ev?sarsa|sarsaexp",
    checks=CHECKS,
    own_variants={
        "given-policy": "the expectation is under a policy that it is given",
        "softmax": "the expectation is under a softmax of the values",
    },
    rules=_expected_sarsa_rules,
    faults=(
        Fault(
            "plain-mean",
            "averages the next values evenly, not by the policy's probabilities",
            (
                {
                    "next_values": lambda b: [sum(b.next_row) / len(b.next_row)],
                    "exploration": "constant",
                },
            ),
        ),
        Fault(
            "epsilon-not-divided",
            "weights each action by ε, not ε/|A|",
            with_next(
                weighted(lambda e, n: 1.0, lambda e, n: e),
                weighted(lambda e, n: 1 - e, lambda e, n: e),
                weighted(lambda e, n: 1 - e + e / n, lambda e, n: e),
            ),
        ),
        Fault(
            "greedy-weight-wrong",
            "weights the best action by something other than 1 − ε + ε/|A|",
            with_next(
                weighted(lambda e, n: 1 - e, lambda e, n: e / n),
                weighted(lambda e, n: 1 + e / n, lambda e, n: e / n),
                weighted(lambda e, n: 1 - e + e / n, lambda e, n: 0.0),
                weighted(lambda e, n: 1 - e, lambda e, n: 0.0),
            ),
        ),
        Fault(
            "ties-overweighted",
            "gives every tied best action the whole weight 1 − ε",
            with_next(every_tie_greedy),
        ),
        Fault(
            "weights-from-same-state",
            "weights the next values by the policy of the state that it is leaving",
            with_next(weights_from_same_state),
        ),
        from_same_state(expected_value),
        *SHARED_FAULTS,
    ),
    limit="soft",
)

PAIR_FAULTS = (
    Fault(
        "argmax-at-same-state",
        "picks the best action at the state that it is leaving",
        with_next(lambda b: [_other_row(b)[action] for action in best_actions(b.row)]),
    ),
    Fault(
        "max-of-other-table",
        "picks and values the next action in the other table",
        with_next(lambda b: [max(_other_row(b))]),
        help="Take the argmax in the table being updated, and its value from the other.",
    ),
    Fault(
        "max-of-same-table",
        "picks and values the next action in the table being updated",
        with_next(best_value),
    ),
    Fault(
        "tables-swapped",
        "picks the next action in the other table and values it in its own",
        with_next(lambda b: [b.next_row[action] for action in best_actions(_other_row(b))]),
    ),
    from_same_state(double_value),
)
_CUT_SHORT = TRUNCATION_AS_TERMINATION.written(
    *with_target(lambda b, tail: target(b, tail * (b.update.situation != "truncation")))
)
_UNDISCOUNTED = GAMMA_MISSING.written(*with_target(lambda b, tail: sum(b.rewards) + tail))

DOUBLE_Q = LearningAlgorithm(
    name="double-q",
    title="Double Q-learning",
    section="6.7",
    trait="picks the best next action in one table and values it in the other",
    hint=r"doubleq|^dq|dblq",
    checks=CHECKS,
    own_variants={
        "alternating": "the two tables take turns",
        "returns-pair": "both tables are returned",
        "returns-one-table": "the sum, the mean or one of the tables is returned",
    },
    layers=2,
    rules=_double_q_rules,
    faults=(
        *PAIR_FAULTS,
        *SHARED_FAULTS,
        *map(_in_one_branch, (*PAIR_FAULTS, _CUT_SHORT, _UNDISCOUNTED)),
        Fault(
            "target-action-not-greedy",
            "values a next action that is not the best of the table being updated",
            with_next(_other_row),
            help="The target's action is a plain argmax, with no exploration.",
            is_open=True,
        ),
    ),
    behaviour=acting.two_tables,
    limit="optimal",
)
