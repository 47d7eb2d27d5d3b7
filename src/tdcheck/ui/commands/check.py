"""`tdcheck check`."""

import ast
import io
import sys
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
) -> None:
    """Check learners. Exits 0 if all pass, 1 if any fails, else 3 if any is unchecked."""
    from tdcheck.api import check_file, split_target
    from tdcheck.isolation.limits import collect_rarely

    collect_rarely()
    overrides = dict(map(_binding, bind or []))
    try:
        reports = [
            report
            for target in targets
            for report in check_file(
                *split_target(target),
                algorithm=algorithm,
                seed=seed,
                strict=strict,
                convergence=convergence,
                bind=overrides,
            )
        ]
    except (FileNotFoundError, LookupError, ValueError) as error:
        from tdcheck.ui.rendering import printable

        raise typer.BadParameter(printable(str(error))) from None
    if as_json:
        import json

        import msgspec

        print(json.dumps({"results": msgspec.to_builtins(reports)}, indent=2))
    else:
        from tdcheck.ui import rendering

        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")
        for index, report in enumerate(reports):
            for text, colour in [("", "")] * bool(index) + list(rendering.lines(report)):
                dim = colour == "dim"
                typer.secho(rendering.printable(text), fg=None if dim else colour or None, dim=dim)
    verdicts = {report.verdict for report in reports}
    raise typer.Exit(next(code for verdict, code in EXIT_CODES.items() if verdict in verdicts))
