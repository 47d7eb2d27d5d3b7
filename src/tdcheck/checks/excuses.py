"""Signs that unexplained values come from a sound method that tdcheck has no rule for."""

from __future__ import annotations

import math

from tdcheck.checks.lab import Lab
from tdcheck.model.run import JUMP
from tdcheck.replay.engine import replay
from tdcheck.replay.rule import Rule


def writes_widely(lab: Lab) -> str:
    trace = lab.first
    ends = {episode.stop for episode in trace.episodes}
    within = [writes for look, writes in trace.table.looks if look not in ends]
    wide = sum(len({cell[1] for cell in writes}) > 1 for writes in within)
    if lab.given("n") or wide <= max(3, 0.3 * len(within)):
        return ""
    return "it updates many states at a step, as traces and planning do; we have no such rule"


def queries_the_env(lab: Lab) -> str:
    trace = lab.first
    if sum(call <= JUMP for call in trace.run.calls) < 0.9 * len(trace.steps):
        return ""
    return "it sets the env's state before each step, so it plans with the env as its model"


def shapes_rewards(lab: Lab, rule: Rule) -> str:
    """Every wrong update would be right with a reward that the code sets or adds itself."""
    own = [sign * c for c in lab.profile.constants for sign in (1, -1) if c]
    shaped = 0
    for trace in lab.traces:
        tolerance = trace.table.tolerance
        for update, effect in replay(rule, trace, forgive=True).made:
            if not abs(effect.error) > tolerance:
                continue
            if update.step != update.last or not effect.rate:
                return ""
            bonus, margin = -effect.error / effect.rate, tolerance / effect.rate
            changes = bonus, bonus + trace.rewards[update.step]
            if not any(math.isclose(c, change, abs_tol=margin) for c in own for change in changes):
                return ""
            shaped += 1
    return "it learns from rewards of its own making, not only the env's" if shaped else ""
