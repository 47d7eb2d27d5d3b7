"""How faults are modelled: most compute the right thing for a rollout that they have misread."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tdcheck.targets.estimators import Compute, Operands, Scaling
from tdcheck.targets.rollouts import Flags, Numbers

Form = Callable[[Compute, Operands], Numbers]


class TargetFault(NamedTuple):
    id: str
    check: str
    message: str
    help: str
    forms: tuple[Form, ...] = ()  # the ways in which it is written
    needs: str = ""  # an input of the sum, or a kind of bootstrap, without which it cannot be
    may_be_meant: bool = False  # a caller could be written to suit it


def reads(change: Callable[[Operands], dict[str, Any]]) -> Form:
    return lambda compute, x: compute(x._replace(**change(x)))


def last(x: Operands) -> Flags:
    flags = np.zeros_like(x.terminated)
    flags[-1] = True
    return flags


def timed_out(x: Operands) -> Flags:
    return x.truncated & ~x.terminated


def cut_off(x: Operands) -> Flags:
    return last(x) & ~x.terminated & ~x.truncated


def bootstraps(where: Callable[[Operands], Any], value: Callable[[Operands], Any]) -> Form:
    return reads(lambda x: {"next_values": np.where(where(x), value(x), x.next_values)})


def runs_on(flag: str, value: Callable[[Operands], Any]) -> Form:
    """Goes on through the steps that have this flag, bootstrapping there from `value`."""

    def change(x: Operands) -> dict[str, Any]:
        flagged = getattr(x, flag)
        return {flag: flagged & False, "next_values": np.where(flagged, value(x), x.next_values)}

    return reads(change)


def at_time_limit_only(value: Callable[[Operands], Any]) -> Form:
    """As in V-trace's advantages, where a wrong bootstrap spoils its own step and no other."""

    def form(compute: Compute, x: Operands) -> Numbers:
        inner = timed_out(x) & ~last(x)
        return np.where(inner, bootstraps(lambda _: inner, value)(compute, x), compute(x))

    return form


def only_cuts(where: Callable[[Operands], Any], field: str) -> Form:
    """Takes these terminal states for time limits."""

    def change(x: Operands) -> dict[str, Any]:
        mistaken = x.terminated & where(x)
        return {
            "terminated": x.terminated & ~mistaken,
            "truncated": x.truncated | mistaken,
            "next_values": np.where(mistaken, getattr(x, field), x.next_values),
        }

    return reads(change)


def _shifted(by: int, keeps_last: bool, value: Callable[[Operands], Numbers]) -> Form:
    def moved(flags: Flags) -> Flags:
        result = np.roll(flags, by, axis=0)
        result[0 if by > 0 else -1] = False
        result[-1] = flags[-1] if keeps_last else result[-1]
        return result

    return reads(
        lambda x: {
            "terminated": moved(x.terminated),
            "truncated": moved(x.truncated),
            "next_values": value(x),
        }
    )


def off_by_one(by: int) -> tuple[Form, ...]:
    values = lambda x: x.next_values, next_row_value
    return tuple(_shifted(by, keeps, value) for keeps in (False, True) for value in values)


def _rearranged(x: Operands, arrange: Callable[[Any], Any]) -> Operands:
    return Operands._make(arrange(field) if isinstance(field, np.ndarray) else field for field in x)


def forwards(compute: Compute, x: Operands) -> Numbers:
    return compute(_rearranged(x, np.flipud))[::-1]


def forwards_from_the_last_value(compute: Compute, x: Operands) -> Numbers:
    flipped = _rearranged(x, np.flipud)
    start = np.where(x.terminated[-1], 0.0, x.next_values[-1])
    return compute(flipped._replace(next_values=0 * x.next_values + start))[::-1]


def as_one_env(compute: Compute, x: Operands) -> Numbers:
    joined = _rearranged(x, lambda a: a.swapaxes(0, 1).reshape(-1, 1, *a.shape[2:]))
    return compute(joined).reshape(x.rewards.shape[::-1]).T


def as_interleaved(compute: Compute, x: Operands) -> Numbers:
    return compute(_rearranged(x, lambda a: a.reshape(-1, 1, *a.shape[2:]))).reshape(
        x.rewards.shape
    )


def tail_discounted(power: Callable[[Operands], int]) -> Form:
    def form(compute: Compute, x: Operands) -> Numbers:
        nothing = 0 * x.rewards
        tail = compute(x._replace(rewards=nothing, gamma=1.0))
        return compute(x._replace(next_values=nothing)) + x.gamma ** power(x) * tail

    return form


def normalised(scaling: Scaling) -> Form:
    return lambda compute, x: scaling.applied(compute(x), np.ones_like(x.terminated))


def drops(where: Callable[[Operands], Flags]) -> Form:
    """Gives these steps the reward that leaves no TD error."""

    def change(x: Operands) -> dict[str, Any]:
        neutral = x.values - x.gamma * x.next_values * ~x.terminated
        return {"rewards": np.where(where(x), neutral, x.rewards)}

    return reads(change)


def next_row(rows: Numbers) -> Numbers:
    return np.concatenate([rows[1:], rows[-1:]])


def next_row_value(x: Operands) -> Numbers:
    """For code that is given the final state after the last step, and after no other."""
    return np.where(last(x), x.next_values, x.following)


def swapped_networks(x: Operands) -> dict[str, Any]:
    best = x.next_q.argmax(axis=-1, keepdims=True)
    return {"next_values": np.take_along_axis(x.next_online_q, best, axis=-1)[..., 0]}


def everywhere(x: Operands) -> bool:
    return True
