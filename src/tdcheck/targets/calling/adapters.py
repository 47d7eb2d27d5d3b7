"""Adapters that are handed a rollout, and return what some library computes from it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import msgspec

from tdcheck.signatures import signature as signature_of
from tdcheck.targets.protocol import Stated
from tdcheck.targets.roles import REWARDS, ROLES

F = TypeVar("F", bound=Callable[..., Any])
_MARK = "tdcheck_rollout_adapter"


def takes_rollout(function: Callable[..., Any]) -> bool:
    return not REWARDS.isdisjoint(signature_of(function).parameters)


def mark(function: F, options: Mapping[str, object]) -> F:
    for name, parameter in signature_of(function).parameters.items():
        if name not in ROLES and parameter.default is parameter.empty:
            known = ", ".join(ROLES)
            raise TypeError(f"an adapter for rollouts cannot take `{name}`; it may take {known}")
    try:
        vars(function)[_MARK] = msgspec.convert(options, Stated)
    except msgspec.ValidationError as error:
        raise TypeError(f"an adapter for rollouts has no such option: {error}") from None
    return function


def stated_by(target: object) -> Stated | None:
    found = getattr(target, "__dict__", {}).get(_MARK)
    return found if isinstance(found, Stated) else None
