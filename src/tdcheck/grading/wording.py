"""From evidence to what a student reads: their own files' names and places, and nothing of ours."""

from __future__ import annotations

import re
from pathlib import Path

from tdcheck.grading.inspection import Code
from tdcheck.grading.results import Attempt, Remark
from tdcheck.model.evidence import Evidence
from tdcheck.model.report import Finding
from tdcheck.verdict.conviction import convict

_MAX_TEXT = 2000
_MAX_LINES = 40
_TEMPORARY = r"tdcheck-\w{8}[/\\]"


def as_attempt(evidence: Evidence, name: str, code: Code, folder: Path) -> Attempt:
    report = convict(evidence, target=name)

    def tidy(text: str) -> str:
        """Bounded, and free of this run's temporary paths."""
        text = text[:_MAX_TEXT].encode(errors="replace").decode()
        return re.sub(rf"{re.escape(str(folder))}[/\\]?|{_TEMPORARY}", "", text)

    def remark(finding: Finding, file: str = "", line: int = 0) -> Remark:
        if finding.file in code.files and finding.line:
            file, line = finding.file, finding.line
        place, source = code.quote(file, line)
        return Remark(
            id=finding.id,
            message=tidy(finding.message),
            evidence=tuple(map(tidy, finding.evidence[:_MAX_LINES])),
            help=finding.help,
            place=tidy(place),
            source=tidy(source),
        )

    # A line's number in a notebook is the loader's, which its author cannot find.
    home = [
        file for path, file in code.files.items() if path == report.file or len(code.files) == 1
    ]
    cause = report.cause
    if home:
        cause = re.sub(r"(\(|, at )line (\d+)", lambda at: at[1] + home[0].place(int(at[2])), cause)
    return Attempt(
        outcome=report.verdict,
        target=tidy(name),
        checks=report.checks,
        faults=tuple(remark(fault, report.file, report.line) for fault in report.faults),
        warnings=tuple(map(remark, report.warnings)),
        variants=report.variants,
        reading=tuple(map(tidy, report.reading[:_MAX_LINES])),
        cause=tidy(cause),
        remedy=tidy(report.remedy),
    )
