"""A reading: one answer to each question that the code leaves open, such as its env API."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from tdcheck.drive.own_env import OwnEnv

T = TypeVar("T")


@dataclass
class Reading:
    """Questions are asked as they arise, so a search varies only those that a run depended on."""

    picks: dict[str, int] = field(default_factory=dict)
    own: OwnEnv | None = None
    finishes_long_runs: bool | None = None  # found out only if it crashes after a short one
    asked: dict[str, int] = field(default_factory=dict)

    def choose(self, question: str, options: Sequence[T]) -> T:
        """The first option is the likeliest."""
        self.asked[question] = len(options)
        return options[min(self.picks.get(question, 0), len(options) - 1)]

    def but(self, question: str, pick: int) -> Reading:
        return replace(
            self, picks={**self.picks, question: pick}, asked={}, finishes_long_runs=None
        )

    def neighbours(self) -> list[tuple[str, Reading]]:
        """The readings that differ in one answer, the question asked last coming first."""
        return [
            (question, self.but(question, pick))
            for question, count in reversed(self.asked.items())
            if question not in self.picks
            for pick in range(1, count)
        ]
