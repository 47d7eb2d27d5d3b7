"""Checks files, in this process or on several cores."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Sequence
from importlib import import_module
from typing import NamedTuple

from msgspec.structs import replace

from tdcheck.isolation import line, reads
from tdcheck.isolation.limits import collect_rarely
from tdcheck.isolation.proxy import REFUSAL, BadBinding
from tdcheck.isolation.sandbox import Unconfined
from tdcheck.isolation.termination import exit_cleanly_on_termination
from tdcheck.model.options import Options
from tdcheck.model.report import Report
from tdcheck.repository.targets import FileJob

_WAY_OUT = (
    "The code is confined to its project, without its private files or your variables.\n"
    "--allow-read PATH lets it read more, and --trust lifts the confinement (docs/security.md)."
)


class FileTask(NamedTuple):
    job: FileJob
    options: Options


class Result(NamedTuple):
    reports: list[Report]
    reads: set[reads.PathRead]
    unbound: str = ""  # why the bindings did not apply to this file


def usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return min(os.cpu_count() or 1, 60)  # Windows can wait for no more


def results(
    tasks: Sequence[FileTask], workers: int, meanwhile: Callable[[], None]
) -> Generator[tuple[int, Result]]:
    """Each task's index and result, as they finish.

    Working alone, this process mostly waits for children, and calls `meanwhile` in that time.
    """
    if not tasks:
        return
    era = time.monotonic_ns()
    tasks = [FileTask(job._replace(era=era), options) for job, options in tasks]
    if min(workers, len(tasks)) == 1:
        _get_ready(tasks[0].options)
        aside = threading.Thread(target=meanwhile, daemon=True)
        aside.start()
        yield from enumerate(map(_perform, tasks))
        aside.join()
        return
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed

    line.shut_down()  # each worker has a fork server of its own
    # Little is imported yet and no thread runs, so a fork is safe, and saves starting Python.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    pool = ProcessPoolExecutor(min(workers, len(tasks)), context, _enlist)
    try:
        futures = {pool.submit(_perform_in_worker, task): i for i, task in enumerate(tasks)}
        for future in as_completed(futures):
            try:
                yield futures[future], future.result()
            except BrokenExecutor:
                yield futures[future], _lost(tasks[futures[future]], "a process of its own died")
    except BaseException:
        for worker in multiprocessing.active_children():
            worker.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _enlist() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    exit_cleanly_on_termination()
    collect_rarely()
    if sys.platform == "linux":
        from tdcheck.isolation.kernel import die_with_parent

        die_with_parent()


def _perform_in_worker(task: FileTask) -> Result:
    try:
        return _perform(task)
    except SystemExit:  # terminated, and cleaned up by now; the pool would only give it more work
        os._exit(1)


def _get_ready(options: Options) -> None:
    if not options.trust:
        line.warm_up()  # before the slow imports, so that both go on at once
    import_module("tdcheck.fixing")


def _perform(task: FileTask) -> Result:
    job, options = task
    _get_ready(options)
    from tdcheck.algorithms import require_algorithm
    from tdcheck.examining import examine_file
    from tdcheck.fixing import with_fix

    require_algorithm(options.algorithm)
    with reads.collecting() as read:
        try:
            reports = [with_fix(each, job, options) for each in examine_file(job, options)]
            return Result([_with_way_out(each, options) for each in reports], read)
        except BadBinding as error:
            if job.is_named:
                raise
            reports, more, _ = _perform(FileTask(job, replace(options, bind={})))
            return Result(reports, more | {reads.UNKNOWN}, str(error))
        except Exception as error:
            if job.is_named or isinstance(error, Unconfined):
                raise
            return _lost(task, f"{type(error).__name__}: {error}")


def _with_way_out(report: Report, options: Options) -> Report:
    """What the confinement refused, the user may want to allow."""
    if options.trust or not REFUSAL.search(report.cause):
        return report
    return replace(report, remedy=_WAY_OUT)


def _lost(task: FileTask, why: str) -> Result:
    """One file's trouble must not cost the others their verdicts."""
    cause = f"tdcheck could not finish checking this file ({why})"
    report = Report(
        target=task.job.label,
        algorithm=task.options.algorithm,
        verdict="unchecked",
        cause=cause,
        file=os.path.abspath(task.job.path),
        seed=task.options.seed,
    )
    return Result([report], {reads.UNKNOWN})
