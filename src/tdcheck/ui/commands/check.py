"""`tdcheck check`."""

import ast
import os
import re
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path

import click
from click import option

from tdcheck.isolation.access import why_unconfined
from tdcheck.isolation.limits import collect_rarely
from tdcheck.isolation.sandbox import Unconfined
from tdcheck.model.options import Options
from tdcheck.repository.cache import Cache
from tdcheck.repository.pool import usable_cores
from tdcheck.repository.settings import ProjectSettings, settings_for
from tdcheck.repository.sweep import Plan, SweepOutcome, sweep
from tdcheck.repository.targets import split_target
from tdcheck.repository.walking import Patterns, Selection
from tdcheck.ui import summary
from tdcheck.ui.commands.grade import self_check
from tdcheck.ui.places import shortened
from tdcheck.ui.progress import progress_bar
from tdcheck.ui.rendering import printable

# GitHub Actions would obey these, and the code under test chooses some of our text.
_WORKFLOW_COMMAND = re.compile(r"(^\s*:)(?=:)|(#)(?=#\[)")


class Format(StrEnum):
    text = "text"
    json = "json"
    sarif = "sarif"
    github = "github"


def _binding(text: str) -> tuple[str, object]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise click.BadParameter(f"{text!r} is not NAME=ROLE or NAME=VALUE", param_hint="--bind")
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return name, value


@click.command()
@click.argument("targets", metavar="PATH[:NAME]...", nargs=-1, required=True)
@option("--as", "algorithm", metavar="ALGORITHM", help="Fail code that is any other algorithm.")
@option(
    "--bind",
    metavar="NAME=ROLE|VALUE",
    multiple=True,
    help="Say what a parameter is, as in lam=gamma.",
)
@option("--strict/--no-strict", default=None, help="Fail on warnings too.")
@option("--seed", type=int, help="Chooses the probes. Default: 0.")
@option("--convergence/--no-convergence", default=None, help="Also see that a long run converges.")
@option("--thorough/--no-thorough", default=None, help="Let Hypothesis search for probes.")
@option("--find-fix/--no-find-fix", default=True, help="Look for an edit that mends a failure.")
@option("--fix", is_flag=True, help="Apply each fix found. The exit code is the old code's.")
@option("--exclude", metavar="PATTERN", multiple=True, help="Leave out, as .gitignore would.")
@option("--isolated", is_flag=True, help="Ignore pyproject.toml and .gitignore.")
@option("--jobs", "-j", type=click.IntRange(min=1), help="Files at a time. Default: all cores.")
@option("--cache/--no-cache", default=True, help="Recheck only what has changed.")
@option("--format", "form", type=click.Choice(Format), default="text", help="What to print.")
@option("--json", "as_json", is_flag=True, help="The same as --format json.")
@option("--sarif", type=click.Path(dir_okay=False, path_type=Path), help="Also write SARIF.")
@option("--verbose", "-v", is_flag=True, help="Print every report in full.")
@option(
    "--allow-read",
    type=click.Path(exists=True),
    multiple=True,
    help="Let the code read this too, beside its own project.",
)
@option(
    "--trust",
    is_flag=True,
    help="Let the code read all your files and variables, and use the network.",
)
@option("--assignment", type=Path, metavar="TOML", help="Give the marks for this assignment.")
def check(
    targets: Sequence[str],
    algorithm: str | None,
    bind: Sequence[str],
    strict: bool | None,
    seed: int | None,
    convergence: bool | None,
    thorough: bool | None,
    find_fix: bool,
    fix: bool,
    exclude: Sequence[str],
    isolated: bool,
    jobs: int | None,
    cache: bool,
    form: Format,
    as_json: bool,
    sarif: Path | None,
    verbose: bool,
    allow_read: Sequence[str],
    trust: bool,
    assignment: Path | None,
) -> None:
    """Check the learners in a file, notebook, folder or module.

    Exits 0 if all pass, 1 if any fails, else 3 if any is unchecked.
    """
    collect_rarely()
    if assignment:
        if algorithm or bind or strict or convergence or sarif or fix:
            raise click.BadParameter("the assignment itself says how the code is checked")
        self_check([*targets], assignment, as_json or form == Format.json)
    wanted = [*map(split_target, targets)]
    try:
        if sarif:
            _require_replaceable(sarif)
        settings = ProjectSettings() if isolated else settings_for(path for path, _ in wanted)
        table = settings.table
        options = Options(
            algorithm=algorithm,
            seed=table.seed if seed is None else seed,
            strict=table.strict if strict is None else strict,
            convergence=table.convergence if convergence is None else convergence,
            thorough=table.thorough if thorough is None else thorough,
            find_fix=find_fix or fix,
            bind=dict(map(_binding, bind)),
            allow_read=tuple(map(os.path.abspath, allow_read)),
            trust=trust,
        )
        # A pattern speaks from the current folder, and from each folder that was named.
        bases = [Path(os.path.realpath(each)) for each in (os.curdir, *targets)]
        excluded = [Patterns.typed(base, [*exclude]) for base in bases if exclude]
        selection = Selection([*settings.excluded, *excluded], honours_gitignore=not isolated)
        if not trust and (notice := why_unconfined()):
            click.echo(notice, err=True)
        with progress_bar() as progress:
            workers, kept = jobs or usable_cores(), Cache() if cache and not fix else None
            outcome = sweep(wanted, options, Plan(selection, settings, workers, kept, progress))
        _print(outcome, Format.json if as_json else form, verbose)
        if sarif:
            from tdcheck.ui.formats import as_sarif

            sarif.parent.mkdir(parents=True, exist_ok=True)
            sarif.write_text(as_sarif(outcome) + "\n", encoding="utf-8")
        if fix:
            _apply_fixes(outcome)
    except BrokenPipeError:
        raise
    except (OSError, LookupError, ValueError, Unconfined) as error:
        raise click.BadParameter(printable(str(error))) from None
    raise SystemExit(summary.exit_code(outcome))


def _apply_fixes(outcome: SweepOutcome) -> None:
    """A fix mends all of a learner's faults, so one that was accepted keeps it back."""
    from tdcheck.repair import apply

    wanted = (r for r in outcome.reports if not any(f.id in r.accepted for f in r.faults))
    changed = apply([edit for report in wanted for edit in report.fix])
    names = ", ".join(map(shortened, changed))
    click.echo(printable(f"Fixed {names}" if changed else "No file was changed."), err=True)


def _require_replaceable(file: Path) -> None:
    """`--sarif a.py b.py` is an easy slip, and must not cost a file."""
    is_named_so = file.name.lower().endswith((".sarif", ".sarif.json"))
    if file.is_file() and not is_named_so:
        with file.open("rb") as old:
            if (start := old.read(200)) and b"sarif" not in start:
                raise ValueError(f"--sarif would overwrite {file}, which is not a SARIF file")


def _print(outcome: SweepOutcome, form: Format, verbose: bool) -> None:
    if form in (Format.text, Format.github):
        for text, colour in summary.lines(outcome, verbose=verbose):
            inert = _WORKFLOW_COMMAND.sub(r"\g<0> ", printable(text))
            click.secho(inert, fg=None if colour == "dim" else colour or None, dim=colour == "dim")
    if form != Format.text:
        from tdcheck.ui import formats

        writers = {
            Format.json: formats.as_json,
            Format.sarif: formats.as_sarif,
            Format.github: formats.as_annotations,
        }
        if document := writers[form](outcome):
            click.echo(document)
