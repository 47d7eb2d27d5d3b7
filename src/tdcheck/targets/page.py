"""Writes a page of the docs: `python -m tdcheck.targets.page docs/targets-catalogue.md`."""

from __future__ import annotations

import sys
from pathlib import Path

from tdcheck.catalogue_page import table
from tdcheck.targets import catalogue, roles
from tdcheck.targets.faults import FAULTS


def page() -> str:
    def plain_names(role: str) -> str:
        return ", ".join(f"`{name}`" for name, means in roles.PLAIN.items() if means[0] == role)

    warnings = [(*warning, f"`{fault}`") for fault, warning in catalogue.CONVENTIONS.items()]
    warnings += [(*warning, "") for warning in (catalogue.VALUES_AHEAD, catalogue.FRAGILE)]
    sections = [
        "# Estimators, roles and faults over rollouts\n\n"
        "The names that [checks of returns, advantages and targets](targets.md) use. Written by\n"
        "`python -m tdcheck.targets.page docs/targets-catalogue.md`. A test keeps it current.\n",
        table(
            "Estimators",
            "`--as` and an assignment's `algorithm` take these.",
            ("Estimator", "What it computes"),
            ((f"`{name}`", meaning) for name, meaning in catalogue.ESTIMATORS.items()),
        ),
        table(
            "Roles",
            "An adapter names its parameters so, and `--bind NAME=ROLE` takes them. A plain name\n"
            "may also be plural, one with `q` may have its words in any order, and each may\n"
            "have a neighbouring role by convention.",
            ("Role", "What it is given", "Plain names"),
            ((f"`{role}`", meaning, plain_names(role)) for role, meaning in roles.ROLES.items()),
        ),
        table(
            "Variants",
            "These pass, alone and combined.",
            ("Variant", "Meaning"),
            ((f"`{name}`", meaning) for name, meaning in catalogue.VARIANTS.items()),
        ),
        table(
            "Warnings",
            "These pass, unless `--strict` is given. Through an adapter, or where the function is\n"
            "given enough to do better, the fault is reported instead.",
            ("Warning", "The code…", "Stands for"),
            ((f"`{name}`", *rest) for name, *rest in warnings),
        ),
        table(
            "Faults",
            "Up to three are named together, if they reproduce every number on every rollout.\n"
            "Otherwise the fault is `wrong-update`, `wrong-terminal` or `wrong-truncation`.",
            ("Fault", "Check", "The code…"),
            ((f"`{fault.id}`", fault.check, fault.message) for fault in FAULTS),
        ),
    ]
    return "\n".join(sections)


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(page(), encoding="utf-8")
