"""The `tdcheck` command. Commands import what they need as they run, to start quickly."""

import typer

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
    grade.grade,
    grade.gradescope,
    solve.solve,
    reproduce.reproduce,
):
    app.command()(command)


def main() -> None:
    app()
