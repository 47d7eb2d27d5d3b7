"""The number that a probe gives to each role, wherever in the code the role turns up."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from typing import Any

from tdcheck.drive.calling import DrivenCall, Way
from tdcheck.drive.code import parameters
from tdcheck.drive.guessing import names
from tdcheck.drive.guessing.usage import is_number
from tdcheck.model.probe import CAP

KEEP: Any = type("Keep", (), {})()  # leave the code's own value
REQUIRED: Any = type("Required", (), {})()  # the code has no value of its own
OWN = "own"  # the role of a name that is to keep its value
MEANINGS = {"alpha": "α", "gamma": "γ", "epsilon": "ε", "n": "n", "threshold": "the threshold"}
MEANINGS |= {"lam": "λ", "sigma": "σ", "kappa": "κ", "c": "c"}
MEANINGS["planning_steps"] = "the number of planning steps"
# For a probe that has no value of its own, where the code has none either.
USUAL = {"lam": 0.61, "sigma": 0.5, "kappa": 0.01, "c": 1.5, "planning_steps": 2}
BUDGETS = {"episodes": "the number of episodes", "steps": "the number of steps"}
BUDGETS["budget"] = "the budget"
_FLOOR = 0.05
_AMPLE = 100_000
_PASSES = 5000
_ROLES = names.ROLES | {OWN, "passes"}


def bound_role(way: Way, name: str) -> str | None:
    chosen = way.context.bound.get(name)
    return chosen if isinstance(chosen, str) and chosen in _ROLES else None


def role_of(way: Way, name: str, value: Any = None) -> tuple[str | None, bool]:
    """A name's role, given the author's value for it, and whether we are sure of it."""
    if name in way.context.bound:
        return bound_role(way, name), True
    if isinstance(value, bool):
        role = names.setting_role(name)
        return (role if role in ("quiet", "explores", "exploits") else None), True
    return way.usage.role(name, float(value) if is_number(value) else None)


def argument_roles(way: Way) -> set[str | None]:
    """Those that its arguments supply, or that a contract says they should."""
    stated = way.context.contract.calls.values() if way.context.contract else ()
    taken = (role_of(way, p.name, p.default)[0] for entry in way.entries for p in parameters(entry))
    return {*taken, *(role for listed in stated for _, role in listed)}


def setting(call: DrivenCall, name: str, old: Any, where: str, authors: Any = None) -> Any:
    """The value to put in place of `old`, or KEEP. `authors` is what the file's own call passes."""
    way, usual = call.way, old if is_number(old) else authors
    if name in way.context.bound and not bound_role(way, name):
        return way.context.bound[name]
    role, is_sure = role_of(way, name, usual)
    if not (is_number(old) or old is REQUIRED or old is None) or role is None:
        return KEEP
    if role not in MEANINGS | BUDGETS:
        return KEEP if old is None else _limit(call, name, role, old)
    if (contract := way.context.contract) and role not in contract.sets and old is not REQUIRED:
        return KEEP
    value = getattr(call.probe, "episodes" if role == "budget" else role)
    if value is None:
        if old is None:
            return KEEP
        value = usual if is_number(usual) else USUAL[role]
    meaning = (MEANINGS | BUDGETS)[role]
    # An argument that overrides a setting has the same sense.
    earlier = (each.own_value for each in call.log.settings if each.role == role)
    sample = next(filter(is_number, (usual, *earlier)), None)
    is_high = "e_greedy" in name if sample is None else 0.5 < sample < 1
    decays = "decay" in names.roles(way.usage.read) if role == "epsilon" else True
    if is_high and not decays and not contract and way.usage.epsilon_means_greed:
        value, meaning = 1 - value, "1 − ε"
    if role in BUDGETS:
        call.session.has_budget = not call.ample
        value = _AMPLE if call.ample else value
    call.log.supply(name, role, is_sure=is_sure, own_value=usual)
    call.log.note(f"{meaning} is {'' if is_sure else 'taken to be '}the {where} `{name}`")
    return value


def _limit(call: DrivenCall, name: str, role: str, old: Any) -> Any:
    own = math.inf if old is REQUIRED else old
    is_named = names.setting_role(name) == role
    if is_named and not (role == "decay" and own in (0, 1)):
        call.log.limit(role)
    if role.endswith("_floor"):
        start = getattr(call.probe, role.removesuffix("_floor"))
        return start if call.probe.steady else min(start, _FLOOR, own)
    if role == "cap" and (old is REQUIRED or math.isfinite(old)):
        return call.probe.cap if is_named else CAP
    if role == "passes":
        return max(_PASSES, 0 if own > _AMPLE else int(own))
    return (call.probe.runs if is_named else 1) if role == "runs" else KEEP


def changed_settings(
    call: DrivenCall, variables: Mapping[Any, Any], where: str, taken: Collection[str | None] = ()
) -> dict[str, Any]:
    """New values for the variables that are settings. Roles in `taken` are supplied elsewhere."""
    way, changed = call.way, {}
    for name, old in variables.items():
        if name not in way.context.bound:
            if not (isinstance(name, str) and is_number(old)):
                continue
            role, is_sure = role_of(way, name, old)
            is_counter = role in (*BUDGETS, "cap", "passes", "runs", "n") and old < 2
            is_unread = role != "gamma" and name not in way.usage.read
            if not (role and is_sure) or is_counter or is_unread or way.usage.is_overwritten(name):
                continue
        is_supplied = any(supplied.name == name for supplied in call.log.settings)
        if role_of(way, name, old)[0] in taken and (is_supplied or not names.names_start(name)):
            continue
        if (value := setting(call, name, old, where)) is not KEEP:
            changed[name] = value
    return changed


def set_attributes(call: DrivenCall, owner: Any, taken: Collection[str | None]) -> None:
    inherited = {n: getattr(type(owner), n, None) for n in dir(type(owner)) if n[:2] != "__"}
    known = {n: v for n, v in inherited.items() if is_number(v)} | getattr(owner, "__dict__", {})
    changed = changed_settings(call, known, "attribute", taken)
    if known.get("env", KEEP) is None:  # left for the caller to fill in
        changed["env"] = call.env
    for name, value in changed.items():
        object.__setattr__(owner, name, value)
