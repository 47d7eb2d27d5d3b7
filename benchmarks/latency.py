"""Times commands as whole processes, in bare imports: `python -c "import numpy, gymnasium"`."""

import json
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from table import Row, at_most

from tdcheck.repository.overlooked import seems_to_learn
from tdcheck.repository.pool import usable_cores

UNIT = "bare imports"
EXAMPLE = Path(__file__).parents[1] / "examples/cliff_agents.py"
PROGRAMS = Path(__file__).parent / "accuracy/backups"
TDCHECK = [sys.executable, "-m", "tdcheck"]
CHECK = [*TDCHECK, "check", "--no-cache"]
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
VERDICTS = (0, 1, 3)
LEARNERS = {
    "Q-learning": (EXAMPLE, "q_learning"),
    "TD(λ)": (PROGRAMS / "td_lambda_walk.py", "train"),
    "Dyna-Q": (PROGRAMS / "dyna_q_arrays.py", "run"),
    "UCB": (PROGRAMS / "ucb_arrays.py", "train"),
    "linear TD": (PROGRAMS / "linear_td.py", "train"),
}
IN_PYTHON = "import tdcheck, {0}; assert tdcheck.check({0}.{1})"
IN_PYTEST = """
import tdcheck, {0}

@tdcheck.parametrize_with_checks({0}.{1})
def test_learner(check):
    check()
"""


class Command(NamedTuple):
    words: list
    exit_codes: tuple[int, ...] = (0,)

    def run(self) -> tuple[float, bytes]:
        """Its seconds and output."""
        start = time.perf_counter()
        done = subprocess.run(self.words, capture_output=True, check=False)
        if done.returncode not in self.exit_codes:
            sys.exit(f"{self.words} exited with {done.returncode}:\n{done.stdout}\n{done.stderr}")
        return time.perf_counter() - start, done.stdout


BARE = Command([sys.executable, "-c", "import numpy, gymnasium"])


def bare_import() -> float:
    return statistics.median(BARE.run()[0] for _ in range(5))


def timed(work: str, command: Command, rounds: int, goal: float | None = None) -> Row:
    """The median, with bare imports in between, since a machine's speed drifts."""
    pairs = [(BARE.run()[0], command.run()[0], BARE.run()[0]) for _ in range(rounds)]
    before, own, after = zip(*pairs, strict=True)
    bare, seconds = statistics.median(before + after), statistics.median(own)
    return at_most(work, seconds / bare, UNIT, goal, f"{seconds:.2f} s; an import {bare:.3f} s")


def one_function() -> Iterator[Row]:
    yield timed("`check`, one right function", Command([*CHECK, f"{EXAMPLE}:q_learning"]), 11, 3)
    wrong = [*CHECK, f"{EXAMPLE}:sarsa"]
    yield timed("`check`, a wrong one", Command([*wrong, "--no-find-fix"], (1,)), 3, 10)
    yield timed("`check`, a wrong one and its fix", Command(wrong, (1,)), 3)


def methods() -> Iterator[Row]:
    """Each must pass, through each interface. This writes in the current folder."""
    shutil.copy(PROGRAMS / "worlds.py", ".")
    for method, (file, name) in LEARNERS.items():
        shutil.copy(file, ".")
        Path(test := f"test_{file.name}").write_text(IN_PYTEST.format(file.stem, name))
        interfaces = {
            "`check`": [*CHECK, f"{file.name}:{name}"],
            "Python": [sys.executable, "-c", IN_PYTHON.format(file.stem, name)],
            "pytest": [*PYTEST, test],
        }
        for interface, words in interfaces.items():
            yield timed(f"{method} through {interface}", Command(words), 3)


def other_commands() -> Iterator[Row]:
    Path("test_other.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
    commands = {
        "`solve FrozenLake-v1`": [*TDCHECK, "solve", "FrozenLake-v1", "--gamma", "0.99"],
        "`--help`": [*TDCHECK, "--help"],
        "pytest in another project": [*PYTEST, "test_other.py"],
        "the same without the plugin": [*PYTEST, "-p", "no:tdcheck", "test_other.py"],
    }
    return (timed(work, Command(words), 7) for work, words in commands.items())


def repository(folder: Path) -> Iterator[Row]:
    """The cache must be empty."""
    command, bare = Command([*TDCHECK, "check", folder, "--jobs=2"], VERDICTS), bare_import()
    seconds, printed = command.run()
    detail = f"{seconds:.1f} s; {printed.decode().splitlines()[-1]}"
    yield at_most(f"`check {folder.name}` on two cores", seconds / bare, UNIT, 35, detail)
    yield timed("the same, with nothing changed", command, 5, 4)


def public_files(paths: list[Path]) -> Iterator[Row]:
    """Each in a command of its own, one for each core at a time."""
    files = [file for path in paths for file in _learners_in(path)]

    def cost(file: Path) -> float:
        seconds, printed = Command([*CHECK, file, "--json"], VERDICTS).run()
        return seconds / len(json.loads(printed)["results"])

    bare = bare_import()
    with ThreadPoolExecutor(usable_cores()) as pool:
        costs = sorted(zip(pool.map(cost, files), files, strict=True))
    unit, (slowest, file) = f"{UNIT} a learner", costs[-1]
    over = sum(seconds > 25 * bare for seconds, _ in costs)
    detail = f"{file.parent.name}/{file.name}; {over} are over the goal"
    yield at_most(f"`check`, the slowest of {len(files)} files", slowest / bare, unit, 25, detail)
    yield at_most("their median", costs[len(costs) // 2][0] / bare, unit)


def _learners_in(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    code = (file for file in sorted(path.rglob("*")) if file.suffix in (".py", ".ipynb"))
    return [*filter(seems_to_learn, code)] or sys.exit(f"nothing in {path} seems to learn")
