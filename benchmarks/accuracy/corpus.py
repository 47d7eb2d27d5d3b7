"""The correct programs, and the named faults made from them.

This file imports none of its siblings, so it can be loaded by its path alone.
"""

import tomllib
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE.parent / "programs"


class Program(NamedTuple):
    name: str
    algorithm: str
    shape: str
    variants: list[str]
    warnings: list[str]
    target: str | None = None  # None for a script

    @property
    def path(self) -> Path:
        return PROGRAMS / f"{self.name}.py"

    @property
    def source(self) -> str:
        return self.path.read_text(encoding="utf-8")


class Fault(NamedTuple):
    name: str
    program: Program
    description: str
    edits: list[list[str]]
    expect: str
    unnamed: bool = False

    @property
    def algorithm(self) -> str:
        return self.program.algorithm

    @property
    def source(self) -> str:
        text = self.program.source
        for old, new in self.edits:
            found = text.count(old)
            assert found == 1, f"{self.name}: {old!r} occurs {found} times in {self.program.name}"
            text = text.replace(old, new)
        return text


def read_toml(path: Path) -> dict[str, dict]:
    return tomllib.loads(path.read_text(encoding="utf-8"))


def programs() -> dict[str, Program]:
    manifest = read_toml(PROGRAMS / "manifest.toml")
    files = {path.stem for path in PROGRAMS.glob("*.py")}
    assert files == set(manifest), f"manifest and folder differ: {files ^ set(manifest)}"
    return {name: Program(name, **entry) for name, entry in manifest.items()}


def faults() -> dict[str, Fault]:
    correct = programs()
    return {
        name: Fault(name, **entry | {"program": correct[entry["program"]]})
        for name, entry in read_toml(HERE / "faults.toml").items()
    }
