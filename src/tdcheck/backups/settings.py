"""On a probe α and γ are known, so the code can be held to them."""

from __future__ import annotations

from collections.abc import Mapping

from tdcheck.backups.ruling import Ruling
from tdcheck.backups.vectors import is_near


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
