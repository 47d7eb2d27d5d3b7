"""Adds a verified fix to a failing report, by checking edited copies as the original was."""

from __future__ import annotations

import os
from pathlib import Path

from msgspec.structs import replace

from tdcheck.algorithms import ALGORITHMS
from tdcheck.algorithms.methods import METHODS
from tdcheck.examining import examine_file
from tdcheck.model.options import Options
from tdcheck.model.report import Report
from tdcheck.model.warrant import FROM_TEXT
from tdcheck.repository.targets import FileJob
from tdcheck.verdict.conviction import convict


def with_fix(report: Report, job: FileJob, options: Options) -> Report:
    faults = tuple(fault for fault in report.faults if fault not in report.warnings)
    is_unloaded = report.target == job.label  # then all that the edited file holds must pass
    name = None if is_unloaded else report.target.removeprefix(f"{job.label}:")
    if not (options.find_fix and faults) or name == report.target:
        return report
    from tdcheck.repair import find_fix
    from tdcheck.repair.search import moved_line
    from tdcheck.symbolic.verdicts import by_text_alone

    # Only the start that showed the fault is made again. Past a crash, another may show more.
    crashes = any(fault.id == "crash" for fault in faults)
    entry = "" if crashes else report.entry
    plain = replace(options, strict=False, convergence=False, thorough=False, entry=entry)
    # An own run that showed nothing is slow, and is made again only for an edit that probes pass.
    is_driven = not (report.entry or is_unloaded)
    # A table and a method each have their own tracer, and the other's run would say nothing.
    is_tabular = report.algorithm in ALGORITHMS and not crashes
    traces = True if report.algorithm in METHODS else False if is_tabular else None

    def recheck(copy: Path, seed: int, diagnose: bool) -> Report | None:
        again = job._replace(path=os.fspath(copy), name=name, search=())
        watches = not traces and (diagnose or not is_driven)
        trial = replace(plain, seed=seed, diagnoses=diagnose, watches=watches, traces=traces)
        try:
            reports = examine_file(again, trial)
        except (LookupError, ValueError):
            return None
        alike = (each for each in reports if is_unloaded or each.target == report.target)
        return min(alike, key=lambda each: (not each.faults, bool(each)), default=None)

    def reread(copy: Path, seed: int, diagnose: bool) -> Report | None:
        line = moved_line(copy, report.line, Path(job.path).read_bytes(), copy.read_bytes())
        evidence = by_text_alone(copy, line)
        return convict(evidence, target=report.target) if evidence else None

    mended = find_fix(
        replace(report, faults=faults), job.path, reread if FROM_TEXT in report.reading else recheck
    )
    by_strictness = tuple(fault for fault in report.faults if fault in report.warnings)
    return replace(mended, faults=mended.faults + by_strictness)
