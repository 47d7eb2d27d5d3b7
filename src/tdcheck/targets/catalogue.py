"""The names that reports use. It imports little, since every command line looks here."""

from __future__ import annotations

from collections.abc import Set

from tdcheck.targets import roles

CHECKS = ("update", "terminal", "truncation", "parameters")
ESTIMATORS = {
    "discounted-returns": "the rest of the episode's rewards, and a value where it is cut short",
    "td-targets": "R + γ·V(S′), or that minus V(S)",
    "n-step-returns": "up to n rewards, and then a value",
    "lambda-returns": "the n-step returns, weighted by λⁿ⁻¹",
    "gae": "Σ (γλ)ᵏ·δₖ, which is the λ-return minus V",
    "dqn-targets": "R + γ·max Q(S′, ·)",
    "double-dqn-targets": "R + γ·Q(S′, a), where the online network chooses a",
    "retrace": "Q plus its TD errors, with traces λ·min(1, ρ)",
    "v-trace": "V plus its TD errors, weighted and traced by clipped ratios; or its advantages",
}
_ENDS = "terminated, truncated, gamma"
# The parameters of each estimator in an assignment's starter file.
STARTERS = {
    "discounted-returns": f"rewards, next_values, {_ENDS}",
    "td-targets": "rewards, next_values, terminated, gamma",
    "n-step-returns": f"rewards, next_values, {_ENDS}, n",
    "lambda-returns": f"rewards, next_values, {_ENDS}, lam",
    "gae": f"rewards, values, next_values, {_ENDS}, lam",
    "dqn-targets": "rewards, next_q, terminated, gamma",
    "double-dqn-targets": "rewards, next_q_online, next_q_target, terminated, gamma",
    "retrace": f"rewards, taken_q, next_values, ratios, {_ENDS}, lam",
    "v-trace": f"rewards, values, next_values, ratios, {_ENDS}, rho_max, c_max",
}
STARTER_NOTE = (
    "Each array has a row for each step of one env's rollout, which may hold several episodes. "
    "Names with `next` are of the state that the step reaches, even where an episode ends."
)

VARIANTS = {
    "flags-start-episodes": "flag t says that step t starts an episode, not that it ends one",
    "discounts": "discounts stand in place of flags",
    "extra-row": "the values have one more row than the rewards",
    "folded-bootstrap": "the bootstrap at a time limit is part of the reward",
    "whole-episodes": "it is given nothing to bootstrap from, so each rollout ends an episode",
    "padded": "each env has one episode, and a mask marks the padding after it",
    "normalised": "a result is centred, scaled to unit spread, or both",
    "batch-major": "envs come before time",
    "first-step-only": "it returns one number, for the first step",
    "greedy-bootstrap": "a longer return bootstraps from the best action's value",
    "hard-coded": "γ, λ, n or a threshold cannot be set; it is found among the code's constants",
}
# Faults that a caller can make right, where the function is not given enough to do better.
CONVENTIONS = {
    "truncation-as-termination": (
        "needs-folded-bootstrap",
        "is right at a time limit only if its caller adds γ·V of the final state to the reward",
    ),
    "bootstraps-from-reset": (
        "needs-next-step-reset",
        "is right at a time limit only if the next row holds the final state, not the reset one",
    ),
    "truncated-step-dropped": (
        "last-steps-unlearned",
        "learns nothing from the step that meets a time limit, whose final state it is not given",
    ),
    "bootstraps-past-terminal": (
        "no-terminal-mask",
        "is right only if its caller gives terminal states the value 0",
    ),
    "terminal-reward-dropped": (
        "needs-padding-mask",
        "is right only if its mask marks padding, and is still true at the step that terminates",
    ),
    "last-flag-ignored": (
        "no-terminal-mask",
        "is right only if its caller passes 0 as the last value when the last step terminates",
    ),
}
VALUES_AHEAD = (
    "needs-next-values",
    "is right only if `values[t]` is the value of the state that step t reaches, not leaves",
)
FRAGILE = "fragile", "crashes, or gives NaN, on some sizes or settings"


def convention_for(fault: str, given: Set[str], sums: Set[str]) -> tuple[str, str] | None:
    """The warning that stands for a fault, if the code is told too little to be held to it."""
    if fault == "bootstraps-past-terminal":
        # The flag must still have a use, which is to stop a longer sum.
        applies = "next_values" in given and len(given & roles.FLAGS) == 1 and sums != {"one-step"}
    elif fault == "terminal-reward-dropped":
        applies = "not_dones" in given
    elif fault == "last-flag-ignored":
        applies = given.isdisjoint(roles.LAST_FLAGS)
    else:
        applies = given.isdisjoint(roles.FINAL_VALUES)
    return CONVENTIONS.get(fault) if applies else None
