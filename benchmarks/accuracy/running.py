"""What the three commands share: arguments, parallel checking and printing."""

import argparse
import difflib
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from corpus import Program
from rich.console import Console
from rich.progress import track

import tdcheck
from tdcheck.model.report import Report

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


def check_as_claimed(program: Program, source: str, seed: int) -> Report:
    with saved(program, source) as path:
        (report,) = tdcheck.check_file(path, program.target, algorithm=program.algorithm, seed=seed)
    return report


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
