"""Writes docs/catalogue.md: `python -m tdcheck.catalogue_page docs/catalogue.md`."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from tdcheck.algorithms import ALGORITHMS
from tdcheck.algorithms.methods import METHODS
from tdcheck.checks.catalogue import CHECKS, FAULTS, VARIANTS, WARNINGS


def table(title: str, note: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    escaped = ([cell.replace("|", "\\|") for cell in row] for row in rows)
    lines = ["| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *escaped)]
    return "\n".join([f"## {title}", "", note, "", *lines, ""])


def page() -> str:
    faults: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    variants: dict[tuple[str, str], list[str]] = defaultdict(list)
    described = (ALGORITHMS | METHODS).values()
    for algorithm in described:
        for fault in (
            fault
            for fault in algorithm.faults
            if fault.id not in FAULTS or algorithm.name in ALGORITHMS
        ):
            faults[f"`{fault.id}`", fault.check, fault.message].append(algorithm.name)
        for variant, meaning in algorithm.own_variants.items():
            variants[f"`{variant}`", meaning].append(algorithm.name)
    sections = [
        "# Checks, variants and faults\n\n"
        "Written by `python -m tdcheck.catalogue_page docs/catalogue.md`. "
        "A test keeps it current.\n"
        "Those for returns, advantages and targets over rollouts are in "
        "[targets-catalogue.md](targets-catalogue.md).\n",
        table(
            "Checks",
            "A weight is the check's default share of a task's marks.",
            ("Check", "Holds when", "Weight"),
            ((f"`{c.id}`", c.title, f"{c.weight:g}") for c in CHECKS.values()),
        ),
        table(
            "Algorithms",
            "Sections are those of Sutton & Barto, second edition.",
            ("Algorithm", "What it does", "Section", "Checks"),
            ((f"`{a.name}`", a.trait, a.section, ", ".join(a.checks)) for a in described),
        ),
        table(
            "Variants",
            "These pass, alone and combined. A report names those that it saw.",
            ("Variant", "Meaning", "Algorithms"),
            [(f"`{variant}`", meaning, "any") for variant, meaning in VARIANTS.items()]
            + [(*key, ", ".join(names)) for key, names in variants.items()],
        ),
        table(
            "Warnings",
            "These pass, unless `--strict` is given.",
            ("Warning", "Check", "The code…"),
            ((f"`{w.id}`", w.check, w.message) for w in WARNINGS.values()),
        ),
        table(
            "Faults",
            "A fault in the values is named only if it reproduces them on every probe.",
            ("Fault", "Check", "The code…", "Algorithms"),
            [(f"`{f.id}`", f.check, f.message, "any") for f in FAULTS.values()]
            + [(*key, ", ".join(names)) for key, names in faults.items()],
        ),
    ]
    return "\n".join(sections)


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(page(), encoding="utf-8")
