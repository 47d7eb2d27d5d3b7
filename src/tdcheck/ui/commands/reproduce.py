"""`tdcheck reproduce`: the figures of Sutton & Barto's chapters 2 to 12."""

import io
from importlib import import_module
from pathlib import Path

import click
from click import option

# Written into each picture, so that only our own are ever replaced.
SIGNATURE = "tdcheck reproduce"


FIGURES = [
    "testbed",
    "driving-home",
    "random-walk-values",
    "random-walk-error",
    "batch",
    "windy-gridworld",
    "cliff",
    "maximization-bias",
    "n-step",
    "dyna-maze",
    "traces",
]


@click.command(epilog=f"A FIGURE is any of {', '.join(FIGURES)}. Default: all.")
@click.argument("names", metavar="[FIGURE]...", type=click.Choice(FIGURES), nargs=-1)
@option("--out", type=Path, default="figures", show_default=True, help="The pictures' folder.")
@option("--runs", type=click.IntRange(min=1), help="Runs to average, in place of the book's.")
@option("--seed", type=click.IntRange(min=0), default=0, help="One seed gives one set of pictures.")
def reproduce(names: tuple[str, ...], out: Path, runs: int | None, seed: int) -> None:
    """Draw Sutton & Barto's figures, with the exact answers."""
    try:
        import_module("tdcheck.experiments")
    except ImportError as error:
        click.echo(f"Error: {error}", err=True)
        raise SystemExit(2) from None
    paths = {name: out / f"{name}.png" for name in names or FIGURES}
    try:
        out.mkdir(parents=True, exist_ok=True)
        for path in paths.values():
            if path.exists() and SIGNATURE.encode() not in path.read_bytes():
                raise click.BadParameter(
                    f"{path} was not drawn by tdcheck, so it stays: move it or pick another folder",
                    param_hint="--out",
                )
        _draw(paths, seed, runs)
    except OSError as error:
        raise click.BadParameter(str(error), param_hint="--out") from None
    for path in paths.values():
        click.echo(path)


def _draw(paths: dict[str, Path], seed: int, runs: int | None) -> None:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("loading", total=len(paths))
        from tdcheck.experiments.figures import draw

        for name, path in paths.items():
            progress.update(bar, description=name)
            picture = io.BytesIO()
            figure = draw(name.replace("-", "_"), seed=seed, runs=runs)
            figure.savefig(picture, metadata={"Software": SIGNATURE})
            path.write_bytes(picture.getvalue())
            progress.advance(bar)
