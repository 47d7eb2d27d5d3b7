"""What has been made of one ledger, and how its backups are shown."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from tdcheck.algorithms.methods import FAULTS, Memory, Method, Target, method_with
from tdcheck.interpret.standing import Standing
from tdcheck.model.backups import Backup, Hastening, Ledger
from tdcheck.model.own_run import FlagChange
from tdcheck.model.warrant import CALL

Choice = tuple[float, Sequence[float]]  # the value of the action played, and those of all
Wish = Literal["longer"] | FlagChange | Hastening


@dataclass
class Ruling(Standing):
    ledger: Ledger
    memory: Memory = "none"
    target: Target | None = None
    choices: Sequence[Choice] = ()
    step_sizes: Sequence[float] = ()
    wishes: list[Wish] = field(default_factory=list)  # for runs that may show an end
    terminal_steps: Sequence[Backup] = ()
    limits_met: int = 0  # episodes that were cut off, where none ended otherwise
    planning_loops: tuple[int, ...] = ()

    @property
    def method(self) -> Method | None:
        return method_with(self.memory, self.target)

    def observe(self, fault: str, backup: Backup, *evidence: str, role: str = "") -> None:
        place = self.ledger.places[backup.place]
        self.observe_at(FAULTS[fault], place, evidence, (CALL, role or CALL))

    def puzzle(self, check: str, cause: str) -> None:
        if not self.is_puzzling:
            self.is_puzzling, self.doubts = True, {check: cause}

    def miss(self, check: str, cause: str) -> None:
        if not self.is_puzzling:
            self.doubts.setdefault(check, cause)


def shown(backup: Backup) -> str:
    return (
        f"δ = {backup.reward:.4g} + {backup.value_ahead:.4g} (next) − {backup.value:.4g} (old)"
        f" = {backup.error:.4g}"
    )
