"""`tdcheck check`."""

import ast
import os
import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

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

_FILES, _OUTPUT, _ACCESS = "Many files", "Output", "Confinement"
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
        raise typer.BadParameter(f"{text!r} is not NAME=ROLE or NAME=VALUE", param_hint="--bind")
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return name, value


def check(
    targets: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH[:NAME]...", help="A file, notebook, folder, package or module."
        ),
    ],
    algorithm: Annotated[
        str | None,
        Option("--as", metavar="ALGORITHM", help="Fail code that is any other algorithm."),
    ] = None,
    bind: Annotated[
        list[str] | None,
        Option(metavar="NAME=ROLE|VALUE", help="Say what a parameter is, as in lam=gamma."),
    ] = None,
    strict: Annotated[bool | None, Option(help="Fail on warnings too.")] = None,
    seed: Annotated[int | None, Option(help="Chooses the probes.", show_default="0")] = None,
    convergence: Annotated[
        bool | None, Option(help="Also check that a long run converges.")
    ] = None,
    thorough: Annotated[bool | None, Option(help="Let Hypothesis search for probes.")] = None,
    find_fix: Annotated[bool, Option(help="Look for a small edit that mends a failure.")] = True,
    fix: Annotated[
        bool, Option("--fix", help="Apply each fix that is found. The exit code is the old code's.")
    ] = False,
    exclude: Annotated[
        list[str] | None,
        Option(metavar="PATTERN", help="Leave out, as .gitignore would.", rich_help_panel=_FILES),
    ] = None,
    isolated: Annotated[
        bool,
        Option("--isolated", help="Ignore pyproject.toml and .gitignore.", rich_help_panel=_FILES),
    ] = False,
    jobs: Annotated[
        int | None,
        Option("--jobs", "-j", min=1, show_default="all cores", rich_help_panel=_FILES),
    ] = None,
    cache: Annotated[
        bool, Option(help="Recheck only what has changed.", rich_help_panel=_FILES)
    ] = True,
    form: Annotated[
        Format, Option("--format", help="What to print.", rich_help_panel=_OUTPUT)
    ] = Format.text,
    as_json: Annotated[
        bool, Option("--json", help="The same as --format json.", rich_help_panel=_OUTPUT)
    ] = False,
    sarif: Annotated[
        Path | None,
        Option(metavar="FILE", dir_okay=False, help="Also write SARIF.", rich_help_panel=_OUTPUT),
    ] = None,
    verbose: Annotated[
        bool, Option("--verbose", "-v", help="Print every report in full.", rich_help_panel=_OUTPUT)
    ] = False,
    allow_read: Annotated[
        list[Path] | None,
        Option(
            metavar="PATH",
            exists=True,
            help="Let the code read this too, beside its own project.",
            rich_help_panel=_ACCESS,
        ),
    ] = None,
    trust: Annotated[
        bool,
        Option(
            "--trust",
            help="Let the code read all your files and variables, and use the network.",
            rich_help_panel=_ACCESS,
        ),
    ] = False,
    assignment: Annotated[
        Path | None, Option(metavar="TOML", help="Give the marks for this assignment.")
    ] = None,
) -> None:
    """Check learners. Exits 0 if all pass, 1 if any fails, else 3 if any is unchecked."""
    collect_rarely()
    if assignment:
        if algorithm or bind or strict or convergence or sarif or fix:
            raise typer.BadParameter("the assignment itself says how the code is checked")
        self_check(targets, assignment, as_json or form == Format.json)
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
            bind=dict(map(_binding, bind or [])),
            allow_read=tuple(map(os.path.abspath, allow_read or [])),
            trust=trust,
        )
        # A pattern speaks from the current folder, and from each folder that was named.
        bases = [Path(os.path.realpath(each)) for each in (os.curdir, *targets)]
        excluded = [Patterns.typed(base, exclude) for base in bases if exclude]
        selection = Selection([*settings.excluded, *excluded], honours_gitignore=not isolated)
        if not trust and (notice := why_unconfined()):
            typer.echo(notice, err=True)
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
        raise typer.BadParameter(printable(str(error))) from None
    raise typer.Exit(summary.exit_code(outcome))


def _apply_fixes(outcome: SweepOutcome) -> None:
    """A fix mends all of a learner's faults, so one that was accepted keeps it back."""
    from tdcheck.repair import apply

    wanted = (r for r in outcome.reports if not any(f.id in r.accepted for f in r.faults))
    changed = apply([edit for report in wanted for edit in report.fix])
    names = ", ".join(map(shortened, changed))
    typer.echo(printable(f"Fixed {names}" if changed else "No file was changed."), err=True)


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
            typer.secho(inert, fg=None if colour == "dim" else colour or None, dim=colour == "dim")
    if form != Format.text:
        from tdcheck.ui import formats

        writers = {
            Format.json: formats.as_json,
            Format.sarif: formats.as_sarif,
            Format.github: formats.as_annotations,
        }
        if document := writers[form](outcome):
            typer.echo(document)
