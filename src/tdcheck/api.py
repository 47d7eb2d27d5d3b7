"""Check a function or class in this process, or files in child processes."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from tdcheck.model.options import Options
from tdcheck.model.report import Report
from tdcheck.repository.targets import FileJob, split_target

Location = str | os.PathLike[str]


def check(
    target: Any,
    *,
    algorithm: str | None = None,
    seed: int = 0,
    strict: bool = False,
    convergence: bool = False,
    thorough: bool = False,
    find_fix: bool = True,
    bind: Mapping[str, object] | None = None,
    allow_read: Iterable[Location] = (),
    trust: bool = False,
) -> Report:
    """Check one learner: a function, a class, an adapter, or "PATH:NAME".

    `algorithm` holds the code to that algorithm; otherwise any right one passes. `strict` fails
    it for warnings. `bind` maps parameter names to roles or values, where we misread them.
    `thorough` lets Hypothesis search for probes. `find_fix` looks for an edit that mends a failure.
    A path's code is confined to its project and `allow_read`, unless you `trust` it.
    """
    options = _options(**locals())
    if not isinstance(target, str | os.PathLike):
        from tdcheck.examining import examine_object
        from tdcheck.fixing import with_fix

        report = examine_object(target, options)
        return with_fix(report, FileJob(report.file, None, report.file), options)
    path, name = split_target(os.fspath(target))
    reports = _check_location(path, name, options)
    if len(targets := dict.fromkeys(report.target for report in reports)) > 1:
        names = ", ".join(targets)
        raise ValueError(f"{path} has several learners; name one or use check_file: {names}")
    # One function may hold several rules.
    return min(reports, key=lambda report: (not report.faults, bool(report)))


def check_file(
    path: Location,
    name: str | None = None,
    *,
    algorithm: str | None = None,
    seed: int = 0,
    strict: bool = False,
    convergence: bool = False,
    thorough: bool = False,
    find_fix: bool = True,
    bind: Mapping[str, object] | None = None,
    allow_read: Iterable[Location] = (),
    trust: bool = False,
) -> list[Report]:
    """Check `name`, or every learner, in a file, notebook, folder, package or module.

    Raises FileNotFoundError for a path that does not exist, and LookupError for such a name.
    """
    options = _options(**locals())
    return _check_location(os.fspath(path), name, options)


def _options(bind: Any, allow_read: Any, **arguments: Any) -> Options:
    # A lone string taken letter by letter would allow "/".
    places: Any = [allow_read] if isinstance(allow_read, str | os.PathLike) else allow_read
    plain = {name: value for name, value in arguments.items() if name in Options.__struct_fields__}
    return Options(**plain, bind=dict(bind or {}), allow_read=tuple(map(os.path.abspath, places)))


def _check_location(location: str, name: str | None, options: Options) -> list[Report]:
    from tdcheck.repository.sweep import Plan, sweep

    return sweep([(location, name)], options, Plan()).reports
