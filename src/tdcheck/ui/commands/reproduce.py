"""`tdcheck reproduce`: the figures of Sutton & Barto's chapters 2 to 12."""

import io
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

# Written into each picture, so that only our own are ever replaced.
SIGNATURE = "tdcheck reproduce"


class Name(StrEnum):
    testbed = "testbed"
    driving_home = "driving-home"
    random_walk_values = "random-walk-values"
    random_walk_error = "random-walk-error"
    batch = "batch"
    windy_gridworld = "windy-gridworld"
    cliff = "cliff"
    maximization_bias = "maximization-bias"
    n_step = "n-step"
    dyna_maze = "dyna-maze"
    traces = "traces"


def reproduce(
    names: Annotated[
        list[Name] | None,
        typer.Argument(metavar="[FIGURE]...", help=f"Any of {', '.join(Name)}. Default: all."),
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder for the pictures.")] = Path("figures"),
    runs: Annotated[
        int | None, typer.Option(min=1, help="Runs to average, in place of the book's number.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same pictures.")] = 0,
) -> None:
    """Draw the figures of Sutton & Barto's chapters 2 to 12, with the exact answers."""
    try:
        import_module("tdcheck.experiments")
    except ImportError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2) from None
    paths = {name: out / f"{name}.png" for name in names or Name}
    try:
        out.mkdir(parents=True, exist_ok=True)
        for path in paths.values():
            if path.exists() and SIGNATURE.encode() not in path.read_bytes():
                raise typer.BadParameter(
                    f"{path} was not drawn by tdcheck, so it stays: move it or pick another folder",
                    param_hint="--out",
                )
        _draw(paths, seed, runs)
    except OSError as error:
        raise typer.BadParameter(str(error), param_hint="--out") from None
    for path in paths.values():
        typer.echo(path)


def _draw(paths: dict[Name, Path], seed: int, runs: int | None) -> None:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("loading", total=len(paths))
        from tdcheck.experiments.figures import draw

        for name, path in paths.items():
            progress.update(bar, description=name.value)
            picture = io.BytesIO()
            draw(name.name, seed=seed, runs=runs).savefig(picture, metadata={"Software": SIGNATURE})
            path.write_bytes(picture.getvalue())
            progress.advance(bar)
