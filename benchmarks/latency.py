"""Time everyday commands as whole processes, against importing numpy and gymnasium.

Usage: latency.py [FOLDER]. With a folder, such as a clone of dennybritz/reinforcement-learning,
it also times `check` on all of it.
"""

import compileall
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tdcheck

ROUNDS = 11
SLOW_ROUNDS = 3  # for a whole folder
FOLDER = Path(sys.argv[1]).resolve() if sys.argv[1:] else None
EXAMPLE = Path(__file__).parents[1] / "examples/cliff_agents.py"
TDCHECK = [sys.executable, "-m", "tdcheck"]
CHECK = [*TDCHECK, "check", "--no-cache"]
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
CHECKED = """
import tdcheck
from cliff_agents import q_learning

@tdcheck.parametrize_with_checks(q_learning)
def test_learner(check):
    check()
"""
PYTHON = "import tdcheck, cliff_agents; assert tdcheck.check(cliff_agents.q_learning)"
# Each command, its exit code, and the most that it may take as a multiple of the first.
COMMANDS = {
    "import numpy, gymnasium": ([sys.executable, "-c", "import numpy, gymnasium"], 0, None),
    "check, correct": ([*CHECK, f"{EXAMPLE}:q_learning"], 0, 3),
    "check, shrinking a failure": ([*CHECK, f"{EXAMPLE}:sarsa", "--no-find-fix"], 1, 10),
    "check, finding its fix too": ([*CHECK, f"{EXAMPLE}:sarsa"], 1, None),
    "tdcheck.check in Python": ([sys.executable, "-c", PYTHON], 0, None),
    "solve FrozenLake-v1": ([*TDCHECK, "solve", "FrozenLake-v1", "--gamma", "0.99"], 0, None),
    "--help": ([*TDCHECK, "--help"], 0, None),
    "pytest, one learner": ([*PYTEST, "test_checked.py"], 0, None),
    "pytest, other project": ([*PYTEST, "test_other.py"], 0, None),
    "pytest, plugin disabled": ([*PYTEST, "-p", "no:tdcheck", "test_other.py"], 0, None),
}


def folder_commands(folder: Path) -> dict:
    """Each must exit as a first run does, which also fills the cache."""
    cached = [*TDCHECK, "check", folder]
    first = subprocess.run(cached, capture_output=True, text=True, check=False)
    if first.returncode not in (0, 1, 3):
        sys.exit(first.stderr)
    print(first.stdout.splitlines()[-1])
    return {
        "check FOLDER, one core": ([*CHECK, folder, "-j1"], first.returncode, None),
        "check FOLDER, two cores": ([*CHECK, folder, "-j2"], first.returncode, 35),
        "check FOLDER, unchanged": (cached, first.returncode, 4),
    }


def main() -> int:
    for package in (tdcheck, tdcheck.reference, tdcheck.oracles):
        compileall.compile_dir(package.__path__[0], quiet=1)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["XDG_CACHE_HOME"] = str(Path(folder, "cache"))
        commands = COMMANDS | (folder_commands(FOLDER) if FOLDER else {})
        times = {name: [] for name in commands}
        Path(folder, EXAMPLE.name).write_bytes(EXAMPLE.read_bytes())
        Path(folder, "test_checked.py").write_text(CHECKED)
        Path(folder, "test_other.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
        for _ in range(ROUNDS):
            for name, (command, code, _) in commands.items():
                if name not in COMMANDS and len(times[name]) == SLOW_ROUNDS:
                    continue
                start = time.perf_counter()
                done = subprocess.run(command, capture_output=True, check=False)
                times[name].append(time.perf_counter() - start)
                if done.returncode != code:
                    sys.exit(f"{name} exited with {done.returncode}:\n{done.stdout.decode()}")
    baseline, *_ = medians = [statistics.median(each) for each in times.values()]
    missed = False
    for (name, (_, _, goal)), seconds in zip(commands.items(), medians, strict=True):
        ratio = seconds / baseline
        verdict = "" if goal is None else f"  {'met' if ratio <= goal else 'MISSED'}: {goal}×"
        missed |= goal is not None and ratio > goal
        print(f"{name:28}{seconds:6.2f} s {ratio:5.1f}×{verdict}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
