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
_LINE = re.compile(r"(?:(?<=\()line|(?<=, at )line|^Line) (\d+)")
_TEMPORARY = r"tdcheck-\w{8}[/\\]"


def as_attempt(evidence: Evidence, name: str, code: Code, folder: Path) -> Attempt:
    report = convict(evidence, target=name)

    files = code.files
    home = [file for path, file in files.items() if path == report.file or len(files) == 1]

    def tidy(text: str) -> str:
        """Bounded, and free of this run's temporary paths and of the loader's numbers for lines."""
        text = text[:_MAX_TEXT].encode(errors="replace").decode()
        if home and home[0].is_notebook:
            text = _LINE.sub(lambda at: home[0].place(int(at[1])), text)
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

    return Attempt(
        outcome=report.verdict,
        target=tidy(name),
        checks=report.checks,
        faults=tuple(remark(fault, report.file, report.line) for fault in report.faults),
        warnings=tuple(map(remark, report.warnings)),
        variants=report.variants,
        reading=tuple(map(tidy, report.reading[:_MAX_LINES])),
        cause=tidy(report.cause),
        remedy=tidy(report.remedy),
    )
