"""What the speed benchmarks share: a row of their table, and their peers' environments."""

import subprocess
import venv
from pathlib import Path
from typing import NamedTuple


class Row(NamedTuple):
    work: str
    result: str
    goal: str = ""
    is_met: bool = True
    detail: str = ""

    def __str__(self) -> str:
        verdict = ("met" if self.is_met else "MISSED") if self.goal else ""
        return f"| {self.work} | {self.result} | {self.goal} | {verdict} | {self.detail} |"


HEADING = "| Work | Result | Goal | | Detail |\n| --- | --- | --- | --- | --- |"


def at_most(work: str, value: float, unit: str, goal: float | None = None, detail: str = "") -> Row:
    limit = f"≤ {goal}" if goal else ""
    return Row(work, f"{value:.{1 + (value < 1)}f} {unit}", limit, value <= (goal or value), detail)


def at_least(work: str, value: float, unit: str, goal: float, detail: str = "") -> Row:
    return Row(work, f"{value:.1f} {unit}", f"≥ {goal}", value >= goal, detail)


def peers_python(folder: Path, packages: tuple[str, ...]) -> Path:
    """Installed on first use."""
    python, receipt = folder / "bin" / "python", folder / "installed.txt"
    if not receipt.exists() or receipt.read_text().split() != [*packages]:
        venv.create(folder, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        receipt.write_text("\n".join(packages))
    return python
