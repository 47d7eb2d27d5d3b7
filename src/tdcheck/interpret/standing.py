"""What one run has shown of a learner so far, however its updates are read."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from tdcheck.checks.catalogue import Fault
from tdcheck.checks.findings import Findings
from tdcheck.model.own_run import Place
from tdcheck.model.run import Crash

_RULE_CHECKS = ("update", "terminal", "truncation", "on-policy")


@dataclass(kw_only=True)
class Standing:
    findings: Findings = field(default_factory=Findings)
    doubts: dict[str, str] = field(default_factory=dict)  # why a check is open
    is_puzzling: bool = False  # it did something that no rule allows, rather than too little

    @property
    def is_closed(self) -> bool:
        """No further evidence could make it pass."""
        return self.is_puzzling or bool(self.findings.faults)

    @property
    def is_decided(self) -> bool:
        return bool(self.findings.faults) or not self.doubts

    def observe_at(
        self,
        fault: Fault | str,
        place: Place,
        evidence: Iterable[str],
        rests_on: tuple[str, ...] | None = None,
    ) -> None:
        at = Crash("", place.file, place.line, place.source)
        self.findings.observe(fault, evidence, at=at, rests_on=rests_on)

    def keep_to_the_rule(self) -> None:
        """Settings that its author did not choose may be to blame for anything else."""
        for fault in self.findings.faults:
            if fault.check not in _RULE_CHECKS:
                self.findings.withdraw(fault.id)
                self.doubts[fault.check] = f"with settings that tdcheck chose, it {fault.message}"
