"""The instructor's commands: `init`, `grade` and `gradescope`."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

import click
from click import option

from tdcheck.grading.layouts import Layout
from tdcheck.ui.progress import progress_bar

_assignment = click.argument("assignment", type=Path)
_seed = option(
    "--seed",
    type=click.IntRange(min=0),
    help="The private seed. By default one is drawn, and kept.",
)
_LISTED = 10


def _say(text: str, err: bool = False) -> None:
    from tdcheck.grading.text import printable

    click.echo(printable(text), err=err)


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
    for line in f"Error: {message}".split("\n"):
        _say(line, err=True)
    raise SystemExit(2)


@click.command()
@click.argument("folder", type=Path, default=".")
@option(
    "--task",
    metavar="ALGORITHM",
    multiple=True,
    help="A task; repeat it. Default: sarsa, q-learning.",
)
@option("--solution", type=Path, metavar="FILE", help="Make the tasks from your model answer.")
@option(
    "--env", metavar="ID|FILE.py:NAME", multiple=True, help="An env that students are promised."
)
def init(folder: Path, task: Sequence[str], solution: Path | None, env: Sequence[str]) -> None:
    """Start an assignment. Writes assignment.toml, the starter code and the handout."""
    from tdcheck.grading import starter

    with _usage_errors():
        if solution:
            texts = starter.from_solution(solution, folder, [*task], [*env])
        else:
            texts = starter.from_algorithms([*task] or ["sarsa", "q-learning"], [*env])
        starter.begin(folder, texts)
    assignment, code = (folder / name for name in texts)
    _say(f"Wrote {assignment} and {code}. Give students the folder {folder / 'handout'}.")
    _say(f"After a change, renew it with:  tdcheck handout {assignment}")
    _say(
        f"Students see their marks with:  tdcheck check {code.name} --assignment {assignment.name}"
    )
    _say(f"You grade them with:            tdcheck grade {assignment} SUBMISSIONS --out results")


@click.command()
@_assignment
@option("--out", type=Path, metavar="DIR", help="Default: handout, beside the assignment.")
def handout(assignment: Path, out: Path | None) -> None:
    """Write what students need to see their marks. It holds nothing secret."""
    from tdcheck.grading.handout import HANDOUT, write_handout

    out = out or assignment.parent / HANDOUT
    with _usage_errors():
        for path in write_handout(assignment, out):
            _say(f"Note: a file that you had edited is kept as {path}")
    _say(f"Wrote {out}.")


def self_check(targets: list[str], assignment: Path, as_json: bool) -> NoReturn:
    """`check --assignment`. Exits 0 for full marks, 3 if only a review could give them, else 1."""
    from tdcheck.grading.self_check import marks

    with _usage_errors():
        own = marks(*targets, assignment=assignment)
    click.echo(json.dumps(own.as_json(), indent=2) if as_json else str(own))
    raise SystemExit(1 if own.has_lost_marks else 0 if own.is_final else 3)


@click.command()
@_assignment
@click.argument("submissions", type=Path)
@option("--out", type=Path, metavar="DIR", required=True, help="The folder for the results.")
@option("--worksheet", type=Path, metavar="CSV", help="Moodle's grading worksheet, to fill in.")
@option("--gradebook", type=Path, metavar="CSV", help="Canvas's gradebook export, for its scale.")
@option("--roster", type=Path, metavar="CSV", help="The class list, to add who is missing.")
@option(
    "--layout",
    type=click.Choice(Layout, case_sensitive=False),
    help="How the download is laid out, if its names do not tell.",
)
@_seed
@option("--jobs", type=click.IntRange(min=1), help="Submissions at a time. Default: all cores.")
@option(
    "--trust-submissions",
    "trust",
    is_flag=True,
    help="Grade even where the system cannot confine the code.",
)
def grade(out: Path, **given: Any) -> None:
    """Grade a class, from a folder or zip, plain or as exported.

    Run it again to resume, or to regrade what has changed.
    """
    from tdcheck.grading.course import Order, grade_class

    try:
        with _usage_errors(), progress_bar() as progress:
            outcome = grade_class(Order(out=out, **given), progress)
    except KeyboardInterrupt:
        _say("Interrupted. The same command resumes from here.", err=True)
        raise SystemExit(130) from None
    marks = outcome.results.students
    held = [mark for mark in marks if not mark.is_final]
    _say(f"Students: {len(marks)}. Unchanged: {outcome.unchanged}. To review: {len(held)}.")
    for mark in held[:_LISTED]:
        _say(f"  {mark.student.name}: {'; '.join(mark.reasons)}")
    if len(held) > _LISTED:
        _say(f"  and {len(held) - _LISTED} more, listed in index.html")
    if held:
        _say(f"Settle each in {out / 'overrides.csv'}, and run this again.")
    for remark in outcome.remarks:
        _say(f"Note: {remark}")
    _say(f"In {out}: {', '.join(outcome.files)}, and a page for each student in students/")


@click.command()
@_assignment
@option("--out", type=Path, metavar="ZIP", default="autograder.zip", help="The zip to write.")
@option("--requirements", type=Path, metavar="FILE", help="Further packages for students.")
@_seed
def gradescope(assignment: Path, out: Path, requirements: Path | None, seed: int | None) -> None:
    """Build the autograder zip to upload to Gradescope."""
    from tdcheck.grading.gradescope import build

    with _usage_errors():
        build(assignment, out, seed, requirements)
    _say(f"Wrote {out}. It holds the private seed, so keep it from students.")
