"""What has been made of one ledger, and how its backups are shown."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from tdcheck.algorithms.methods import FAULTS, Memory, Method, Target, method_with
from tdcheck.checks.findings import Findings
from tdcheck.model.backups import Backup, Focus, Ledger
from tdcheck.model.own_run import FlagChange
from tdcheck.model.run import Crash
from tdcheck.model.warrant import CALL

Choice = tuple[float, Sequence[float]]  # the value of the action played, and those of all
Wish = Literal["longer"] | FlagChange | Focus


@dataclass
class Ruling:
    ledger: Ledger
    memory: Memory = "none"
    target: Target | None = None
    findings: Findings = field(default_factory=Findings)
    doubts: dict[str, str] = field(default_factory=dict)  # why a check is open
    choices: Sequence[Choice] = ()
    is_puzzling: bool = False  # it did something that no rule allows, rather than too little
    wishes: list[Wish] = field(default_factory=list)  # for runs that may show an end

    @property
    def method(self) -> Method | None:
        return method_with(self.memory, self.target)

    @property
    def is_closed(self) -> bool:
        """No further evidence could make it pass."""
        return self.is_puzzling or bool(self.findings.faults)

    @property
    def is_decided(self) -> bool:
        return bool(self.findings.faults) or not self.doubts

    def observe(self, fault: str, backup: Backup, *evidence: str, role: str = "") -> None:
        place = self.ledger.places[backup.place]
        at = Crash("", place.file, place.line, place.source)
        self.findings.observe(FAULTS[fault], evidence, at=at, rests_on=(CALL, role or CALL))

    def puzzle(self, check: str, cause: str) -> None:
        if not self.is_puzzling:
            self.is_puzzling, self.doubts = True, {check: cause}

    def miss(self, check: str, cause: str) -> None:
        self.doubts.setdefault(check, cause)


def shown(backup: Backup) -> str:
    return (
        f"δ = {backup.reward:.4g} + {backup.value_ahead:.4g} (next) − {backup.value:.4g} (old)"
        f" = {backup.error:.4g}"
    )
