"""The `tdcheck` command. Commands import what they need as they run, to start quickly."""

import io
import sys

import typer

from tdcheck.isolation.termination import exit_cleanly_on_termination
from tdcheck.ui import spelling
from tdcheck.ui.commands import check, grade, reproduce, solve

app = typer.Typer(
    help="Decide whether tabular reinforcement-learning code is right, and name the bug.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    check.check,
    grade.init,
    grade.handout,
    grade.grade,
    grade.gradescope,
    solve.solve,
    reproduce.reproduce,
):
    app.command()(command)


def main() -> None:
    # A redirected stream may have a narrow encoding, such as cp1252, that lacks α and →.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=spelling.HANDLER)
    exit_cleanly_on_termination()
    app()
