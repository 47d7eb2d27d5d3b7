"""Examines submissions on several cores. A worker's death costs only the submission it held."""

from __future__ import annotations

import contextlib
import multiprocessing
import signal
import sys
import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import NamedTuple

from tdcheck.grading.download import Download
from tdcheck.grading.errors import UsageError
from tdcheck.grading.examiner import Examiner, Job, Record, unchecked
from tdcheck.grading.intake import Submission
from tdcheck.isolation.limits import collect_rarely
from tdcheck.isolation.sandbox import Unconfined
from tdcheck.isolation.scratch import temporary_folder


class Pile(NamedTuple):
    download: Path
    records: Path  # where each student's verdicts are kept


def examine_all(
    job: Job, pile: Pile, submissions: Sequence[Submission], jobs: int
) -> Generator[tuple[int, Record], None, None]:
    """Each submission's index and record, as they finish."""
    with temporary_folder() as workroom:
        if jobs > 1 and len(submissions) > 1:
            yield from _in_workers(job, pile, submissions, jobs, workroom)
        else:
            with _examining(job, pile, workroom) as examine:
                yield from enumerate(map(examine, submissions))


@contextlib.contextmanager
def _examining(job: Job, pile: Pile, workroom: Path) -> Iterator[Callable[[Submission], Record]]:
    with (
        contextlib.closing(Download(pile.download)) as download,
        contextlib.closing(Examiner(job, workroom)) as examiner,
    ):
        yield lambda submission: examiner.examine(download, submission, pile.records)


def _in_workers(
    job: Job, pile: Pile, submissions: Sequence[Submission], jobs: int, workroom: Path
) -> Iterator[tuple[int, Record]]:
    context = multiprocessing.get_context("spawn")
    waiting = list(range(len(submissions)))[::-1]
    workers: dict[Connection, BaseProcess] = {}
    held: dict[Connection, int] = {}
    try:
        while waiting or held:
            while waiting and len(held) < jobs:
                line = next((line for line in workers if line not in held), None)
                if line is None:
                    line, theirs = context.Pipe()
                    worker = context.Process(target=_work, args=(theirs, job, pile, workroom))
                    worker.start()
                    theirs.close()
                    workers[line] = worker
                held[line] = waiting.pop()
                with contextlib.suppress(OSError):  # its death shows when we next listen
                    line.send(submissions[held[line]])
            ready = wait(list(held))
            for line in [line for line in held if line in ready]:
                try:
                    answer = line.recv()
                except (EOFError, OSError):
                    workers.pop(line).join()
                    cause = "the process that was grading it died; grade again to retry"
                    answer = Record(attempts=unchecked(job.assignment, cause))
                if isinstance(answer, Exception):
                    raise answer
                yield held.pop(line), answer
    finally:
        for line, process in workers.items():
            line.close()
            if line in held:
                process.kill()
        for process in workers.values():
            process.join()


def _work(line: Connection, job: Job, pile: Pile, workroom: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    if sys.platform == "linux":
        from tdcheck.isolation.kernel import die_with_parent

        die_with_parent()
    tempfile.tempdir = str(workroom)
    collect_rarely()
    try:
        with _examining(job, pile, workroom) as examine:
            while True:
                line.send(examine(line.recv()))
    except (EOFError, ConnectionError):
        pass
    except (OSError, Unconfined, UsageError) as error:
        line.send(error)
