"""The outcome of `tdcheck check` for programs: JSON, SARIF 2.1.0 and GitHub's annotations."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

import msgspec

from tdcheck.model.report import Finding, Report
from tdcheck.repository.sweep import SweepOutcome
from tdcheck.repository.targets import split_target
from tdcheck.ui import places, summary
from tdcheck.ui.rendering import printable

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_IN_MESSAGES = {ord("%"): "%25", ord("\r"): "%0D", ord("\n"): "%0A"}
_IN_PROPERTIES = _IN_MESSAGES | {ord(":"): "%3A", ord(","): "%2C"}


class Alert(NamedTuple):
    """A fault, a warning or an `unchecked`, at the line of the file that a code host shows."""

    id: str
    level: Literal["error", "warning"]
    learner: str
    text: str
    path: str
    line: int
    accepted: str  # the reason, if it is


def as_json(outcome: SweepOutcome) -> str:
    document = {
        "results": msgspec.to_builtins(outcome.reports),
        "left_out": [each._asdict() for each in outcome.left_out],
        "summary": summary.counts(outcome) | {"files": outcome.files, "cached": outcome.from_cache},
    }
    return json.dumps(document, indent=2)


def _alerts(outcome: SweepOutcome) -> Iterator[Alert]:
    for report in outcome.reports:
        findings = [*dict.fromkeys((*report.faults, *report.warnings))]
        if report.verdict == "unchecked":
            message = f"unchecked: {report.cause}"
            findings.append(Finding(id="unchecked", message=message, help=report.remedy))
        yield from (_alert(report, finding) for finding in findings)


def _alert(report: Report, finding: Finding) -> Alert:
    target, name = split_target(report.target)
    file, line = finding.file or report.file or target, finding.line or report.line
    heading = f"{name}: {finding.message}" if name else finding.message
    if place := places.in_notebook(file, line):
        heading, line = f"{heading} (cell {place.cell}, line {place.line})", place.line_in_file
    fix = "\n".join(report.diff) if finding in report.faults else ""
    parts = heading, "\n".join(finding.evidence), finding.help, fix
    paragraphs = "\n\n".join(filter(None, parts))
    return Alert(
        id=finding.id,
        level="error" if finding in report.faults else "warning",
        learner=name or "",
        text="\n".join(map(printable, paragraphs.split("\n"))),
        path=places.in_repository(file),
        line=max(line, 1),
        accepted=report.accepted.get(finding.id, ""),
    )


def as_annotations(outcome: SweepOutcome) -> str:
    """Workflow commands, which GitHub Actions shows beside the lines of a pull request."""
    commands = []
    for alert in _alerts(outcome):
        if not alert.accepted:
            given = {"file": alert.path, "line": str(alert.line), "title": f"tdcheck ({alert.id})"}
            listed = ",".join(f"{k}={v.translate(_IN_PROPERTIES)}" for k, v in given.items())
            commands.append(f"::{alert.level} {listed}::{alert.text.translate(_IN_MESSAGES)}")
    return "\n".join(commands)


def as_sarif(outcome: SweepOutcome) -> str:
    from importlib.metadata import version

    alerts = [*_alerts(outcome)]
    rules = [*map(_rule, dict.fromkeys(alert.id for alert in alerts))]
    run = {
        "tool": {"driver": {"name": "tdcheck", "version": version("tdcheck"), "rules": rules}},
        "results": [*map(_result, alerts)],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _rule(name: str) -> dict[str, Any]:
    from tdcheck.algorithms import ALGORITHMS
    from tdcheck.algorithms.methods import METHODS
    from tdcheck.checks.catalogue import FAULTS, WARNINGS
    from tdcheck.targets import faults

    own = (fault for algorithm in (ALGORITHMS | METHODS).values() for fault in algorithm.faults)
    messages = {each.id: each.message for each in faults.FAULTS}
    messages |= {each.id: each.message for each in (*own, *FAULTS.values(), *WARNINGS.values())}
    messages |= {"unchecked": "could not be found right or wrong"}
    text = {"text": f"The code {messages[name]}" if name in messages else name}
    return {"id": name, "shortDescription": text, "fullDescription": text, "help": text}


def _result(alert: Alert) -> dict[str, Any]:
    is_outside = os.path.isabs(alert.path)
    uri = Path(alert.path).as_uri() if is_outside else quote(os.fsencode(alert.path))
    place = {"artifactLocation": {"uri": uri}, "region": {"startLine": alert.line}}
    identity = hashlib.sha256(ascii((uri, alert.learner, alert.id)).encode()).hexdigest()
    result: dict[str, Any] = {
        "ruleId": alert.id,
        "level": alert.level,
        # In a message, [a](b) would be a link, and {0} a placeholder.
        "message": {"text": _literal(alert.text)},
        "locations": [{"physicalLocation": place}],
        "partialFingerprints": {"learner/v1": identity},
    }
    if alert.accepted:
        result["suppressions"] = [{"kind": "external", "justification": alert.accepted}]
    return result


def _literal(text: str) -> str:
    return text.replace("](", "] (").replace("{", "{{").replace("}", "}}")
