"""Prints the table of tdcheck's speed, and exits with 1 if a goal is missed. Needs Linux.

Peers are installed with pip, each in a venv of its own, when they are first needed.
Arguments may come from a file, one to a line: `--files @list.txt`.
"""

import argparse
import compileall
import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import experiments
import grading
import latency
import solver
from table import HEADING, Row, at_most

import tdcheck


def _grading(peers: Path) -> Iterator[Row]:
    with contextlib.redirect_stdout(sys.stderr):
        timing = grading.measure(peers)
    if timing.wrong:
        sys.exit(f"{timing.wrong} marks are wrong")
    detail = f"{timing.tdcheck:.2f} s each, against {timing.nbgrader:.2f} s for a trivial one"
    share = timing.tdcheck / timing.nbgrader
    yield at_most("`grade`, notebooks of three tasks", share, "of nbgrader", grading.GOAL, detail)


USUAL = {
    "check": lambda given: latency.one_function(),
    "files": lambda given: latency.public_files(given.files),
    "repository": lambda given: latency.repository(given.repository),
    "grade": lambda given: _grading(given.peers),
    "soft": lambda given: solver.soft(),
    "experiments": lambda given: experiments.learners(given.peers),
    "solver": lambda given: solver.races(solver.CLOSEST, given.peers),
    "methods": lambda given: latency.methods(),
}
FURTHER = {
    "solver-all": lambda given: solver.races(solver.RACES, given.peers),
    "solver-sizes": lambda given: solver.sizes(),
    "figures": lambda given: experiments.figures(),
    "commands": lambda given: latency.other_commands(),
}


def _existing(text: str) -> Path:
    if not os.path.exists(text):
        raise argparse.ArgumentTypeError(f"there is no {text}")
    return Path(text).resolve()


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, fromfile_prefix_chars="@")
    add = parser.add_argument
    add("--only", nargs="+", choices=USUAL | FURTHER, help=f"default: {' '.join(USUAL)}")
    add("--files", nargs="+", type=_existing, help="public files, or folders of them")
    add("--repository", type=_existing, help="a clone of dennybritz/reinforcement-learning")
    peers = Path.home() / ".cache/tdcheck-peers"
    add("--peers", type=lambda text: Path(text).resolve(), default=peers, help="holds their venvs")
    given = parser.parse_args()
    lacking = [name for name in ("files", "repository") if not getattr(given, name)]
    for name in lacking:
        if name in (given.only or ()):
            parser.error(f"the row {name} needs --{name}")
        if not given.only:
            print(f"Left out, for want of --{name}: {name}", file=sys.stderr)
    given.only = given.only or [name for name in USUAL if name not in lacking]
    return given


def main() -> int:
    given, is_met = _arguments(), True
    for package in (tdcheck, tdcheck.reference, tdcheck.oracles):
        compileall.compile_dir(package.__path__[0], quiet=2)
    print(HEADING)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = str(Path(folder, "cache"))
        for name in dict.fromkeys(given.only):
            Path(folder, name).mkdir()
            with contextlib.chdir(Path(folder, name)):
                for row in (USUAL | FURTHER)[name](given):
                    print(row, flush=True)
                    is_met &= row.is_met
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
