"""Joins what a file's text shows with what running it showed, which always comes first."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from tdcheck.algorithms.methods import METHODS
from tdcheck.model.evidence import Evidence
from tdcheck.model.own_run import SCRIPT
from tdcheck.model.warrant import FROM_TEXT, Reading, Warrant
from tdcheck.symbolic.reading import Written, read_updates
from tdcheck.verdict.conviction import convict
from tdcheck.verdict.merging import Examined, as_warning, encloses


def with_text(found: Sequence[Examined], file: Path) -> list[Examined]:
    verdicts = [convict(each.evidence, target="").verdict for each in found]
    passed = [each for each, verdict in zip(found, verdicts, strict=True) if verdict == "pass"]
    # A made-up world may have been too brief to show a fault.
    trusted = [each for each in passed if not each.evidence.reading.is_made_up]
    kept = list(found)
    for written in [] if "fail" in verdicts else read_updates(file):
        faults = [seen for seen in written.observations if seen.kind != "crash" or not passed]
        if any(each.evidence.reading.line == written.spot.line for each in trusted):
            # A run shows every weight of an update, but only a sample of its random actions.
            faults = [seen for seen in faults if seen.finding.check == "exploration"]
            trusted = [
                e for e in trusted if not faults or e.evidence.reading.line != written.spot.line
            ]
        if not faults:
            continue
        around = [e for e in kept if encloses(e.name, written.spot.function or SCRIPT)]
        starting = [e for e in kept if encloses(e.name, written.start or SCRIPT)]
        if is_right := [each for each in starting if each in trusted]:
            name, evidence = is_right[0]
            warning = as_warning(faults[0], "is right as tdcheck ran it, but as it is written it")
            warned = replace(evidence, warnings=(*evidence.warnings, warning))
            return [Examined(name, warned) if each is is_right[0] else each for each in kept]
        open_ones = [each for each in (*around, *starting) if each not in trusted]
        name = open_ones[0].name if open_ones else written.spot.function or SCRIPT
        name = (written.start or SCRIPT) if any(e.name == name for e in trusted) else name
        methods = (e.evidence.algorithm for e in open_ones if e.evidence.algorithm in METHODS)
        algorithm = written.algorithm or next(methods, None)
        failed = replace(_evidence(written, file), observations=(*faults,), algorithm=algorithm)
        kept = [each for each in kept if each not in open_ones]
        return sorted([*kept, Examined(name, failed)], key=lambda each: each.evidence.line)
    return kept


def by_text_alone(file: Path, line: int) -> Evidence | None:
    """Of the update nearest to a line, for an edit that is on trial."""
    updates = read_updates(file)
    nearest = min(updates, key=lambda each: abs(each.spot.line - line), default=None)
    if nearest is None or abs(nearest.spot.line - line) > 2:
        return None
    alike = [each for each in updates if each.spot == nearest.spot]
    return _evidence(max(alike, key=lambda each: len(each.observations)), file)


def _evidence(written: Written, file: Path) -> Evidence:
    return Evidence(
        algorithm=written.algorithm,
        observations=(*written.observations,),
        reading=Reading(otherwise=Warrant("measured"), notes=(FROM_TEXT,)),
        checks={"update": "pass", "terminal": "unchecked"},
        file=str(file),
        line=written.spot.line,
    )
