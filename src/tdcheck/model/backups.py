"""Each change to a learner's weights, read as an error times a direction. Plain data.

A table is the case of one-hot features, so "cell" means an entry of a table or one weight.
"""

from __future__ import annotations

from typing import Any, Literal

from msgspec import Struct

from tdcheck.model.own_run import Errand, OwnRun, Place
from tdcheck.model.warrant import Reading

Sparse = dict[int, float]  # by cell


class Option(Struct, frozen=True, array_like=True):
    """One action of a state."""

    features: Sparse
    value: float


class Backup(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Δw = error·direction + remainder, where error = reward + ahead·w − features·w."""

    time: int
    serial: int = 0  # orders the backups of all ledgers
    place: int  # an index into the ledger's places
    loop: int = -1  # the innermost one around it, numbered alike in each run of one start
    laps: dict[int, int] = {}  # when each loop around it began, of those that may be left early
    features: Sparse = {}
    ahead: Sparse = {}
    value: float = 0.0  # features·w, as it was read
    value_ahead: float = 0.0
    reward: float = 0.0  # all of the error that does not come from the weights
    reward_weights: tuple[float, ...] = ()
    is_heard: bool = False  # some call had just returned the reward
    is_scaled: bool = False  # or else that number, times its one weight, is the reward
    direction: Sparse = {}
    remainder: Sparse = {}
    pick: Literal["", "max", "min"] = ""
    options: tuple[Option, ...] = ()  # of the state ahead
    row: Sparse = {}  # the values in the row of the one entry that `features` has
    choice: tuple[float, ...] = ()  # the numbers last compared, if the weights went into them
    is_obscure: bool = False  # it depends on the weights in a way that was not followed
    repeats: bool = False  # its error was applied to some entry more than once
    is_recomputed: bool = False  # its error was worked out anew once some weights had moved
    is_total: bool = False  # it adds a reward to a sum, which is divided where it is used
    is_softmax: bool = False  # the way that was not followed has an exponential in it

    @property
    def error(self) -> float:
        return self.reward + self.value_ahead - self.value


class Ledger(Struct, frozen=True, kw_only=True):
    """The backups of one set of weights, in order."""

    places: list[Place]
    callers: list[Place]  # innermost first
    held: dict[str, float]  # the numbers within reach of the update, by their variables
    backups: list[Backup]
    states: dict[int, tuple[int, ...]] = {}  # for entries of a table: symbols, as in streams
    is_wide: bool = False  # one error is applied to a whole array, or in a loop
    can_end: bool = True  # some loop around it has a test or a `break`
    is_misread: bool = False  # some update could not be read, and is missing
    truncates: bool = False  # it stored a fraction in an array of whole numbers
    moves_blindly: bool = False  # a line of its update also added what came of no weight

    def involves(self, file: str) -> bool:
        return any(place.file == file for place in (*self.places, *self.callers[:2]))


class Weights(Struct, frozen=True, kw_only=True):
    """The numbers in one container, looked at before every step and at the end, as in `History`."""

    name: str
    initial: list[float]
    writes: list[tuple[int, int, float]] = []
    is_watched: bool = True  # False for a part of the result, which is seen only at the end
    is_answer: bool = False  # the result holds these numbers, or an adapter watches them


class Hastening(Struct, frozen=True):
    """To see an episode end: step the world at this line until it sets one of these flags."""

    file: str
    line: int
    flags: tuple[int, ...]
    lead: int = 0  # the learner hears this many of the steps before the last too


class Tracing(Struct, frozen=True, kw_only=True):
    errand: Errand
    hastening: Hastening | None = None
    # A loop, and the turn of it from which to watch. With 0, its turns are only counted.
    awaited: tuple[int, int] | None = None
    thinned: tuple[int, ...] = ()  # to reach far into a planner's run, these loops get few turns


class Probing(Struct, frozen=True, kw_only=True):
    errand: Errand
    method: str | None = None
    name: str | None = None  # of the only learner that is wanted
    bind: dict[str, Any] = {}
    passed: list[str] = []  # the learners that are right as tabular ones

    def wants(self, learner: str) -> bool:
        return self.name is None or self.name.partition(".")[0] == learner.partition(".")[0]


class Traced(Struct, frozen=True, kw_only=True):
    run: OwnRun = OwnRun()
    ledgers: list[Ledger] = []
    reading: Reading | None = None  # how tdcheck called it, if it is not the author's own run
    turns: int = 0  # of the loop that was awaited
    is_endless: bool = False  # the world itself never sets the flag that was forced
    given: dict[str, float] = {}  # the settings that it was handed, by role
