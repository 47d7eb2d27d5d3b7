"""The checks, and the faults, warnings and variants that belong to no one algorithm."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from tdcheck.model.evidence import Kind


@dataclass(frozen=True)
class Check:
    id: str
    title: str
    weight: float  # its default share of a task's marks


@dataclass(frozen=True)
class Fault:
    id: str
    message: str
    # The ways in which it is written, each as a change to the fields of the right rule.
    forms: tuple[Mapping[str, Any], ...] = ()
    check: str = "update"
    help: str = ""
    kind: Kind = "named"  # which decides what it takes to convict of it
    is_open: bool = False  # its forms leave a choice at each step, so they fit more easily
    needs_early_rewards: bool = False  # undiscounted, it is right where only the last step pays
    suits_games: bool = False  # it is right between two players who take turns
    may_be_meant: bool = False  # nobody writes it by mistake, so it fails only where it is barred
    # More ways to write it, given the size of a number that the code holds.
    forms_of_size: Callable[[float], tuple[Mapping[str, Any], ...]] = lambda size: ()

    def sized(self, constants: Iterable[float]) -> Fault:
        sizes = dict.fromkeys([0.0, *map(abs, constants)])
        return self.written(*(form for size in sizes for form in self.forms_of_size(size)))

    def written(self, *forms: Mapping[str, Any]) -> Fault:
        return replace(self, forms=forms)


CHECKS = {
    check.id: check
    for check in (
        Check("update", "Values follow the algorithm's rule", 8),
        Check("terminal", "Nothing is bootstrapped past a terminal state", 2),
        Check("truncation", "A time limit is not a terminal state", 1),
        Check("exploration", "Actions follow the policy", 4),
        Check("on-policy", "The action bootstrapped from is the one played", 2),
        Check("parameters", "Every parameter given is honoured", 2),
        Check("protocol", "The env is used properly, for as long as asked", 1),
        Check("convergence", "A long run nears the exact values", 0),
    )
}


def _faults(check: str, *entries: tuple[str, str, str], kind: Kind = "named") -> dict[str, Fault]:
    return {
        id: Fault(id, message, (), check, help, kind, is_open=kind != "named")
        for id, message, help in entries
    }


FAULTS = (
    _faults(
        "update",
        ("crash", "crashes", ""),
        ("hang", "never finishes", "Look for a loop whose condition cannot become false."),
        kind="crash",
    )
    | _faults(
        "update",
        ("nan", "puts NaN or infinity in its table", "Look for a division by a count of 0."),
        ("no-learning", "never changes its table", ""),
        ("wrong-update", "its values are wrong; the cause is unknown", ""),
        ("wrong-result", "returns something other than the table that it learned", ""),
        ("wrong-policy", "returns a policy that is not greedy in its values", ""),
        kind="mismatch",
    )
    | _faults(
        "update",
        ("other-algorithm", "is right, but is another algorithm than the one asked for", ""),
        ("worst-policy", "returns the policy that is worst by its values", "Take the argmax."),
        (
            "integer-table",
            "cuts each new value to a whole number",
            "Keep the values in a table of floats, and do not round them.",
        ),
        (
            "next-state-not-reached",
            "bootstraps from a state that it never acts in, though the episode goes on",
            "The next state is the one in which the next action is chosen.",
        ),
        (
            "next-state-half-updated",
            "bootstraps from a state that is made of parts of the old one and the new",
            "Index the next value with every part of the next state, each in its place.",
        ),
        (
            "wrong-old-value",
            "takes another entry for the old value than the one that it updates",
            "In old + α·(target − old), both are the entry on the left.",
        ),
        (
            "total-for-reward",
            "learns from the episode's total so far, not from the step's reward",
            "",
        ),
        (
            "max-over-states",
            "takes its maximum over the values of several states",
            "Take it over the next state's row alone.",
        ),
        ("gamma-above-one", "multiplies the next value by more than 1", "γ lies between 0 and 1."),
        (
            "last-step-only",
            "learns from nothing but the last step of each episode",
            "The update belongs inside the loop over steps.",
        ),
        (
            "probabilities-not-normalised",
            "weights the next values by numbers that do not sum to 1",
            "Each action has ε/|A|, and the best has 1 − ε besides.",
        ),
        (
            "greedy-weight-misplaced",
            "gives the weight 1 − ε to another action than the best",
            "It belongs to the argmax of the next state's values.",
        ),
        (
            "max-over-unplayed",
            "bootstraps from the value of an action that it can never play",
            "Take the maximum over the actions that the next state allows.",
        ),
        (
            "wrong-weights",
            "mixes the old value, the reward and the next value in the wrong proportions",
            "The new value is (1 − α)·old + α·reward + α·γ·next.",
        ),
        (
            "whole-row-updated",
            "moves the values of all of a state's actions together, so none becomes the best",
            "Index the table by the action too.",
        ),
        (
            "shared-rows",
            "has one row of values, which all its states share",
            "`[row] * n` repeats one list. Make a new row for each state.",
        ),
    )
    | _faults(
        "terminal",
        (
            "terminal-mask-inverted",
            "bootstraps only at the end of an episode",
            "Multiply the next value by `not terminated`.",
        ),
    )
    | _faults(
        "terminal",
        ("wrong-terminal", "is wrong where an episode ends; cause unknown", ""),
        kind="local",
    )
    | _faults(
        "truncation",
        ("wrong-truncation", "is wrong at a time limit; cause unknown", ""),
        kind="local",
    )
    | _faults(
        "truncation",
        (
            "last-action-not-chosen",
            "at a time limit, bootstraps from an action that its policy did not choose",
            "Choose the next action there too: only a termination has none.",
        ),
    )
    | _faults(
        "parameters",
        ("parameter-ignored", "ignores a parameter that it is given", ""),
        (
            "zero-taken-for-missing",
            "takes a parameter of 0 for a missing one, and uses a default",
            "`x or default` replaces 0 too. Compare with `is None`.",
        ),
        ("initial-values-ignored", "starts from 0, not from the values that it is given", ""),
        (
            "bad-schedule",
            "uses step sizes that are neither the given α nor a schedule from it",
            "A schedule starts at the given value and never rises.",
        ),
    )
    | _faults(
        "protocol",
        ("episode-count", "does not run for as long as it is asked to", ""),
        (
            "episodes-abandoned",
            "leaves episodes long before they end",
            "Look at what ends its loop.",
        ),
        ("step-after-end", "steps the env after termination", "End the episode's loop there."),
        ("no-reset", "starts an episode without resetting the env", ""),
        ("invalid-action", "plays an action that the env does not have", ""),
        kind="mismatch",
    )
    | _faults(
        "exploration",
        ("no-exploration", "never explores", "With probability ε, pick an action at random."),
        ("not-greedy", "does not play its best action when it should exploit", ""),
        ("worst-action", "prefers its worst action", "Exploiting takes the argmax."),
        ("exploration-inverted", "explores with probability 1 − ε", "Reverse the comparison."),
        ("explores-too-much", "explores more often than ε allows", "A schedule never rises."),
        ("explores-too-little", "explores less often than ε asks", ""),
        (
            "action-never-explored",
            "never explores one of the actions",
            "NumPy's randint and integers exclude their upper bound; random.randint includes it.",
        ),
        ("uneven-exploration", "explores some actions more than others", ""),
        ("stale-state", "chooses its action for an earlier state", "Use the state it is in now."),
        ("stale-action", "repeats its last action instead of choosing again", ""),
        ("action-zero-falsy", "treats action 0 as no action", "Compare with `is None`."),
        (
            "negative-rows",
            "misses the best action when all values are negative",
            "Start the search for a maximum at −∞, not at 0.",
        ),
        (
            "ties-misplayed",
            "misses the best actions when several of them tie",
            "Pick one of the tied actions, not a position in the list of them.",
        ),
        (
            "normal-coin",
            "decides whether to explore by a normal draw, so it explores more than half the time",
            "`randn()` is not uniform. Compare ε with `rand()`.",
        ),
        (
            "whole-number-coin",
            "decides whether to explore by a whole number, so the size of ε has no effect",
            "`randint(0, 1)` gives no fractions. Compare ε with `random()`.",
        ),
        ("fixed-action", "plays one action, whatever its values", ""),
        ("exploration-correlated", "does not decide afresh at each step whether to explore", ""),
        ("reseeded-exploration", "explores alike in every episode", "Seed once, before the loop."),
        ("one-table-behaviour", "acts on one of its two tables", "Be ε-greedy in Q1 + Q2."),
        ("unfair-coin", "updates one table more often than the other", "Toss a fair coin."),
        ("policy-ignored", "does not follow the policy that it is given", ""),
    )
    | _faults(
        "convergence", ("no-convergence", "ends far from the exact values", ""), kind="mismatch"
    )
)

WARNINGS = {
    warning.id: warning
    for warning in (
        Fault(
            "no-terminal-mask",
            "relies on terminal states keeping the value 0, which fails where a terminal "
            "observation is also a live one, as on Blackjack",
            check="terminal",
        ),
        Fault(
            "truncated-ignored",
            "ignores `truncated`, so it never ends an episode at a time limit",
            check="truncation",
        ),
        Fault(
            "last-steps-unlearned",
            "drops the updates still pending when an episode is cut short",
            check="truncation",
        ),
        Fault(
            "own-endings",
            "leaves out the next value after some rewards, though its env goes on there",
            check="terminal",
        ),
        Fault("steps-unlearned", "takes steps within an episode that it does not learn from"),
        Fault("forgets", "puts learned values back to their first ones, episode after episode"),
        Fault("changes-later", "is right at first, and departs from its rule later in its run"),
        Fault("shared-object", "keeps a table or a row that goes on changing, in place of a copy"),
        Fault("setting-misrouted", "gives a setting to something that it was not meant for"),
        Fault("plans-one-pair", "spends all the planning steps after a real step on one pair"),
        Fault("plays-other-action", "credits other actions than those that it gives its env"),
        Fault("cap-as-terminal", "treats its own step limit as terminal", check="truncation"),
        Fault(
            "other-exploration",
            "takes no ε, and explores in some other way than ε-greedy",
            check="exploration",
        ),
        Fault(
            "policy-per-episode",
            "improves its policy only between episodes, so it can stay stuck within one",
            check="exploration",
        ),
        Fault(
            "warm-up",
            "acts at random in its first episodes, whatever ε is",
            check="exploration",
        ),
        Fault("own-rewards", "changes the env's rewards, so it learns the values of another task"),
        Fault("altered-update", "changes the rule on purpose, so its values tend to other limits"),
        Fault("departs-from-rule", "does not follow the rule that it is named for, or nearest to"),
        Fault(
            "expects-other-policy",
            "takes its expectation under another policy than the one that it follows",
        ),
        Fault(
            "odd-schedule",
            "has an α or ε that rises, drops at once, compounds, passes its floor, or never decays",
            check="parameters",
        ),
        Fault(
            "random-openings",
            "opens each episode with a random action, whatever its values and ε",
            check="exploration",
        ),
        Fault("wrong-log", "keeps a wrong total for each episode, or one table in place of copies"),
        Fault("spoils-episodes", "changes the episodes that it is given, so they cannot be reused"),
        Fault("setting-unused", "takes a number that it never uses", check="parameters"),
        Fault("narrow-counts", "counts visits in 16 bits or fewer, which wrap around"),
        Fault(
            "one-table-returned", "returns one of its two tables, and so half of what it learned"
        ),
        Fault(
            "inexact-exploration",
            "explores when ε is 0, favours some actions a little, or tosses a slightly unfair coin",
            check="exploration",
        ),
        Fault("wrong-axis", "returns a maximum over states, where one over actions is meant"),
        Fault("policy-not-greedy", "offers a policy that is not greedy in the values it learned"),
        Fault("env-reseeded", "gives the env the same seed every episode", check="protocol"),
        Fault("name-mismatch", "is right, but is another algorithm than its name says"),
        Fault("assumes-actions", "is right only with the number of actions that it assumes"),
        Fault("wrong-at-edge", "is right on ordinary probes, and goes wrong on the one described"),
        Fault("half-precision", "keeps three digits of each value, so small updates are lost"),
        Fault(
            "exploration-gap",
            "explores as ε asks, except in one state or late in each episode",
            check="exploration",
        ),
        Fault("minimises", "seeks the lowest values throughout, which is right only for costs"),
        Fault("result-rescaled", "returns a multiple of the table that it learned"),
        Fault(
            "wrong-state-values",
            "returns the mean, sum or minimum of each state's action values, not their maximum",
        ),
        Fault("table-not-returned", "neither returns nor keeps the table that it learned"),
        Fault(
            "remembers-calls",
            "starts a second call from what the first has learned, as with a mutable default",
        ),
        Fault(
            "alpha-vanishes",
            "lets α fall to nothing within its first episodes, as a decay that compounds does",
            check="parameters",
        ),
        Fault(
            "epsilon-vanishes",
            "stops exploring within its first episodes, as with a decay that compounds",
            check="exploration",
        ),
        Fault(
            "never-exploits",
            "acted at random throughout, and was never seen to prefer its best action",
            check="exploration",
        ),
        Fault(
            "counts-start-at-one",
            "counts one return more than it has seen, so its first means lean toward 0",
        ),
        Fault(
            "unconverged",
            "stops where its author says, while its values are still changing",
        ),
        Fault("never-settles", "goes on sweeping after its values have stopped changing"),
        Fault("state-not-swept", "never backs up a state that others take their values from"),
        Fault("own-env-only", "is right on the env that it makes, but not on others of its size"),
    )
}

VARIANTS = {
    "alpha-schedule": "α starts at the given value and never rises, overall or for each entry",
    "warm-start": "each entry's step size falls from 1 to α, as max(α, 1/N) or by exercise 2.7",
    "epsilon-schedule": "ε starts at the given value and never rises",
    "hard-coded": "α, γ, ε or n cannot be set; it is measured, then confirmed on fresh probes",
    "initial-values": "the table starts at other values than 0",
    "float32": "the table has single precision or less",
    "step-cap": "episodes are cut off after some number of steps",
    "early-stop": "training may stop before its budget is spent, depending on the rewards",
    "step-budget": "the budget counts steps",
    "budget-in-rounds": "the budget counts rounds, within which the env is reset as episodes end",
    "evaluation-episodes": "episodes that learn nothing are mixed in",
    "exploring-starts": "each episode's first action is random",
    "random-ties": "ties between best actions are broken at random",
    "explores-non-greedy-only": "exploring never picks the greedy action",
    "action-before-update": "the next action is chosen before the update",
    "updates-after-episode": "updates are applied when the episode has ended",
    "frozen-targets": "updates applied together all read the table as it was before them",
}
