"""A rule says which updates a trace calls for. Variants and faults are small changes to one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple

from msgspec import Struct

from tdcheck.reference.rules import move_toward
from tdcheck.replay.tables import Table
from tdcheck.replay.trace import Situation, Trace

Parameter = Literal["alpha", "gamma", "epsilon", "n"]
SYMBOLS: dict[Parameter, str] = {"alpha": "α", "gamma": "γ", "epsilon": "ε", "n": "n"}
SWAPS = {"alpha": "gamma", "gamma": "alpha"}
# A falling value never rises: over the whole run, or else for any one entry.
# An unordered one is a fault: it keeps to some clock, but may rise.
Schedule = Literal["constant", "average", "falling", "falling-per-entry", "unordered"]


class Update(NamedTuple):
    """One entry's move toward a target made of steps `step` to `last`."""

    step: int
    last: int
    due: int  # the first look at which it can show
    episode: range
    state: int
    column: int
    situation: Situation = "update"
    target: float = 0.0  # for rules that know it in advance
    weight: float = 1.0


class Choice(Struct, frozen=True):
    """One way to make an update. There are several where the code chose out of our sight."""

    target: float
    weight: float = 1.0  # scales the step size; 0 leaves the entry alone
    layer: int = 0
    tail: float | None = None  # the value bootstrapped from
    warning: str = ""
    carried: float = 1.0  # handed on to the next update


@dataclass(frozen=True, kw_only=True)
class Rule(ABC):
    # None stands for the value that the probe gave to the code.
    alpha: float | None = None
    gamma: float | None = None
    epsilon: float | None = None
    n: float | None = None

    uses: tuple[Parameter, ...] = ("alpha", "gamma")
    step_size: Schedule = "constant"
    # The step size at each visit to an entry, from α, if it falls from 1 to that constant.
    warm_start: Callable[[float, float], float] | None = None
    exploration: Schedule = "constant"
    move: Callable[[float, float, float], float] = move_toward
    swapped: bool = False  # α and γ have changed places
    prior_count: float = 0.0
    layers: int = 1
    pair_scale: float = 1.0  # a pair that was not watched is seen as this much of its sum
    # Updates made together may all read the table as it was: for targets, or for errors too.
    frozen: Literal["", "targets", "errors"] = ""
    variants: tuple[str, ...] = ()

    own_schedule: ClassVar[bool] = True  # whether code that takes no α may still schedule it
    linear_in_epsilon: ClassVar[bool] = True  # so that a schedule of ε can be solved for
    suits_long_episodes: ClassVar[bool] = True
    is_memoryless: ClassVar[bool] = False  # an update follows from the trace and the table alone

    @property
    def timing(self) -> Hashable:
        """Equal for rules whose updates fall at the same looks, on the same entries."""
        return self.n

    def value(self, parameter: Parameter, trace: Trace) -> float:
        own: float | None = getattr(self, parameter)
        given = SWAPS.get(parameter, parameter) if self.swapped else parameter
        return getattr(trace.probe, given) if own is None else own

    @abstractmethod
    def updates(self, trace: Trace) -> Iterator[Update]:
        """In the order in which they are made."""

    def choices(
        self, update: Update, trace: Trace, table: Table, epsilon: float, carried: float
    ) -> list[Choice]:
        return [Choice(update.target, update.weight)]

    def at_truncation(self) -> list[Rule]:
        """The right ways for code that follows this rule to deal with a time limit."""
        return [replace(self, variants=())]

    def changed(self, form: Mapping[str, Any]) -> Rule | None:
        """None if the form is about another kind of rule, or changes nothing."""
        fields = vars(self)
        if not form.keys() <= fields.keys() or form.items() <= fields.items():
            return None
        rule = object.__new__(type(self))  # `replace` would take as long as trying the rule does
        vars(rule).update(fields, **form)
        return rule

    def credible(self, trace: Trace, alphas: Sequence[float], epsilons: Sequence[float]) -> bool:
        """Whether parameters that were measured, not given, make this the algorithm at all."""
        return True
