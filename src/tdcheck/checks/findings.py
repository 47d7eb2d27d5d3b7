"""What the checks have found so far about one target."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from tdcheck.checks.catalogue import FAULTS, WARNINGS, Fault
from tdcheck.checks.lab import Stopped
from tdcheck.model.report import Finding, Status
from tdcheck.model.run import Crash

MISUSES = {"stepped after": "step-after-end", "stepped before": "no-reset"}


@dataclass
class Findings:
    statuses: dict[str, Status] = field(default_factory=dict)
    faults: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    variants: list[str] = field(default_factory=list)
    inferred: dict[str, float] = field(default_factory=dict)
    cause: str = ""

    def settle(self, check: str, status: Status = "pass") -> None:
        """The first word on a check stands, unless it fails or is left open later."""
        self.statuses.setdefault(check, status)

    def fail(
        self,
        fault: Fault | str,
        evidence: Iterable[str] = (),
        *,
        message: str = "",
        check: str = "",
        at: Crash | None = None,
    ) -> None:
        fault = FAULTS[fault] if isinstance(fault, str) else fault
        check, at = check or fault.check, at or Crash("")
        self.statuses[check] = "fail"
        finding = Finding(
            id=fault.id,
            message=message or fault.message,
            check=check,
            evidence=tuple(evidence),
            help=fault.help,
            file=at.file,
            line=at.line,
            source=at.source,
        )
        if all((f.id, f.message) != (finding.id, finding.message) for f in self.faults):
            self.faults.append(finding)

    def warn(self, warning: str, message: str = "") -> None:
        if all(finding.id != warning for finding in self.warnings):
            entry = WARNINGS[warning]
            self.warnings.append(
                Finding(id=warning, message=message or entry.message, check=entry.check)
            )

    def note(self, *variants: str) -> None:
        self.variants += [variant for variant in variants if variant not in self.variants]

    def leave_open(self, check: str, cause: str) -> None:
        if self.statuses.get(check) != "fail":
            self.statuses[check] = "unchecked"
            self.cause = self.cause or cause

    def stopped(self, check: str, stop: Stopped) -> None:
        crash = stop.crash
        if stop.ending == "undriven":
            self.leave_open(check, crash.message)
        elif stop.ending == "misuse":
            fault = MISUSES.get(" ".join(crash.message.split()[:2]), "invalid-action")
            self.fail(fault, [crash.message], at=crash)
        elif stop.ending == "hung":
            self.fail("hang", [crash.message], check=check, at=crash)
        else:
            self.fail("crash", message=f"crashes with {crash.message}", check=check, at=crash)

    @contextmanager
    def checking(self, check: str) -> Iterator[None]:
        """A run that does not finish costs the check that asked for it."""
        try:
            yield
        except Stopped as stop:
            self.stopped(check, stop)
            self.settle(check, "blocked")
        else:
            self.settle(check)
