"""A report as text, for terminals, pytest and notebooks alike."""

from __future__ import annotations

import html
import shlex
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tdcheck.model.report import Finding, Report
from tdcheck.repository.targets import split_target
from tdcheck.ui.places import described, shortened

COLOURS = {"pass": "green", "fail": "red", "unchecked": "yellow"}
DIFF_COLOURS = {"+": "green", "-": "red"}
CSS = {"green": "#1a7f37", "red": "#cf222e", "yellow": "#9a6700", "dim": "gray"}
SYMBOLS = {"alpha": "α", "gamma": "γ", "epsilon": "ε"}


class Line(NamedTuple):
    text: str
    colour: str = ""


def _heading(report: Report, label: str, message: str, file: str, line: int) -> str:
    path, name = split_target(report.target)
    if file or report.file:
        path = described(file or report.file, line or report.line)
    return f"{label}  {name} ({path}): {message}" if name else f"{label}  {path}: {message}"


def fault_lines(report: Report, fault: Finding) -> Iterator[Line]:
    if reason := report.accepted.get(fault.id):
        yield Line(_heading(report, "ACCEPTED", f"{fault.id}: {reason}", fault.file, fault.line))
        return
    yield Line(
        _heading(report, "FAIL", f"{fault.message} [{fault.id}]", fault.file, fault.line), "red"
    )
    for paragraph in ([fault.source.strip()] * bool(fault.source), fault.listing, fault.evidence):
        if paragraph:
            yield Line("")
            yield from (Line(f"  {text}") for text in paragraph)
    if fault.help:
        yield Line("")
        yield Line(f"  {fault.help}")


def fix_lines(report: Report) -> Iterator[Line]:
    if report.diff:
        unseen = f", but {report.unseen_by_fix} was not seen" * bool(report.unseen_by_fix)
        yield Line(f"  Fix (with it every check passes{unseen}; `tdcheck check --fix` applies it):")
        yield from (Line(f"    {text}", DIFF_COLOURS.get(text[:1], "")) for text in report.diff)
        yield Line("")


def reproduction(report: Report) -> Line:
    path, name = split_target(report.target)
    held = f" --as {report.algorithm}" if report.demanded else ""
    strict = " --strict" if any(warning in report.faults for warning in report.warnings) else ""
    strict += " --thorough" * report.thorough
    held += "".join(f" --bind {shlex.quote(each)}" for each in report.bound)
    target = shlex.quote(shortened(path) + (f":{name}" if name else ""))
    return Line(f"  Reproduce: tdcheck check {target}{held}{strict} --seed {report.seed}", "dim")


def headline(report: Report) -> Line:
    """For a report without faults."""
    if reason := report.accepted.get("unchecked"):
        return Line(_heading(report, "ACCEPTED", f"unchecked: {reason}", "", 0))
    message = str(report.algorithm) if report.verdict == "pass" else report.cause
    return Line(_heading(report, report.verdict.upper(), message, "", 0), COLOURS[report.verdict])


def open_warnings(report: Report) -> list[Finding]:
    return [w for w in report.warnings if w not in report.faults and w.id not in report.accepted]


def warning_lines(warning: Finding) -> Iterator[Line]:
    yield Line(f"  Warning: {warning.message} [{warning.id}]", "yellow")
    yield from (Line(f"    {text}") for text in warning.evidence)


def lines(report: Report) -> Iterator[Line]:
    if not report.faults:
        yield headline(report)
        yield from (Line(f"  {text}") for text in report.remedy.splitlines())
    for fault in report.faults:
        yield from fault_lines(report, fault)
        yield Line("")
    yield from fix_lines(report)
    for warning in open_warnings(report):
        yield from warning_lines(warning)
    measured = [f"{SYMBOLS.get(name, name)}={value:g}" for name, value in report.inferred.items()]
    held = [check for check, status in report.checks.items() if status == "pass"]
    unseen = [c for c, status in report.checks.items() if status in ("inapplicable", "unchecked")]
    for label, items, separator in (
        ("Checks that held", held if report.faults else [], ", "),
        ("Not seen", unseen if report.verdict == "pass" else [], ", "),
        ("Variants", report.variants, ", "),
        ("Measured", measured, ", "),
        ("Read as", report.reading, "; "),
    ):
        if items:
            yield Line(f"  {label}: {separator.join(items)}", "dim")
    if report.faults:
        yield reproduction(report)


def printable(text: str) -> str:
    """The code under test chooses some of our text, and must not steer the terminal with it."""
    hidden = ("Cc", "Cf", "Cs")
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in hidden else c for c in text)


def as_text(parts: Iterable[Line]) -> str:
    return "\n".join(printable(line.text) for line in parts)


def as_html(parts: Iterable[Line]) -> str:
    spans = (
        f'<span style="color:{CSS.get(colour, "inherit")}">{html.escape(printable(text))}</span>'
        for text, colour in parts
    )
    return '<pre style="white-space:pre-wrap">' + "\n".join(spans) + "</pre>"
