"""Times `tdcheck grade` on a class of notebooks, verifies every mark, and times nbgrader beside it.

    python benchmarks/grading.py [--students 100] [--tenfold] [--peers FOLDER]

tdcheck's time is the whole command's, on all cores. nbgrader's is for a notebook of two trivial
cells, and leaves out its start. Exits with 1 if a mark is wrong or a goal is missed.
"""

import argparse
import contextlib
import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import nbformat
import psutil
from grading_class import TASKS, write_class

MB = 2**20
STUDENTS = 100
BATCH = 7  # nbgrader's
GOAL = 0.2  # of nbgrader's time
MOST_GROWTH = 11  # for ten times the class


class Grading(NamedTuple):
    wall: float
    cpu: float
    memory: int  # the most bytes that all its processes held at once
    wrong: list[str]  # marks that differ from the key, or are not final


class Timing(NamedTuple):
    """Seconds for each submission."""

    tdcheck: float
    nbgrader: float
    cpu: float  # tdcheck's, over all its processes
    wrong: int


def _childrens_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


def time_tdcheck(folder: Path, size: int) -> Grading:
    key = write_class(folder, size)
    command = "-m tdcheck grade assignment.toml submissions --out out --seed 1"
    began, spent, memory = time.perf_counter(), _childrens_cpu(), 0
    grader = psutil.Popen([sys.executable, *command.split()], cwd=folder, stdout=subprocess.DEVNULL)
    while grader.poll() is None:
        with contextlib.suppress(psutil.Error):
            family = grader, *grader.children(recursive=True)
            memory = max(memory, sum(process.memory_info().rss for process in family))
            grader.wait(0.5)
    wall, cpu = time.perf_counter() - began, _childrens_cpu() - spent
    with open(folder / "out" / "grades.csv", encoding="utf-8-sig", newline="") as file:
        rows = {row["student"]: row for row in csv.DictReader(file)}
    wrong = [
        f"{student} {task}: {rows[student][task]}, {rows[student]['status']}"
        for student, buggy in key.items()
        for task in TASKS
        if rows[student]["status"] != "graded" or (rows[student][task] == "10") == (task in buggy)
    ]
    print(f"tdcheck, {size} notebooks: {wall:.1f} s, {cpu:.1f} s of CPU, {memory // MB} MB")
    print(f"{len(wrong)} of {size * len(TASKS)} marks are wrong", *wrong[:9], sep="\n  ")
    return Grading(wall, cpu, memory, wrong)


def _notebook(answer: str) -> nbformat.NotebookNode:
    def cell(source: str, **marks: object) -> nbformat.NotebookNode:
        marks |= {"schema_version": 3, "task": False}
        return nbformat.v4.new_code_cell(source, metadata={"nbgrader": marks})

    cells = [
        cell(answer, grade_id="answer", solution=True, grade=False, locked=False),
        cell("assert x == 1", grade_id="test", solution=False, grade=True, locked=True, points=1),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})


def time_nbgrader(folder: Path, venv: Path) -> float:
    """Seconds from one graded notebook to the next, in a batch."""
    if not (venv / "bin" / "nbgrader").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin" / "pip", "install", "-q", "nbgrader"], check=True)

    def nbgrader(*words: str) -> None:
        path = f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}"  # it runs alembic by name
        done = subprocess.run(
            [venv / "bin" / "nbgrader", *words],
            cwd=folder,
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            sys.exit(done.stderr)

    for place in ["source", *(f"submitted/student{number}" for number in range(BATCH))]:
        (folder / place / "hw").mkdir(parents=True)
        nbformat.write(_notebook("x = 1"), folder / place / "hw" / "hw.ipynb")
    (folder / "nbgrader_config.py").write_text('c.CourseDirectory.course_id = "rl"')
    nbgrader("generate_assignment", "hw")
    nbgrader("autograde", "hw")
    nbgrader("export")
    with open(folder / "grades.csv", newline="") as file:
        if [float(row["score"]) for row in csv.DictReader(file)] != [1] * BATCH:
            sys.exit("nbgrader did not give every notebook its point")
    written = [file.stat().st_mtime for file in folder.glob("autograded/*/hw/hw.ipynb")]
    return (max(written) - min(written)) / (BATCH - 1)


def measure(peers: Path, students: int = STUDENTS) -> Timing:
    """`peers` holds the peers' venvs."""
    with tempfile.TemporaryDirectory() as name:
        ours = time_tdcheck(Path(name, "class"), students)
        peer = time_nbgrader(Path(name, "peer"), peers.resolve() / "nbgrader")
    return Timing(ours.wall / students, peer, ours.cpu / students, len(ours.wrong))


def scales(students: int) -> bool:
    with tempfile.TemporaryDirectory() as name:
        few, many = (time_tdcheck(Path(name, str(n)), n) for n in (students, 10 * students))
    longer, larger = many.cpu / few.cpu, many.memory / few.memory
    print(
        f"Ten times the class takes {longer:.1f} times the CPU, and {larger:.2f} times the memory"
    )
    return max(longer, larger) <= MOST_GROWTH and not (few.wrong or many.wrong)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--students", type=int, default=STUDENTS)
    parser.add_argument("--tenfold", action="store_true", help="compare with ten times the class")
    default = Path.home() / ".cache/tdcheck-peers"
    parser.add_argument("--peers", type=Path, default=default, help="holds the peers' venvs")
    options = parser.parse_args()
    if options.tenfold:
        return int(not scales(options.students))
    timing = measure(options.peers, options.students)
    print(f"tdcheck:  {timing.tdcheck:.2f} s each, {timing.cpu:.2f} s of CPU")
    print(f"nbgrader: {timing.nbgrader:.2f} s each")
    share = timing.tdcheck / timing.nbgrader
    print(f"{share:.2f} of nbgrader's time; {'met' if share <= GOAL else 'MISSED'}: {GOAL}")
    return int(bool(timing.wrong) or share > GOAL)


if __name__ == "__main__":
    sys.exit(main())
