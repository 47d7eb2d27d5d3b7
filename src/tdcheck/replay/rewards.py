"""The rewards that code learns from, where it alters those of its env."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from tdcheck.replay.engine import replay
from tdcheck.replay.rule import Rule
from tdcheck.replay.trace import Trace

Rewards = Callable[[Trace], list[float]]


def as_held(trace: Trace) -> list[float]:
    """As the code's own variable held them after each step."""
    held = dict(trace.run.own_rewards)
    return [held.get(step, reward) for step, reward in enumerate(trace.rewards)]


def scaled(factor: float) -> Rewards:
    return lambda trace: [factor * reward for reward in trace.rewards]


def normalised(trace: Trace) -> list[float]:
    """By 1 − γ, so that values have the scale of one reward."""
    return scaled(1 - trace.probe.gamma)(trace)


def shaped(rule: Rule, constants: Sequence[float]) -> Rewards:
    """With a constant in place of a reward, or added to it, wherever that makes a write right."""
    own = [sign * constant for constant in constants for sign in (1, -1) if constant]

    def rewards(trace: Trace) -> list[float]:
        paid, tolerance = list(trace.rewards), trace.table.tolerance
        for update, effect in replay(rule, trace, forgive=True).made:
            if abs(effect.error) > tolerance and effect.rate and update.step == update.last:
                reward, margin = paid[update.step], tolerance / effect.rate
                implied = reward - effect.error / effect.rate
                options = (*own, *(reward + bonus for bonus in own))
                close = (each for each in options if math.isclose(each, implied, abs_tol=margin))
                paid[update.step] = next(close, reward)
        return paid

    return lambda trace: rewards(trace) if trace.record else trace.rewards
