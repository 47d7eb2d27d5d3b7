"""The instructor's commands: `init`, `grade` and `gradescope`."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from tdcheck.grading.layouts import Layout

AssignmentFile = Annotated[Path, typer.Argument(metavar="ASSIGNMENT", help="The assignment.toml.")]
Seed = Annotated[
    int | None, typer.Option(min=0, help="The private seed. By default one is drawn, and kept.")
]
_LISTED = 10


def _say(text: str, err: bool = False) -> None:
    from tdcheck.grading.text import printable

    typer.echo(printable(text), err=err)


@contextlib.contextmanager
def _usage_errors() -> Iterator[None]:
    from tdcheck.grading.errors import UsageError
    from tdcheck.isolation.sandbox import Unconfined

    try:
        yield
        return
    except UsageError as error:
        message = str(error)
    except Unconfined as error:
        message = f"a submission could not be confined, so grading has stopped: {error}"
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    _say(f"Error: {message}", err=True)
    raise typer.Exit(2)


@contextlib.contextmanager
def _orderly_ending() -> Iterator[None]:
    """A request to end unwinds as Ctrl-C does, so that no student's code is left lying about."""
    is_main = threading.current_thread() is threading.main_thread()
    names = ("SIGINT", "SIGTERM", "SIGHUP") * is_main
    kinds = [getattr(signal, name) for name in names if hasattr(signal, name)]
    before = {kind: how for kind in kinds if (how := signal.getsignal(kind)) != signal.SIG_IGN}

    def end(received: int, frame: object) -> None:
        for kind in before:
            signal.signal(kind, signal.SIG_IGN)  # a second one must not cut the tidying short
        raise KeyboardInterrupt(received)

    for kind in before:
        signal.signal(kind, end)
    try:
        yield
    except KeyboardInterrupt as interrupt:
        _say("Interrupted. The same command resumes from here.", err=True)
        raise typer.Exit(128 + next(iter(interrupt.args), signal.SIGINT)) from None
    finally:
        for kind, how in before.items():
            signal.signal(kind, how)


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write the files.")] = Path(),
    task: Annotated[
        list[str] | None,
        typer.Option(metavar="ALGORITHM", help="A task; repeat it. Default: sarsa, q-learning."),
    ] = None,
) -> None:
    """Start an assignment: write assignment.toml and the students' starter code."""
    from tdcheck.grading.starter import STARTER, write_starter

    with _usage_errors():
        assignment, starter = write_starter(folder, task or ["sarsa", "q-learning"])
    _say(f"Wrote {assignment} and {starter}.")
    _say(f"Students check themselves with:  tdcheck check {STARTER}")
    _say(f"You grade them with:             tdcheck grade {assignment} SUBMISSIONS --out results")


def grade(
    assignment: AssignmentFile,
    submissions: Annotated[Path, typer.Argument(help="A folder or zip, plain or as exported.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    worksheet: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Moodle's grading worksheet, to fill in.")
    ] = None,
    gradebook: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Canvas's gradebook export, for its scale.")
    ] = None,
    layout: Annotated[
        Layout | None, typer.Option(help="How the download is laid out, if its names do not tell.")
    ] = None,
    seed: Seed = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Submissions at a time. Default: one for each core.")
    ] = None,
    trust: Annotated[
        bool,
        typer.Option(
            "--trust-submissions", help="Grade even where the system cannot confine the code."
        ),
    ] = False,
) -> None:
    """Grade a class. Run it again to resume, or to regrade what has changed."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from tdcheck.grading.course import Order, grade_class

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    line = bar.add_task("Grading", total=None)
    order = Order(
        assignment=assignment,
        submissions=submissions,
        out=out,
        layout=layout,
        worksheet=worksheet,
        gradebook=gradebook,
        seed=seed,
        jobs=jobs,
        trust=trust,
    )
    with _orderly_ending(), _usage_errors(), bar:
        outcome = grade_class(
            order, lambda done, total: bar.update(line, completed=done, total=total)
        )
    marks = outcome.results.students
    held = [mark for mark in marks if mark.status != "graded"]
    _say(f"Students: {len(marks)}. Unchanged: {outcome.unchanged}. To review: {len(held)}.")
    for mark in held[:_LISTED]:
        _say(f"  {mark.student.name}: {'; '.join(mark.reasons)}")
    if len(held) > _LISTED:
        _say(f"  and {len(held) - _LISTED} more, listed in index.html")
    for remark in outcome.remarks:
        _say(f"Note: {remark}")
    _say(f"In {out}: {', '.join(outcome.files)}, and a page for each student in students/")


def gradescope(
    assignment: AssignmentFile,
    out: Annotated[Path, typer.Option(metavar="ZIP", help="The zip to write.")] = Path(
        "autograder.zip"
    ),
    requirements: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Further packages that students may import.")
    ] = None,
    seed: Seed = None,
) -> None:
    """Build the autograder zip to upload to Gradescope."""
    from tdcheck.grading.gradescope import build

    with _usage_errors():
        build(assignment, out, seed, requirements)
    _say(f"Wrote {out}. It holds the private seed, so keep it from students.")
