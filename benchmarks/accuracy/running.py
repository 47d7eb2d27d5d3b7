"""What the three commands share: arguments, parallel checking and printing."""

import argparse
import difflib
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TypeVar

from corpus import Program
from rich.console import Console
from rich.progress import track

import tdcheck
from tdcheck.isolation import open_subjects
from tdcheck.model.evidence import Evidence
from tdcheck.model.report import Report
from tdcheck.model.run import Contract
from tdcheck.verdict.conviction import convict
from tdcheck.verdict.judging import judge

Item = TypeVar("Item")
Result = TypeVar("Result")


def command_line(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("filter", nargs="*", help="keep names or algorithms that contain any")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes to use")
    return parser


def matches(filters: Sequence[str], *texts: str) -> bool:
    return not filters or any(part in text for part in filters for text in texts)


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item], jobs: int) -> list[Result]:
    with ProcessPoolExecutor(jobs) as pool:
        results = pool.map(work, items)
        return list(track(results, total=len(items), console=Console(stderr=True), transient=True))


@contextmanager
def saved(program: Program, source: str) -> Iterator[str]:
    """The path of a scratch copy of `program` with another source."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, program.path.name)
        path.write_text(source, encoding="utf-8")
        yield str(path)


@cache
def contract_of(path: Path, target: str | None) -> Contract | None:
    with open_subjects(str(path), target) as (subject,):
        return subject.profile().contract


def check_as_stated(program: Program, source: str, seed: int) -> Report:
    """As an assignment whose model solution is `program` would check this source."""
    stated = {"contract": contract_of(program.path, program.target)}
    with saved(program, source) as path, open_subjects(path, program.target, **stated) as subjects:
        if len(subjects) != 1:
            return convict(Evidence(cause="it is not one learner"), target=path)
        return judge(subjects[0], target=path, algorithm=program.algorithm, seed=seed, **stated)


def check_as_found(program: Program, source: str, seed: int) -> Report:
    """As `tdcheck check FILE` does. Of several reports, the one that decides its exit code."""
    with saved(program, source) as path:
        reports = tdcheck.check_file(path, seed=seed, find_fix=False)
    return min(reports, key=lambda report: ("fail", "unchecked", "pass").index(report.verdict))


def summary(report: Report) -> str:
    findings = (f"{found.id}: {found.message}" for found in (*report.faults, *report.warnings))
    return "; ".join(filter(None, (report.verdict, report.cause, *findings, *report.variants)))


def show(title: str, *details: str) -> None:
    print(f"\n{title}")
    for line in "\n".join(filter(None, details)).splitlines():
        print(f"    {line}")


def difference(before: str, after: str) -> str:
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), n=2, lineterm="")
    return "\n".join(list(lines)[2:])


def conclude(goals: dict[str, bool], *, partial: bool) -> int:
    """Print each goal and return the exit status. A filtered run is no measure of the goals."""
    print()
    for goal, met in goals.items():
        print(f"{'met   ' if met else 'MISSED'}  {goal}")
    if partial:
        print("These totals cover only what the filter kept.")
    return int(not all(goals.values()))
