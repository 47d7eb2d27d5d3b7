"""Check a function or class in this process, or a file in a child process."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from tdcheck.algorithms import require_algorithm
from tdcheck.model.report import Finding, Report
from tdcheck.verdict.judging import judge

Location = str | os.PathLike[str]


def check(
    target: Any,
    *,
    algorithm: str | None = None,
    seed: int = 0,
    strict: bool = False,
    convergence: bool = False,
    bind: Mapping[str, object] | None = None,
) -> Report:
    """Check one learner: a function, a class, an adapter, or "PATH:NAME".

    `algorithm` holds the code to that algorithm; otherwise any right one passes. `strict` fails
    it for warnings. `bind` maps parameter names to roles or values, where we misread them.
    """
    options: dict[str, Any] = {"algorithm": algorithm, "seed": seed, "convergence": convergence}
    if isinstance(target, str | os.PathLike):
        path, name = split_target(os.fspath(target))
        reports = check_file(path, name, strict=strict, bind=bind, **options)
        if len(reports) > 1:
            names = ", ".join(report.target for report in reports)
            raise ValueError(f"{path} has several learners; name one or use check_file: {names}")
        return reports[0]
    from tdcheck.drive import subject_for

    subject = subject_for(target, bind)
    report = judge(subject, target=subject.name, **options)
    if report.file:
        report = replace(report, target=f"{report.file}:{subject.name}")
    return _strictly(report) if strict else report


def check_file(
    path: Location,
    name: str | None = None,
    *,
    algorithm: str | None = None,
    seed: int = 0,
    strict: bool = False,
    convergence: bool = False,
    bind: Mapping[str, object] | None = None,
) -> list[Report]:
    """Check `name`, or every learner, in a file, notebook, package or module.

    Raises FileNotFoundError for a path that does not exist, and LookupError for such a name.
    """
    from tdcheck.isolation import LoadFailure, open_subjects

    path = os.fspath(path)
    require_algorithm(algorithm)
    if not (os.path.exists(path) or _is_module(path)):
        raise FileNotFoundError(f"there is no file, folder or module named {path}")
    options: dict[str, Any] = {"algorithm": algorithm, "seed": seed}
    target = f"{path}:{name}" if name else path
    try:
        with open_subjects(path, name, overrides=dict(bind or {})) as subjects:
            reports = [
                judge(each, target=f"{path}:{each.name}", convergence=convergence, **options)
                for each in subjects
            ]
    except LoadFailure as failure:
        if not failure.own_fault:
            return [Report(target=target, verdict="unchecked", cause=failure.message, **options)]
        where: dict[str, Any] = {"file": failure.file, "line": failure.line}
        fault = Finding(
            id="crash", message=f"does not load: {failure.message}", check="update", **where
        )
        return [Report(target=target, verdict="fail", faults=(fault,), **options, **where)]
    cause = "no learner was found: nothing in it steps an env, updates a table or solves a model"
    remedy = f"Name one, as in {path}:NAME, or write an adapter (docs/adapters.md)."
    nothing = Report(target=target, verdict="unchecked", cause=cause, remedy=remedy, **options)
    return [_strictly(report) if strict else report for report in reports] or [nothing]


def split_target(target: str) -> tuple[str, str | None]:
    """PATH or PATH:NAME. A path may hold colons itself, as on Windows."""
    match = re.fullmatch(r"(.+):([\w.]+)", target)
    return (match[1], match[2]) if match and not os.path.exists(target) else (target, None)


def _is_module(name: str) -> bool:
    from importlib.util import find_spec

    top = name.partition(".")[0]
    if name.endswith((".py", ".ipynb")) or not all(map(str.isidentifier, name.split("."))):
        return False
    return os.path.isdir(top) or os.path.isfile(f"{top}.py") or find_spec(top) is not None


def _strictly(report: Report) -> Report:
    if not report.warnings:
        return report
    failed: dict[str, Any] = {warning.check: "fail" for warning in report.warnings}
    faults = (*report.faults, *report.warnings)
    return replace(report, verdict="fail", faults=faults, checks=report.checks | failed)
