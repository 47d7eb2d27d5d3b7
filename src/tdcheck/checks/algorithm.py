"""What the judge needs to know of an algorithm."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Generic, TypeVar

from tdcheck.checks.catalogue import Fault
from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Lab

Explanation = TypeVar("Explanation")


class Tier(IntEnum):
    """Explanations are tried in this order, across all algorithms.

    A loose explanation has many free numbers, so a fault that fits exactly goes before it.
    """

    EXACT = 0
    SCHEDULED = 1
    FAULTY = 2
    LOOSE = 3


@dataclass(frozen=True, kw_only=True, eq=False)
class Algorithm(ABC, Generic[Explanation]):
    name: str
    title: str
    section: str  # of Sutton & Barto, second edition
    trait: str  # what sets it apart, to say of code that was meant to be something else
    hint: str  # a regular expression for lower-case names with only their letters and digits
    checks: tuple[str, ...]
    own_variants: Mapping[str, str] = field(default_factory=dict)
    faults: tuple[Fault, ...] = ()

    @property
    @abstractmethod
    def variants(self) -> tuple[str, ...]:
        """Every variant that a report on this algorithm can name."""

    @abstractmethod
    def applies(self, lab: Lab) -> bool:
        """Whether code of this kind, with this kind of table, can be the algorithm."""

    def plausible(self, lab: Lab) -> bool:
        """For algorithms with one and the same update: whether the rest of the code fits."""
        return True

    @abstractmethod
    def explain(self, lab: Lab, tier: Tier) -> Explanation | None:
        """Account for every number that the code produced."""

    def resemblance(self, lab: Lab) -> float:
        """From 0 to 1, to choose what to hold the code against when nothing explains it."""
        return 0.0

    def undecided(self, lab: Lab, explanation: Explanation | None) -> str:
        """Why the code may follow a right rule, although we could not show it."""
        return ""

    def excuse(self, lab: Lab, explanation: Explanation | None) -> str:
        """Why what is left unexplained may be a sound method that we have no rule for."""
        return ""

    def contrast(self, lab: Lab) -> list[str]:
        """Evidence that code which is another algorithm is not this one."""
        return []

    @abstractmethod
    def examine(self, lab: Lab, explanation: Explanation | None, findings: Findings) -> None:
        """Run the checks."""

    def converges(self, lab: Lab, explanation: Explanation | None, findings: Findings) -> None:
        findings.settle("convergence", "inapplicable")
