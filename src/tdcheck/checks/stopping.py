"""What batch and planning code share: it iterates, with some γ, until a threshold stops it."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from tdcheck.checks.catalogue import Fault
from tdcheck.checks.edges import PATIENCE
from tdcheck.checks.lab import Lab, Stopped
from tdcheck.model.probe import Probe

LOOSEST_THRESHOLD = 0.1
RELATIVE = 1e-5  # np.allclose stops at this relative change
GAMMA_IGNORED = Fault("parameter-ignored", "ignores the γ that it is given", (), "parameters")
GAMMA_NOT_PASSED_ON = Fault(
    "parameter-ignored",
    "is right for one γ only: part of it keeps a γ of its own",
    check="parameters",
    help="Pass γ on to every helper that takes one.",
)
THRESHOLD_IGNORED = Fault(
    "parameter-ignored", "ignores the threshold that it is given", (), "parameters"
)


def discounts(lab: Lab, *, ignoring: bool = False) -> list[float | None]:
    """The values that γ may have; None is the one given. `ignoring`: those that it may not."""
    declared = lab.profile.declared_gamma
    own: list[float | None] = [declared if declared and 0 < declared < 1 else 1.0]
    own += [g for role, g in lab.profile.defaults.items() if role == "gamma" and g not in own]
    own += sorted((c for c in set(lab.profile.constants) - {*own} if 0.05 < c < 1), reverse=True)[
        :12
    ]
    if "gamma" in lab.profile.sets:
        return own if ignoring else [None]
    return [] if ignoring else [None] * lab.given("gamma") + own


def thresholds(lab: Lab) -> list[float]:
    own = (*lab.profile.constants, lab.profile.defaults.get("threshold", 0))
    return [c for c in own if 0 < c <= LOOSEST_THRESHOLD]


def scaled(
    lab: Lab, precision: float, low: float, high: float, *, plain: bool = False
) -> dict[str, Any]:
    """Thresholds are absolute, so large rewards make a hard-coded one small by comparison.

    They must not be so large that rounding keeps the changes above it for ever. They also
    make a wrong constant small, so some probes are `plain`.
    """
    scale = min(max(min(thresholds(lab), default=1.0) / (1e4 * precision), 1.0), 1e4)
    scale = 1.0 if plain else scale
    return {"rewards": (low * scale, high * scale), "threshold": scale * max(1e-8, 100 * precision)}


def tolerance(
    lab: Lab, probe: Probe, contraction: float, size: float, precision: float, *, own: bool = False
) -> float:
    """Sweeps that stop at a change of θ leave an error of at most θ / (1 − contraction).

    `own`: θ is one of the code's, although it is given another.
    """
    rounding = size * max(RELATIVE, 16 * precision)
    if "threshold" in lab.profile.sets and not own:
        return 2 * (probe.threshold + rounding) / (1 - contraction)
    return 2 * (max(thresholds(lab), default=0.0) + rounding) / (1 - contraction)


def ignores_threshold(lab: Lab, probe: Probe) -> bool:
    if "threshold" not in lab.profile.sets or not (tight := lab.run(probe).returned):
        return False
    coarse = lab.varied(probe, threshold=max(map(abs, probe.rewards)) / 20, patience=PATIENCE)
    with suppress(Stopped):  # on values as rough as these, right policy iteration may cycle
        return lab.run(coarse).returned == tight
    return False
