"""On a probe α, γ and ε are known, so the code can be held to them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tdcheck.backups.ruling import Choice, Ruling
from tdcheck.backups.vectors import is_near
from tdcheck.interpret.moves import share

_FEWEST_CHOICES = 100


def check(ruling: Ruling, given: Mapping[str, float]) -> None:
    if ruling.is_closed or not given:
        return
    findings, last = ruling.findings, ruling.ledger.backups[-1]
    # A step size may be shared out over features, or fall.
    is_exact = {"linear-features", "alpha-schedule"}.isdisjoint(findings.variants)
    for role in ("gamma", "alpha")[: 1 + is_exact]:
        used = findings.inferred.get(role)
        if role in given and used is not None and not is_near(used, given[role]):
            seen = f"Given {role} = {given[role]:g}, it used {used:g}."
            ruling.observe("parameter-ignored", last, seen, role=role)
    findings.settle("parameters")
    if "epsilon" in given and ruling.target != "bound":
        _check_exploration(ruling, ruling.choices, given["epsilon"])


def _check_exploration(ruling: Ruling, choices: Sequence[Choice], epsilon: float) -> None:
    """The upper bound is many standard deviations from what ε-greedy play gives."""
    strays = [value < max(row) for value, row in choices if max(row) > min(row)]
    if len(strays) < _FEWEST_CHOICES:
        return
    last, rate = ruling.ledger.backups[-1], share(strays)
    seen = f"With ε = {epsilon:g}, {sum(strays)} of {len(strays)} actions were not greedy."
    if not rate:
        ruling.puzzle("exploration", f"none of {len(strays)} actions explored; ε may have faded")
    elif rate > epsilon + 0.2:
        ruling.observe("explores-too-much", last, seen, role="epsilon")
