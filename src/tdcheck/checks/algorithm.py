"""What the judge needs to know of an algorithm."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Generic, Protocol, TypeVar

from tdcheck.checks.catalogue import Fault
from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Lab


class Explanation(Protocol):
    """An account of the numbers that the code produced."""

    @property
    def faults(self) -> tuple[Fault, ...]: ...

    @property
    def freedom(self) -> int:
        """How much had to be chosen to make it fit, on the scale of `Tier`. The least wins."""


E = TypeVar("E", bound=Explanation)


class Tier(IntEnum):
    """The kinds of explanation, each with the least freedom that one of its kind has."""

    EXACT = 0
    SCHEDULED = 1
    FAULT = 2
    TWO_FAULTS = 4
    SCHEDULED_FAULT = 5
    LOOSE = 8  # right, but with so many free numbers that a fault which fits exactly goes first
    PARTIAL = 9  # some steps are taken on trust


@dataclass(frozen=True, kw_only=True, eq=False)
class Algorithm(ABC, Generic[E]):
    name: str
    title: str
    section: str  # of Sutton & Barto, second edition
    trait: str  # what sets it apart, to say of code that was meant to be something else
    hint: str  # a regular expression for lower-case names with only their letters and digits
    checks: tuple[str, ...]
    own_variants: Mapping[str, str] = field(default_factory=dict)
    faults: tuple[Fault, ...] = ()
    roles: frozenset[str] = frozenset()  # that code of this name has, however it spells them
    layers: int = 1  # how many value tables it has
    sweeps: bool = False  # over its experience, which diverges unless probes are small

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
    def explain(self, lab: Lab, tier: Tier) -> E | None:
        """Account for every number that the code produced."""

    def resemblance(self, lab: Lab) -> float:
        """From 0 to 1, to choose what to hold the code against when nothing explains it."""
        return 0.0

    def is_undecided(self, lab: Lab) -> bool:
        """Whether the search for hidden choices gave out on a right rule."""
        return False

    def reward_views(self, lab: Lab) -> list[Lab]:
        """Labs that read the rewards as the code may have altered them."""
        return []

    def contrast(self, lab: Lab) -> list[str]:
        """Evidence that code which is another algorithm is not this one."""
        return []

    def show_faults(self, lab: Lab, explanation: E, findings: Findings) -> None:
        """Observe the faults of an explanation, and nothing more."""
        for fault in explanation.faults:
            findings.observe(fault)

    @abstractmethod
    def examine(self, lab: Lab, explanation: E | None, findings: Findings) -> None:
        """Run the checks."""

    def converges(self, lab: Lab, explanation: E | None, findings: Findings) -> None:
        findings.settle("convergence", "inapplicable")
