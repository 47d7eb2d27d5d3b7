"""The outcome of `tdcheck check` as text: one report in full, or many in brief."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from tdcheck.model.report import Finding, Report
from tdcheck.repository.sweep import SweepOutcome
from tdcheck.ui import rendering
from tdcheck.ui.places import shortened
from tdcheck.ui.rendering import Line

EXIT_CODES = {"fail": 1, "unchecked": 3}  # in order of precedence
_COUNTED = {"fail": "failed", "unchecked": "unchecked", "accepted": "accepted", "pass": "passed"}
_NAMED = 5


def exit_code(outcome: SweepOutcome) -> int:
    standings = {report.standing for report in outcome.reports}
    return next((code for verdict, code in EXIT_CODES.items() if verdict in standings), 0)


def counts(outcome: SweepOutcome) -> dict[str, int]:
    found = Counter(report.standing for report in outcome.reports)
    return {word: found[standing] for standing, word in _COUNTED.items()}  # type: ignore[index]


def lines(outcome: SweepOutcome, *, verbose: bool) -> Iterator[Line]:
    is_one_file = outcome.files <= 1 and not outcome.left_out
    if verbose or is_one_file:
        for index, report in enumerate(outcome.reports):
            yield from [Line("")] * bool(index)
            yield from rendering.lines(report)
    else:
        yield from _brief(outcome.reports)
    for entry in outcome.unused:
        yield Line(f"Accepted in the settings, but not found: {entry}", "yellow")
    if len(outcome.reports) > 1 or not is_one_file:
        yield Line("")
        yield from _totals(outcome, verbose)


def _brief(reports: list[Report]) -> Iterator[Line]:
    """The failures come last, where the terminal leaves them in sight."""
    for standing in ("pass", "accepted", "unchecked"):
        for report in reports:
            if report.standing == standing and report.faults:
                yield from (
                    line for f in report.faults for line in rendering.fault_lines(report, f)
                )
            elif report.standing == standing:
                yield rendering.headline(report)
    if any(report.standing == "unchecked" and report.remedy for report in reports):
        yield Line("  To see what would settle one, check its file alone or add --verbose.", "dim")
    warned: dict[str, list[tuple[Report, Finding]]] = defaultdict(list)
    for report in reports:
        for warning in rendering.open_warnings(report):
            warned[warning.id].append((report, warning))
    for (first, warning), *others in warned.values():
        yield Line("")
        yield Line(shortened(first.target))
        yield from rendering.warning_lines(warning)
        if others:
            names = [shortened(report.target) for report, _ in others]
            yield Line(f"  Likewise: {', '.join(names)}")
    for report in reports:
        if report.standing == "fail":
            yield Line("")
            strict = tuple(warning for warning in report.warnings if warning in report.faults)
            yield from rendering.lines(replace(report, warnings=strict))


def _totals(outcome: SweepOutcome, verbose: bool) -> Iterator[Line]:
    reasons: dict[str, list[str]] = defaultdict(list)
    for path, reason in outcome.left_out:
        reasons[reason].append(shortened(path))
    for reason, paths in reasons.items():
        yield Line(f"Left out, {reason}: {_some(paths, verbose)}", "dim")
    tally = ", ".join(f"{count} {word}" for word, count in counts(outcome).items() if count)
    files = f"{outcome.files} file{'s' * (outcome.files != 1)}"
    files += f" ({outcome.from_cache} unchanged)" * bool(outcome.from_cache)
    left_out = f"; {len(outcome.left_out)} left out" * bool(outcome.left_out)
    colour = {0: "green", 1: "red", 3: "yellow"}[exit_code(outcome)]
    yield Line(f"{tally} in {files}{left_out}", colour)


def _some(paths: Sequence[str], verbose: bool) -> str:
    if verbose or len(paths) <= _NAMED:
        return ", ".join(paths)
    return f"{', '.join(paths[:_NAMED])} and {len(paths) - _NAMED} more"
