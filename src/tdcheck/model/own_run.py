"""What a program did when it was run as its author runs it, as plain data."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

SCRIPT = "__main__"  # the name of a learner at a file's top level
ROUNDING = 0.02  # the most that a program may change a value by, to count as rounding it


class Entry(Struct, frozen=True):
    """A way to start a program: run a file, and then perhaps one call."""

    file: str
    call: str = ""  # such as "train()"; with it, the file is only imported
    is_made_up: bool = False  # we chose the call's arguments


class FlagChange(Struct, frozen=True):
    """Set a flag in some of the answers that a call gives, to see an ending that never came."""

    file: str
    line: int
    column: int
    every: int


class Graft(Struct, frozen=True):
    """A function of the subject does nothing but call another."""

    host: str  # its qualified name
    call: str


class Place(Struct, frozen=True):
    file: str
    line: int
    source: str = ""
    function: str = ""  # its qualified name; empty at a file's top level


class Errand(Struct, frozen=True, kw_only=True):
    entry: Entry
    subject: str  # the file whose learners are wanted
    seed: int = 0
    writes: int = 1500  # for each learner; then its loops are left early
    seconds: float = 2.5  # of CPU time
    allowance: float = 4.0  # of CPU time, for all the runs of the file
    later_seconds: float = 1.0  # for the run that goes on to the program's end
    only: str = ""  # if given, the name of the one file that may be started
    avoided: tuple[Entry, ...] = ()  # starts that are known to lead nowhere
    dye: float = 0.0  # the most that is taken from each value written, to tell equal ones apart
    old_gym: bool = False  # envs answer `reset` with a state alone, and `step` with four values
    python_2: bool = False
    keeps_integers: bool = (
        False  # a table's whole numbers are not read as floats, and so not followed
    )
    scatters: bool = False  # episodes of a gymnasium env start anywhere, to reach its goal
    roams: bool = False  # the rarer side of each coin comes up nearly always, to get it unstuck
    never_ends: bool = False  # a gymnasium env goes on from a start, in place of terminating
    choice: int = 0  # which of two made-up answers it gets, if it asks
    may_contrive: bool = True  # by steering, or by making up a call
    steers: bool = False  # towards a learner that it does not reach as it stands
    hurries: bool = False  # steered, it also leaves slow loops that lead elsewhere
    invents: bool = False  # steered, it also gets a made-up world for one that it cannot have
    graft: Graft | None = None
    change: FlagChange | None = None
    brief: Place | None = None  # a planner's store: its loop is left after a few sweeps
    abridged: Place | None = None  # a loop: from it on, a planner sweeps only a few states
    attributes: tuple[str, ...] = ()  # that may hold values, and so are followed as tables are
    awaited: tuple[Place, ...] = ()  # stores; the run ends once each has shown enough
    coasts: bool = False  # past the awaited stores' first updates, to the program's end
    has_learner: bool = False  # as far as driving could tell
    adopts: bool = False  # if the subject has no learner, those that it runs count as its own

    @property
    def is_contrived(self) -> bool:
        """Its world is its author's, but its settings may not be."""
        return self.steers or self.entry.is_made_up or bool(self.graft)


class Term(Struct, frozen=True, array_like=True):
    """One addend of a written value: `weight`·`value`.

    The value is a number from outside the table, an entry, or the best or worst of several.
    """

    weight: float
    value: float
    path: int = 0  # the same for terms that took the same way through the code
    factors: tuple[float, ...] = ()  # that it was multiplied by, innermost first
    cells: tuple[int, ...] = ()
    values: tuple[float, ...] = ()  # of `cells`
    pick: Literal["", "max", "min"] = ""
    options: tuple[tuple[Term, ...], ...] = ()  # picked from, where they are sums and not entries
    obscure: bool = False  # it depends on the table in a way that was not followed

    @property
    def is_estimate(self) -> bool:
        return bool(self.cells or self.options)


class Write(Struct, frozen=True, array_like=True):
    cell: int
    old: float  # NaN if the entry did not exist
    new: float
    time: int
    place: int  # an index into the track's places
    terms: tuple[Term, ...]
    looked: tuple[int, ...] = ()  # rows compared since the write before, but not for this one
    lap: int = -1  # an index into the track's laps
    turn: int = 0  # of that lap, from 1
    indexed: int = -1  # a cell of a row whose argmax was scaled down, since the write before


class LoopRun(Struct, frozen=True, array_like=True):
    """One run of the innermost loop around a write."""

    loop: int
    turns: int
    is_exhausted: bool  # it ran out of items
    can_end_early: bool  # it, or a loop around it, has a test or a `break`


class Toss(Struct, frozen=True, array_like=True):
    time: int
    draw: float
    bound: float
    is_under: bool  # as the program was told
    is_whole: bool  # the draw was an integer


class Coin(Struct, frozen=True):
    """A line that compares a random draw with a number."""

    place: Place
    tosses: list[Toss]


class TableEntry(Struct, frozen=True, array_like=True):
    """Its row is all of its key but the last part, which is its column."""

    table: int
    row: int  # equal for the same row of two tables
    column: int
    key: tuple[int, ...]  # symbols, as in streams
    label: str
    initial: float


class Track(Struct, frozen=True, kw_only=True):
    """The writes of one learner. Those to one table come together, in order."""

    places: list[Place]
    callers: list[Place]  # the calls that led to its first write, innermost first
    helpers: list[Place] = []  # the arithmetic that went into its last write
    entries: list[TableEntry]
    writes: list[Write]
    laps: list[LoopRun] = []
    held: dict[str, float]  # the numbers within reach of the write, by their variables
    unused: list[str] = []  # those of them that could be a discount, and that nothing used
    formula: int = 0  # tells apart the learners that share a store
    # Its writes may be the errors that a batch method sums, or the addends of one running mean.
    kind: Literal["table", "errors", "series"] = "table"
    sweeps: bool = False  # it goes over its entries again and again; these are the last rounds
    first_sweep: list[Write] = []
    choices: list[Term] = []  # comparisons of sums over the table, in and after the last sweep
    earlier_choices: list[Term] = []  # those that led up to it, the latest first
    threshold: float = 0.0  # that something fell below as the sweeps ended
    tested_at: Place | None = None
    choosers: dict[int, Place] = {}  # by the `path` of a choice
    sweeping: set[int] = set()  # the paths of choices that are part of a sweep
    pairwise: set[int] = set()  # the paths of choices that compared two at a time
    outrun: set[int] = set()  # those in which a backup met the next after a higher one
    sweep_count: int = 0
    doubtful_sweep: list[Write] = []  # an earlier one, that passed the test with large changes
    unmet_at: Place | None = None  # a test for convergence that fails though nothing changes
    # The loop that held its last evaluation and the improvement after it.
    improving: tuple[Place, LoopRun] | None = None
    is_layered: bool = False  # its table keeps every sweep
    floored: list[int] = []  # the times at which it stored 0 in place of negative backups
    # By its model, the steps that end an episode in a state from which steps lead on.
    live_ends: set[tuple[tuple[int, ...], tuple[int, ...]]] = set()
    live_states: set[tuple[int, ...]] = set()  # at which no step of its model ends one
    is_abridged: bool = False
    is_whole: bool = False  # it was not cut short
    ranked_at: Place | None = None  # the last argmax, if it was of this table, after its writes
    shares_rows: bool = False  # all its rows are one object

    @property
    def is_horizon(self) -> bool:
        """Its sweeps are stages, and are not meant to settle."""
        return self.is_layered and not self.threshold


class Stream(Struct, frozen=True, kw_only=True):
    """The tuples that one call returned, or the items that one line appended, by column."""

    place: Place
    is_appended: bool
    times: list[int]
    positions: list[int]  # of each item in its list
    numbers: list[list[float]]  # NaN for what is no number
    symbols: list[list[tuple[int, ...]]]
    flags: list[int]  # the columns that hold booleans
    given: list[int] = []  # the symbol of each call's last argument
    timed_out: list[int] = []  # the answers that say that a time limit was reached


class Mishap(Struct, frozen=True):
    message: str
    frames: list[Place]  # in the user's code, innermost first
    is_own: bool  # no missing package, stand-in or other version can have caused it
    within: list[str] = []  # the functions that it broke off, of those that may learn


class Invention(Struct, frozen=True):
    """How a made-up world was used."""

    stands_for: list[str]
    has_computed: bool  # it supplied a coefficient, or answered a call that was given a table
    was_measured: bool  # what it showed was scaled or compared, as in binning
    has_improvised: bool  # it did more than step, and may have had a say in the actions


class Upset(Struct, frozen=True, array_like=True):
    """An entry that changed between two of its updates."""

    turn: int
    label: str
    before: float
    after: float
    is_reset: bool  # to its first value


class Training(Struct):
    """One run of the loop in which a learner trains, followed to its end."""

    update: Place
    loop: Place
    repeated_by: Place | None  # the loop that held the training before it too
    is_first: bool  # of its loop
    inherits: bool = False  # it starts from the values that the one before has learned
    turns: int = 0
    last_turn: int = 0  # that held an update
    is_skimmed: bool = False  # most of its later turns were left out, to save time
    upsets: list[Upset] = []
    bounds: dict[int, list[tuple[int, float]]] = {}  # of the coin at each line, with their turns
    stretches: list[tuple[int, OwnRun]] = []  # that were watched, each from a turn on


class Leftover(Struct, frozen=True):
    """What a variable holds for each learned state as the run ends. Tables have no name."""

    name: str
    rows: dict[str, dict[str, float]]
    answers: dict[str, str]


class OwnRun(Struct, frozen=True, kw_only=True):
    tracks: list[Track] = []
    streams: list[Stream] = []
    coins: list[Coin] = []
    trainings: list[Training] = []
    leftovers: list[Leftover] = []
    mishap: Mishap | None = None  # the first
    lacking: list[str] = []  # for want of which, calls of the user's code were abandoned
    out_of_time_at: Place | None = None
    slow_loop: Place | None = None  # that took all the time, if it may be a planner's
    is_quiet: bool = False  # it was ended because it had stopped looking at any table
    is_brief: bool = False  # none of its loops got under way
    seconds: float = 0.0  # of CPU time
    read_integers: bool = False
    was_answered: bool = False
    value_attributes: tuple[str, ...] = ()  # of its subject, that a table may be hiding in
    may_be_steered: bool = False
    lacks_a_world: bool = False
    invention: Invention | None = None
    may_be_python_2: bool = False
    may_be_old_gym: bool = False
    imports_old_gym: bool = False
    met_time_limit: bool = False  # of a gymnasium env
    # As that env's spec says:
    has_time_limit: bool = False
    can_terminate: bool = False

    @property
    def raised_at(self) -> str:
        return self.mishap.frames[0].source if self.mishap and self.mishap.frames else ""
