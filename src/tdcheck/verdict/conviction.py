"""The only source of `fail`. An observation convicts if all that it rests on is warranted."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from tdcheck.model.evidence import Evidence, Kind, Observation
from tdcheck.model.report import Finding, Report, Status, Verdict
from tdcheck.model.warrant import Reading, Source, Warrant

MAY_CONVICT: Mapping[Source, tuple[Kind, ...]] = {
    "stated": ("named", "local", "mismatch", "crash"),
    "observed": ("named", "local", "crash"),
    "measured": ("named",),
    "guessed": (),
}
# A pass needs these to have been seen, where the algorithm has them.
ESSENTIAL = {"update": "its update", "terminal": "the end of an episode"}


def lacking(observation: Observation, reading: Reading) -> Warrant | None:
    """The first assumption behind an observation that is too weak for it."""
    warrants = map(reading.warrant, observation.rests_on)
    return next((w for w in warrants if observation.kind not in MAY_CONVICT[w.source]), None)


def convict(evidence: Evidence, *, target: str, seed: int = 0, strict: bool = False) -> Report:
    """`strict` makes faults of warnings, as the user asked."""
    weighed = [(seen.finding, lacking(seen, evidence.reading)) for seen in evidence.observations]
    faults = [finding for finding, doubt in weighed if doubt is None]
    doubted = [(finding, doubt) for finding, doubt in weighed if doubt is not None]
    faults += evidence.warnings * strict

    cause, remedy = evidence.cause or _unseen(evidence.checks), evidence.remedy
    if doubted:
        cause, remedy = _doubt(*doubted[0])
    verdict: Verdict = "fail" if faults else "unchecked" if cause else "pass"
    unreached: Status = "blocked" if faults else "unchecked" if cause else "inapplicable"
    checks = {
        c: unreached if status == "blocked" else status for c, status in evidence.checks.items()
    }
    checks |= {finding.check: "unchecked" for finding, _ in doubted}
    checks |= {fault.check: "fail" for fault in faults}
    return Report(
        target=target,
        algorithm=evidence.algorithm,
        verdict=verdict,
        faults=tuple(faults),
        warnings=evidence.warnings,
        variants=evidence.variants,
        checks=checks,
        inferred=evidence.inferred,
        reading=evidence.reading.notes,
        entry=evidence.reading.entry,
        raised_at=evidence.reading.raised_at,
        cause=cause if verdict == "unchecked" else "",
        remedy=remedy if verdict == "unchecked" else "",
        file=evidence.file,
        line=evidence.line,
        seed=seed,
        demanded=evidence.demanded,
    )


def _unseen(checks: Mapping[str, Status]) -> str:
    missed = [
        what for check, what in ESSENTIAL.items() if checks.get(check) in ("unchecked", "blocked")
    ]
    if not checks:
        return "nothing was seen of it"
    return f"{missed[0]} was not seen" if missed else ""


def _doubt(finding: Finding, warrant: Warrant) -> tuple[str, str]:
    """What was seen, why that is no verdict, and what would make it one."""
    assumed = warrant.assumed or "it was run as its author means it to be"
    place = f" (line {finding.line})" * bool(finding.line)
    seen = (
        "no rule that it knows gives these values"
        if finding.id == "wrong-update"
        else finding.message
    )
    cause = f"as tdcheck ran it: {seen}{place}. That is a fault only if {assumed}"
    shown = "\n".join([finding.source.strip(), *finding.evidence]).strip()
    return cause, "\n\n".join(filter(None, (shown, warrant.remedy)))


def unloaded(message: str, file: str = "", line: int = 0, *, own_fault: bool) -> Evidence:
    """For a file that does not load. It is its `own_fault` if it would load nowhere."""
    evidence = Evidence(cause=message, file=file, line=line)
    if not own_fault:
        return evidence
    text = f"does not load: {message}"
    finding = Finding(id="crash", message=text, check="update", file=file, line=line)
    return replace(evidence, observations=(Observation(finding, "crash", rests_on=()),))
