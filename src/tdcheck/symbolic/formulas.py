"""Holds an update's arithmetic against the right rule and the known faults, at a few points."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tdcheck.algorithms.common_faults import MOVE_FAULTS, TARGET_FAULTS
from tdcheck.checks.catalogue import Fault
from tdcheck.interpret.moves import is_close
from tdcheck.interpret.naming import outcome
from tdcheck.model.names import is_discount, is_step_size
from tdcheck.symbolic.symbols import Symbol, constant
from tdcheck.symbolic.updates import Update

# Text cannot show that there is only one player, or which of two settings is meant to be which.
_FAULTS = [
    fault
    for fault in (*MOVE_FAULTS, *TARGET_FAULTS)
    if fault.id.startswith(("old-value", "gamma-", "error-sign", "parentheses"))
]
_MOST_INPUTS = 5
_POINTS = 3
_ONE = constant(1)


class Roles(NamedTuple):
    alpha: Symbol
    gamma: Symbol
    reward: Symbol
    mask: tuple[Symbol, float] | None  # with the value at which the episode goes on


def right_roles(update: Update) -> Roles | None:
    return next((roles for roles in _roles(update) if _fits(update, roles, {})), None)


def formula_fault(update: Update) -> tuple[Fault, Roles] | None:
    """For one that is not right."""
    if any(_holds_old_value(update, each) for each in update.estimates):
        return None
    castings = [roles for roles in _roles(update) if len({*roles[:2], _ONE}) == 3]
    for fault in _FAULTS:
        forms = [form for form in fault.forms if form.keys() & {"move", "target"}]
        for roles, form in itertools.product(castings, forms):
            if _fits(update, roles, form) and _is_meant(update, roles, fault):
                return fault, roles
    return None


def _holds_old_value(update: Update, estimate: Symbol) -> bool:
    """A call that is given the entry, as a product with features is, may be its old value."""
    return estimate.kind == "call" and any(map(update.is_own_entry, estimate.operands))


def _is_meant(update: Update, roles: Roles, fault: Fault) -> bool:
    """Only a name tells a step size from a probability, or a discount from a ratio."""
    has_alpha = any(map(is_step_size, update.names(roles.alpha)))
    has_gamma = any(map(is_discount, update.names(roles.gamma)))
    point = _point(update, roles, random.Random(0))
    keep = update.at(point | dict.fromkeys(update.olds, 1)) - update.at(
        point | dict.fromkeys(update.olds, 0)
    )
    is_mixing = not (is_close(keep, 0) or is_close(keep, 1))
    if fault.id.startswith(("gamma", "parentheses")):
        return has_gamma and (has_alpha or is_mixing)
    return has_alpha or (has_gamma and is_mixing)


def _roles(update: Update) -> Iterator[Roles]:
    """Every input has a role, so that nothing is left that could make up for a fault."""
    inputs = update.inputs
    if len(update.estimates) != 1 or len(inputs) > _MOST_INPUTS + 1:
        return
    rates = [each for each in inputs if each.number is None or 0 < each.number < 1]
    for alpha, gamma in itertools.product([*rates, _ONE], repeat=2):
        rest = [each for each in inputs if each not in (alpha, gamma) or each is _ONE]
        for reward in rest:
            others = [each for each in rest if each is not reward and each.number is None]
            if not others:
                yield Roles(alpha, gamma, reward, None)
            elif len(others) == 1:
                masked = (Roles(alpha, gamma, reward, (others[0], on)) for on in (0.0, 1.0))
                yield from (roles for roles in masked if _is_mask(update, roles))


def _is_mask(update: Update, roles: Roles) -> bool:
    assert roles.mask
    point = _point(update, roles, random.Random(0))
    ended = update.at(point | {roles.mask[0]: 1 - roles.mask[1]})
    return is_close(ended, update.at(point | dict.fromkeys(update.estimates, 0.0)))


def _point(update: Update, roles: Roles, draws: random.Random) -> dict[Symbol, float]:
    point = dict.fromkeys(update.olds, draws.uniform(1, 2))
    for each in (*update.estimates, *roles[:3]):
        point[each] = draws.uniform(0.1, 0.9) if each.number is None else each.number
    return point | dict([roles.mask] if roles.mask else [])


def _fits(update: Update, roles: Roles, form: Mapping[str, Any]) -> bool:
    draws = random.Random(0)
    points = [_point(update, roles, draws) for _ in range(_POINTS)]

    def fits(point: dict[Symbol, float], sign: int) -> bool:
        old = point[update.olds[0]] if update.olds else draws.uniform(1, 2)
        alpha, gamma, reward = map(point.__getitem__, roles[:3])
        expected = outcome(form, alpha, gamma, old, sign * reward, point[update.estimates[0]])
        return is_close(update.at(point) - old, expected - old)  # a step size may be tiny

    return any(all(fits(point, sign) for point in points) for sign in (1, -1))  # or it has costs


def contrast(update: Update, roles: Roles) -> list[str]:
    """One case in round numbers."""
    usual = zip(roles[:3], (0.1, 0.9, 1.0), strict=True)
    point = {each: value if each.number is None else each.number for each, value in usual}
    alpha, gamma, reward = map(point.__getitem__, roles[:3])
    point |= dict([roles.mask] if roles.mask else [])
    new = update.at(point | dict.fromkeys(update.olds, 2.0) | dict.fromkeys(update.estimates, 5.0))
    right = outcome({}, alpha, gamma, 2, reward, 5)
    return [
        f"As it is written, an old value of 2 with a next value of 5 becomes {new:.4g},",
        f"but should be 2 + {alpha:g}·({reward:g} + {gamma:g}·5 − 2) = {right:.4g}",
    ]
