"""What the checks have found so far about one target."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from tdcheck.checks.catalogue import FAULTS, WARNINGS, Fault
from tdcheck.checks.lab import Stopped
from tdcheck.model.evidence import Kind, Observation
from tdcheck.model.report import Finding, Status
from tdcheck.model.run import Crash
from tdcheck.model.warrant import ALGORITHM, CALL, INPUTS, TABLE, WORLD

_RATES = ("alpha", "gamma", "n", "policy", "target_policy")
# What a check takes for granted, besides the call and the inputs.
PREMISES = {"protocol": ("episodes", "steps", "budget"), "exploration": (TABLE, "epsilon")}


@dataclass
class Findings:
    statuses: dict[str, Status] = field(default_factory=dict)
    observations: list[Observation] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    variants: list[str] = field(default_factory=list)
    inferred: dict[str, float] = field(default_factory=dict)
    cause: str = ""

    @property
    def faults(self) -> list[Finding]:
        """What has been observed, whether or not it will prove to be warranted."""
        return [observation.finding for observation in self.observations]

    def is_faulted(self, check: str) -> bool:
        return any(fault.check == check for fault in self.faults)

    def withdraw(self, fault: str) -> None:
        self.observations = [seen for seen in self.observations if seen.finding.id != fault]

    def settle(self, check: str, status: Status = "pass") -> None:
        """The first word on a check stands, unless it is left open later."""
        self.statuses.setdefault(check, status)

    def observe(
        self,
        fault: Fault | str,
        evidence: Iterable[str] = (),
        *,
        message: str = "",
        check: str = "",
        at: Crash | None = None,
        kind: Kind | None = None,
        rests_on: tuple[str, ...] | None = None,
        also: tuple[str, ...] = (),
    ) -> None:
        """Only `convict` decides whether it counts. `also` adds to the usual premises."""
        fault = FAULTS[fault] if isinstance(fault, str) else fault
        check, at = check or fault.check, at or Crash("")
        self.settle(check)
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
            kind = kind or fault.kind
            parts = _premises(finding, kind) if rests_on is None else rests_on
            self.observations.append(Observation(finding, kind, parts + also))

    def warn(self, warning: str, message: str = "", evidence: Iterable[str] = ()) -> None:
        if all(finding.id != warning for finding in self.warnings):
            entry = WARNINGS[warning]
            self.warnings.append(
                Finding(
                    id=warning,
                    message=message or entry.message,
                    check=entry.check,
                    evidence=tuple(evidence),
                )
            )

    def note(self, *variants: str) -> None:
        self.variants += [variant for variant in variants if variant not in self.variants]

    def leave_open(self, check: str, cause: str) -> None:
        if not self.is_faulted(check):
            self.statuses[check] = "unchecked"
            self.cause = self.cause or cause

    def stopped(self, check: str, stop: Stopped) -> None:
        crash = stop.crash
        if stop.ending == "undriven":
            self.leave_open(check, crash.message)
        elif stop.ending == "misuse":
            self.observe(crash.misuse or "invalid-action", [crash.message], at=crash)
        elif stop.ending == "hung":
            self.observe("hang", [crash.message], check=check, at=crash)
        else:
            message, parts = f"crashes with {crash.message}", () if crash.unavoidable else None
            self.observe("crash", message=message, check=check, at=crash, rests_on=parts)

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


def _premises(finding: Finding, kind: Kind) -> tuple[str, ...]:
    if kind == "crash":
        return WORLD, CALL
    parts = CALL, INPUTS, *PREMISES.get(finding.check, (TABLE, *_RATES))
    is_held_to_rule = finding.id == "wrong-update" or finding.check == "exploration"
    return (*parts, ALGORITHM) if is_held_to_rule else parts
