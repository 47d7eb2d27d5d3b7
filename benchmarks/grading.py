"""Times `tdcheck grade` on a class, verifies every mark, and times nbgrader beside it.

python benchmarks/grading.py [--students 300] [--tenfold] [--notebooks 20]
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

import nbformat
import psutil
from grading_class import TASKS, write_class

MB = 2**20


def time_tdcheck(folder: Path, size: int) -> tuple[float, int]:
    """The wall time, and how many tasks were marked wrongly."""
    key = write_class(folder, size)
    command = "-m tdcheck grade assignment.toml submissions --out out --seed 1"
    began = time.perf_counter()
    grader = psutil.Popen([sys.executable, *command.split()], cwd=folder, stdout=subprocess.DEVNULL)
    parent = largest = together = 0
    while grader.poll() is None:
        with contextlib.suppress(psutil.Error):
            sizes = [p.memory_info().rss for p in (grader, *grader.children(recursive=True))]
            parent, largest = max(parent, sizes[0]), max(largest, *sizes)
            together = max(together, sum(sizes))
        time.sleep(0.1)
    seconds = time.perf_counter() - began
    with open(folder / "out" / "grades.csv", encoding="utf-8-sig", newline="") as file:
        rows = {row["student"]: row for row in csv.DictReader(file)}
    wrong = [
        f"{student} {task}: {rows[student][task] or 'unchecked'}"
        for student, buggy in key.items()
        for task in TASKS
        if not rows[student][task] or (rows[student][task] == "10") == (task in buggy)
    ]
    held = sum(row["status"] != "graded" for row in rows.values())
    print(f"tdcheck, {size} students: {seconds:.1f} s, {seconds / size:.3f} s each")
    print(
        f"  {len(wrong)} of {size * len(TASKS)} tasks marked wrongly, {held} students held",
        *wrong[:9],
    )
    print(f"  peak MB: parent {parent // MB}, any process {largest // MB}, all {together // MB}")
    return seconds, len(wrong) + held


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


def time_nbgrader(folder: Path, size: int, venv: Path) -> float:
    """Seconds for each two-cell notebook, in one batch."""
    if not (venv / "bin" / "nbgrader").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin" / "pip", "install", "-q", "nbgrader"], check=True)

    def nbgrader(*words: str) -> str:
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
        return done.stdout

    for place in ["source", *(f"submitted/student{number}" for number in range(size))]:
        (folder / place / "hw").mkdir(parents=True)
        nbformat.write(_notebook("x = 1"), folder / place / "hw" / "hw.ipynb")
    (folder / "nbgrader_config.py").write_text('c.CourseDirectory.course_id = "rl"')
    nbgrader("generate_assignment", "hw")
    began = time.perf_counter()
    nbgrader("autograde", "hw")
    each = (time.perf_counter() - began) / size
    nbgrader("export")
    with open(folder / "grades.csv", newline="") as file:
        if [float(row["score"]) for row in csv.DictReader(file)] != [1] * size:
            sys.exit("nbgrader did not give every notebook its point")
    print(f"nbgrader {nbgrader('--version').split()[-1]}, {size} notebooks: {each:.2f} s each")
    return each


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=300)
    parser.add_argument("--tenfold", action="store_true", help="also grade ten times as many")
    parser.add_argument("--notebooks", type=int, default=20, help="for nbgrader; 0 leaves it out")
    parser.add_argument("--venv", type=Path, default=Path.home() / ".cache/tdcheck/nbgrader")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        seconds, wrong = time_tdcheck(Path(name, "class"), options.students)
        if options.notebooks:
            peer = time_nbgrader(Path(name, "peer"), options.notebooks, options.venv.resolve())
            print(f"share of nbgrader's time: {seconds / options.students / peer:.3f} (goal 0.2)")
        if options.tenfold:
            longer, also_wrong = time_tdcheck(Path(name, "tenfold"), 10 * options.students)
            print(f"ten times the class takes {longer / seconds:.1f} times as long (goal 11)")
            wrong += also_wrong
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
