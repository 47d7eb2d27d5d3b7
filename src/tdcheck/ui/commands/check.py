"""`tdcheck check`."""

import ast
from pathlib import Path
from typing import Annotated

import typer

EXIT_CODES = {"fail": 1, "unchecked": 3, "pass": 0}  # in order of precedence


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
        typer.Argument(metavar="PATH[:NAME]...", help="A file, notebook, package or module."),
    ],
    algorithm: Annotated[
        str | None,
        typer.Option("--as", metavar="ALGORITHM", help="Fail code that is any other algorithm."),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    seed: Annotated[int, typer.Option(help="Chooses the probes.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print only JSON.")] = False,
    convergence: Annotated[
        bool, typer.Option("--convergence", help="Also check that a long run converges.")
    ] = False,
    bind: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=ROLE|VALUE", help="Say what a parameter is, as in lam=gamma."),
    ] = None,
    allow_read: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH", exists=True, help="Let the code read this too, beside its own project."
        ),
    ] = None,
    trust: Annotated[
        bool,
        typer.Option(
            "--trust", help="Let the code read all your files and variables, and use the network."
        ),
    ] = False,
) -> None:
    """Check learners. Exits 0 if all pass, 1 if any fails, else 3 if any is unchecked."""
    from tdcheck.api import check_location
    from tdcheck.isolation.access import why_unconfined
    from tdcheck.isolation.limits import collect_rarely
    from tdcheck.isolation.sandbox import Unconfined
    from tdcheck.model.options import Options
    from tdcheck.repository.targets import split_target

    collect_rarely()
    options = Options(
        algorithm=algorithm,
        seed=seed,
        strict=strict,
        convergence=convergence,
        bind=dict(map(_binding, bind or [])),
        allow_read=tuple(map(str, allow_read or [])),
        trust=trust,
    )
    if not trust and (notice := why_unconfined()):
        typer.echo(notice, err=True)
    try:
        reports = [r for each in targets for r in check_location(*split_target(each), options)]
    except (FileNotFoundError, LookupError, ValueError, Unconfined) as error:
        from tdcheck.ui.rendering import printable

        raise typer.BadParameter(printable(str(error))) from None
    if as_json:
        import json

        import msgspec

        print(json.dumps({"results": msgspec.to_builtins(reports)}, indent=2))
    else:
        from tdcheck.ui import rendering

        for index, report in enumerate(reports):
            for text, colour in [("", "")] * bool(index) + list(rendering.lines(report)):
                dim = colour == "dim"
                typer.secho(rendering.printable(text), fg=None if dim else colour or None, dim=dim)
    verdicts = {report.verdict for report in reports}
    raise typer.Exit(next(code for verdict, code in EXIT_CODES.items() if verdict in verdicts))
