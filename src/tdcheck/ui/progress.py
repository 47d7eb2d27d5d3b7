"""A progress bar, for a terminal only."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from tdcheck.repository.sweep import Progress


@contextlib.contextmanager
def progress_bar() -> Iterator[Progress]:
    """It appears when the first of several files is done, and leaves nothing behind."""
    with contextlib.ExitStack() as stack:
        shown: list[Any] = []

        def show(done: int, total: int) -> None:
            if not shown and done < total and sys.stderr.isatty():
                shown.append(stack.enter_context(_bar()))
                shown[0].add_task("Checking")
            for bar in shown:
                bar.update(bar.task_ids[0], completed=done, total=total)

        yield show


def _bar() -> Any:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        "{task.description}",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
    )
