"""The `tdcheck` command. Commands import what they need as they run, to start quickly."""

import io
import sys

import click

from tdcheck.isolation.termination import exit_cleanly_on_termination
from tdcheck.ui import spelling
from tdcheck.ui.commands import check, grade, reproduce, solve


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # click would exit with 1, which says that a check failed
            raise SystemExit(130) from None


app = _Commands(
    "tdcheck",
    [
        check.check,
        grade.init,
        grade.handout,
        grade.grade,
        grade.gradescope,
        solve.solve,
        reproduce.reproduce,
    ],
    help="Decide whether value-learning code is right, name the bug, and show the fix.",
    context_settings={"max_content_width": 100},
)
click.version_option(package_name="tdcheck", prog_name="tdcheck")(app)


def main() -> None:
    # A redirected stream may have a narrow encoding, such as cp1252, that lacks α and →.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=spelling.HANDLER)
    exit_cleanly_on_termination()
    app()
