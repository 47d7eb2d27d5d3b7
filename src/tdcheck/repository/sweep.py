"""From the targets that the user named to one outcome: reports, and what was left out."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tdcheck.model.options import Options
from tdcheck.model.report import Report
from tdcheck.repository import pool
from tdcheck.repository.cache import Cache
from tdcheck.repository.importers import importers_of, reading_projects_once
from tdcheck.repository.pool import FileTask, Result
from tdcheck.repository.repeats import each_once
from tdcheck.repository.settings import ProjectSettings, TargetRule
from tdcheck.repository.targets import FileJob, jobs_for
from tdcheck.repository.walking import LeftOut, Selection

Progress = Callable[[int, int], None]  # takes how many files are done, and how many there are


class Plan(NamedTuple):
    """How to go about it. The defaults are those of the Python API."""

    selection: Selection = Selection()
    settings: ProjectSettings = ProjectSettings()
    workers: int = 1
    cache: Cache | None = None
    progress: Progress = lambda done, total: None


class SweepOutcome(Struct, frozen=True):
    reports: list[Report]
    left_out: list[LeftOut]
    files: int
    from_cache: int
    unused: list[str]  # accepted findings that were not found


def sweep(targets: Sequence[tuple[str, str | None]], options: Options, plan: Plan) -> SweepOutcome:
    """Raises FileNotFoundError, LookupError or ValueError for a target or option that is wrong."""
    found = {target: jobs_for(*target, plan.selection) for target in targets}
    jobs = _each_once(job for own, _ in found.values() for job in own)
    planned = [(job, task) for job in jobs for task in _tasks(job, options, plan.settings)]
    with reading_projects_once():
        results, from_cache = _results([task for _, task in planned], plan)
    _require_bindings_used(results.values(), options)

    reports: dict[FileJob, list[Report]] = {job: [] for job in jobs}
    opened: dict[FileJob, set[str]] = {job: set() for job in jobs}
    real = functools.cache(os.path.realpath)
    for index, (job, _) in enumerate(planned):
        new, reads, _ = results[index]
        # A task with settings for one name follows its file's, and overrules it.
        renewed = {report.target for report in new}
        kept = [report for report in reports[job] if report.target not in renewed]
        reports[job] = sorted(kept + new, key=lambda report: report.line) if kept else new
        opened[job].update(real(read.path) for read in reads if read.aspect == "content")
    judged = [*each_once(reports, opened)]

    left_out = [each for _, omitted in found.values() for each in omitted]
    reported = {real(job.path) for job, _ in judged}
    for job in jobs:
        if not (job.is_named or real(job.path) in reported):
            left_out.append(
                LeftOut(job.label, "part of a learner" if reports[job] else "no learner")
            )
    for (location, _), (own, _) in found.items():
        if not any(real(job.path) in reported or reports.get(job) for job in own):
            judged.append((FileJob(location, None, location), _no_learner(location, options)))
    return SweepOutcome(
        [_accepting(report, job, plan.settings) for job, report in judged],
        [*dict.fromkeys(left_out)],
        len(jobs),
        len({planned[index][0] for index in from_cache}),
        [*_unused(judged, plan.settings)],
    )


def _identity(job: FileJob) -> tuple[str, str | None]:
    return os.path.realpath(job.path), job.name


def _each_once(jobs: Iterable[FileJob]) -> list[FileJob]:
    """However many targets or links lead to it. The file itself is preferred to a link."""
    chosen: dict[tuple[str, str | None], FileJob] = {}
    for job in jobs:
        rival = chosen.setdefault(_identity(job), job)
        if os.path.islink(rival.path) and not os.path.islink(job.path):
            chosen[_identity(job)] = job
    return [*chosen.values()]


def _tasks(job: FileJob, options: Options, settings: ProjectSettings) -> Iterator[FileTask]:
    rules = [r for r in settings.rules_for(job.path) if r.table.algorithm or r.table.bind]
    names = [job.name] if job.name else dict.fromkeys([None, *(rule.name for rule in rules)])
    for name in names:
        tables = [rule.table for rule in rules if rule.name in (None, name)]
        stated = [options.algorithm, *(table.algorithm for table in reversed(tables))]
        bind = {key: value for table in tables for key, value in table.bind.items()}
        yield FileTask(
            job if name == job.name else job._replace(name=name, is_named=True),
            replace(options, algorithm=next(filter(None, stated), None), bind=bind | options.bind),
        )


def _results(tasks: list[FileTask], plan: Plan) -> tuple[dict[int, Result], list[int]]:
    """Each task's result, and which of them came from the cache."""
    cache = plan.cache
    kept = [cache and cache.get(*task) for task in tasks]
    results = {index: Result(*entry) for index, entry in enumerate(kept) if entry}
    from_cache = [*results]
    due = [index for index in range(len(tasks)) if index not in results]

    def look_ahead() -> None:
        importers_of(Path(tasks[due[0]].job.path).absolute())
        if cache:
            cache.software()

    finishing = pool.results([tasks[index] for index in due], plan.workers, look_ahead)
    with contextlib.closing(finishing):
        for done, (position, result) in enumerate(finishing, 1):
            results[due[position]] = result
            plan.progress(done, len(due))
            if cache:
                cache.put(*tasks[due[position]], result.reports, result.reads)
    if cache and due:
        cache.prune()
    return results, from_cache


def _require_bindings_used(results: Iterable[Result], options: Options) -> None:
    """In a folder a binding need not fit every file, but one that fits none is a slip."""
    refusals = [result.unbound for result in results if result.reports]
    if options.bind and refusals and all(refusals):
        raise ValueError(refusals[0])


def _no_learner(location: str, options: Options) -> Report:
    return Report(
        target=location,
        algorithm=options.algorithm,
        verdict="unchecked",
        cause="no learner was found: nothing in it has the form of a method that tdcheck knows",
        remedy=f"Name one, as in {location}:NAME, or write an adapter (docs/adapters.md).",
        seed=options.seed,
    )


def _rules_on(report: Report, job: FileJob, settings: ProjectSettings) -> Iterator[TargetRule]:
    for rule in settings.rules_for(job.path):
        if rule.name is None or report.target == f"{job.label}:{rule.name}":
            yield rule


def _accepting(report: Report, job: FileJob, settings: ProjectSettings) -> Report:
    rules = _rules_on(report, job, settings)
    reasons = {key: reason for rule in rules for key, reason in rule.table.accept.items()}
    return replace(report, accepted={key: reasons[key] for key in report.ids if key in reasons})


def _unused(judged: list[tuple[FileJob, Report]], settings: ProjectSettings) -> Iterator[str]:
    seen: dict[str, set[str]] = {}
    for job, report in judged:
        for rule in _rules_on(report, job, settings):
            seen.setdefault(rule.key, set()).update(report.ids)
    for key, ids in seen.items():
        accepted = settings.table.targets[key].accept
        yield from (f"{finding} in {key}" for finding in accepted if finding not in ids)
