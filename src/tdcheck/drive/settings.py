"""The value that a probe gives to each role, wherever in the code the role turns up."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any

from tdcheck.drive import names
from tdcheck.drive.env import CAP
from tdcheck.drive.rig import Rig
from tdcheck.drive.usage import is_number
from tdcheck.model.run import Undrivable

KEEP: Any = type("Keep", (), {"__repr__": lambda _: "KEEP"})()  # leave the code's own value
REQUIRED: Any = type("Required", (), {})()  # the code has no value of its own
NUMERIC = {
    "alpha": "α",
    "gamma": "γ",
    "epsilon": "ε",
    "n": "n",
    "episodes": "the number of episodes",
    "steps": "the number of steps",
    "budget": "the budget",
    "threshold": "the threshold",
}
_FLOOR = 0.05
_GENEROUS = 100_000
_PASSES = {"planner": 2000, "recorded": 5000}


class NoRule(Undrivable):
    """The code is some other method, so there is no point in driving it another way."""


def role_of(rig: Rig, name: str, value: object) -> tuple[str | None, bool]:
    chosen = rig.shape.overrides.get(name)
    if isinstance(chosen, str) and chosen in names.ROLES:
        return chosen, True
    return rig.shape.usage.role(name, value)


def literal(rig: Rig, name: str) -> Any:
    """The value that the user asked for under this name, or KEEP."""
    chosen = rig.shape.overrides.get(name, KEEP)
    return KEEP if isinstance(chosen, str) and chosen in names.ROLES else chosen


def setting(rig: Rig, name: str, old: Any, where: str, taken: Collection[str] = ()) -> Any:
    """The number to put in place of `old`, or KEEP. Roles in `taken` are supplied elsewhere."""
    if (chosen := literal(rig, name)) is not KEEP:
        return chosen
    role, is_sure = role_of(rig, name, old)
    if not (is_number(old) or old is REQUIRED or old is None) or role is None:
        return KEEP
    if role in taken and not names.names_start(name):
        return KEEP
    if role == "unsupported" and old is not None and old != 0:
        raise NoRule(f"`{name}` suggests traces or planning, for which we have no rule")
    if role not in NUMERIC:
        return _limit(rig, name, role, old)
    value = getattr(rig.probe, "episodes" if role == "budget" else role)
    meaning = NUMERIC[role]
    usual = next((v for v in (old, *rig.passed.get(name, ())) if is_number(v)), 0.0)
    if role == "epsilon" and _means_greed(rig, 0.9 if "e_greedy" in name and not usual else usual):
        value, meaning = 1 - value, "1 − ε"
    elif role == "epsilon" and value == 0:
        value = rig.reading.choose("least ε", (0.0, 1e-12))
    if role in ("episodes", "steps", "budget"):
        rig.session.budgeted = not rig.generous
        value = _GENEROUS if rig.generous else value
    rig.replaced.add(name)
    (rig.sets if is_sure else rig.guessed).add(role)
    rig.note(f"{meaning} is {'' if is_sure else 'taken to be '}the {where} `{name}`")
    return value


def _means_greed(rig: Rig, old: float) -> bool:
    usage = rig.shape.usage
    decays = any(names.setting_role(name) == "decay" for name in usage.read)
    return 0.5 < old < 1 and not decays and usage.epsilon_means_greed


def _limit(rig: Rig, name: str, role: str, old: Any) -> Any:
    if old is None:
        return KEEP
    if role.endswith("_floor"):
        start = getattr(rig.probe, role.removesuffix("_floor"))
        start = start or rig.reading.choose("least ε", (0.0, 1e-12))
        return start if rig.probe.steady else min(start, _FLOOR, _FLOOR if old is REQUIRED else old)
    if role == "cap" and (old is REQUIRED or math.isfinite(old)):
        return CAP
    if role == "passes":
        return max(_PASSES[rig.shape.kind], 0 if old is REQUIRED or old > 1e5 else int(old))
    return 1 if role == "runs" else KEEP
