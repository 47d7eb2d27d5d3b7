"""The narrow waist: all that the checks know about the code under test, as plain data.

Adapters turn any shape of code into a `Subject`. Checks see only its `Profile` and its `Run`s,
so they neither know the code's shape nor need to share its process.
"""

from __future__ import annotations

from typing import Literal, Protocol

from msgspec import Struct

from tdcheck.model.backups import Traced, Weights
from tdcheck.model.probe import Probe, Promise
from tdcheck.model.warrant import Reading

# A run's `calls` hold an action for each step, RESET for each reset, and JUMP − s when the
# code puts the env in state s itself, as exploring starts do.
RESET = -1
JUMP = -2

Role = Literal[
    "alpha",
    "gamma",
    "epsilon",
    "n",
    "lam",
    "sigma",
    "kappa",
    "c",
    "planning_steps",
    "episodes",  # a budget that can only mean episodes
    "steps",  # a budget that can only mean steps; it gets `Probe.steps`
    "budget",  # one that may mean either; it gets `Probe.episodes`
    "threshold",
    "policy",
    "target_policy",
]


# online: learns while the env is stepped. recorded: is handed finished episodes.
# planner: is handed `Probe.model`.
Feeding = Literal["online", "recorded", "planner"]


class Contract(Struct, frozen=True, kw_only=True):
    """How a model solution is called. It holds nothing of the solution's body."""

    shape: str  # "loop", "agent", "step", "episodes", "planner", "script" or "adapter"
    kind: Feeding = "online"
    sets: frozenset[Role] = frozenset()
    # For each function or method called, its parameters in order, each with its role or "".
    calls: dict[str, tuple[tuple[str, str], ...]] = {}
    methods: dict[str, tuple[str, ...]] = {}  # of a class: those that act, learn, and so on
    forms: dict[str, str] = {}  # of arguments: the option taken wherever there was a choice
    result: tuple[str, ...] = ()  # where in the result the values lie
    policy: tuple[str, ...] = ()  # and where the policy does
    returns_weights: bool = False  # the result holds an array that it changed again and again
    n_actions: int | None = None  # if it is written for so many
    world: Promise | None = None  # whose sizes the code may count on, in trials too


class Profile(Struct, frozen=True, kw_only=True):
    """What an adapter found out about a target by reading it and by trial runs."""

    name: str
    file: str = ""
    line: int = 0
    kind: Feeding = "online"
    sets: frozenset[Role] = frozenset()  # given the probe's value, which must be honoured
    guessed: frozenset[Role] = frozenset()  # given it too, but we may have misread the name
    acts: bool = True  # False when the adapter, not the code, chooses the actions
    sees_truncation: bool = True  # False when the code gets a single `done`, or none
    sees_termination: bool = True  # False when the code is never told that an episode ended
    has_unseen_ends: bool = False  # it is written for the endings of an env that we cannot see
    own_env: bool = False  # it makes its env, so it also runs with `Probe.real`
    stochastic_policy: bool = True  # False when it takes its policy as one action per state
    # What the code assumes of the env. Every probe for it must agree; None leaves it open.
    n_states: int | None = None
    n_actions: int | None = None
    only_draws_assume: bool = False  # it reads the number of actions, but explores `n_actions`
    has_normal_coin: bool = False  # it compares a standard normal draw with something
    live: tuple[int, ...] | None = None
    starts: tuple[int, ...] | None = None
    terminal: tuple[int, ...] | None = None
    constants: tuple[float, ...] = ()  # numbers in the code: candidates for hard-coded γ, ε, n
    declared_gamma: float | None = None  # a γ that it names in a place we cannot set
    defaults: dict[Role, float] = {}  # the author's own values for the roles that we set
    # The other settings that it has: "cap", "runs", "alpha_floor", "epsilon_floor" and "decay".
    limits: frozenset[str] = frozenset()
    unread: tuple[str, ...] = ()  # parameters with a number for a default, that it never uses
    narrow_counts: str = ""  # the type of an array of counts that has 16 bits or fewer
    spoils_episodes: bool = False  # it changes the lists of steps that it is given
    reading: Reading = Reading()
    contract: Contract | None = None  # to hold other code to this way of being called
    # Its update is made of the table, the step and the rates alone, as the book's are.
    has_plain_update: bool = False
    # The cause and the remedy, if no table was found. It may still learn weights of other kinds.
    lacks_table: tuple[str, str] | None = None
    policies_aside: tuple[
        str, ...
    ] = ()  # names of what may be a policy or values, and is not returned
    trial_returned: bool = True  # or else nobody has looked for a table in its result
    update: Crash | None = None  # the line that writes the value table; its message is empty

    @property
    def has_loop(self) -> bool:
        """Whether the code itself steps the env."""
        return self.contract is not None and self.contract.shape in ("loop", "adapter")

    @property
    def takes_more(self) -> bool:
        """Whether it has a setting that no rule of replay has a use for."""
        roles = self.sets | self.guessed
        return (
            bool(roles & {"lam", "sigma", "kappa", "planning_steps"})
            or {"n", "target_policy"} <= roles
        )


class Tables(Struct, frozen=True):
    """k value tables, flat in C order. NaN in `values` is the code's own NaN."""

    shape: tuple[int, ...]  # (k, states) or (k, states, actions); k is 2 only for a pair
    values: list[float]
    absent: list[int] = []  # flat indexes that a dict does not hold; their value is 0.0 here


class History(Struct, frozen=True):
    """The live tables, looked at just before every step and once more when the run ends.

    Look t comes before step t, counting from 0 over the whole run, so the last look's number is
    the number of steps. `initial` is look 0; a write is (look, flat index, new value), in order,
    for each entry that differs from the look before or that a dict has newly gained. A
    defaultdict's missing entries count as present, with its default.
    """

    initial: Tables
    writes: list[tuple[int, int, float]]
    has_keyed_actions: bool = False  # in a dict, so that a row need not hold them all


# The step that it came before, the number that a uniform draw was compared with, and whether the
# draw was below that.
Toss = tuple[int, float, bool]
Misuse = Literal["", "step-after-end", "no-reset", "invalid-action"]
# finished: it returned. cut: we stopped it, just before a step, for running past the probe.
# misuse: it stepped before a reset or after termination, or with an action outside the space.
# undriven: it lacked something, so the failure is no evidence against the code.
Ending = Literal["finished", "cut", "crashed", "hung", "misuse", "undriven"]


class Crash(Struct, frozen=True):
    message: str  # "TypeError: 'float' object is not subscriptable"
    file: str = ""  # the innermost frame in the user's own code
    line: int = 0
    source: str = ""
    misuse: Misuse = ""
    unavoidable: bool = False  # by any input, as with a name that is defined nowhere


class Run(Struct, frozen=True, kw_only=True):
    """One run on one probe. The same probe gives the same run: all randomness follows its seed."""

    ending: Ending = "finished"
    crash: Crash | None = None  # for every ending but finished and cut
    calls: list[int] = []
    watched: History | None = None  # None when no live value table was found
    returned: Tables | None = None  # the value table in the result, if there is one
    state_values: Tables | None = None  # in the result, where action values are watched
    initial: Tables | None = None  # without `watched`: the result of a run of no episodes
    given: Tables | None = None  # the initial values that we passed in, if it takes a table
    traced: Traced | None = None  # with `Probe.traces_backups`
    weights: list[Weights] = []  # with `Probe.follows`
    precision: float = 2.0**-52  # machine epsilon of the tables' type
    reseeded_alike: bool = False  # several resets, all given the same seed
    # The policy in the result, as probabilities; [] for a state that it lacks.
    policy: list[list[float]] | None = None
    policy_is_function: bool = False  # so it may be a way of exploring that draws nothing
    policies_aside: dict[str, list[list[float]]] = {}  # with `Probe.asks_aside`
    arrays_aside: dict[str, list[float]] = {}  # the rest of what was asked for, flat
    upset_aside: list[tuple[str, str]] = []  # what was asked, and a rate that asking changed
    arrays: list[list[float]] = []  # in the result, flat, with an entry for each action or pair
    coins: list[list[Toss]] = []  # for each place in the code, with `Probe.shows_coins`
    logs: list[tuple[str, list[float]]] = []  # by name, what it left with a number for each episode
    repeated_copies: list[str] = []  # the names of what it left with one table for every episode
    shares_rows: bool = False  # the rows of all states are one object
    replies: list[list[float]] = []  # the numbers that an agent's first learning calls returned
    has_returned: bool = True  # False if it finished training, but not its call
    loses_table: bool = False  # the table was a local, and nothing returned could hold it
    # (step, reward) as the code's variable held it afterwards, if the code may alter rewards.
    own_rewards: list[tuple[int, float]] = []
    # With `Probe.real`: the env's answer to each call, as (state, reward, terminated, truncated).
    answers: list[tuple[int, float, bool, bool]] | None = None


class Undrivable(Exception):
    """We could not drive the code. That is never held against it."""

    def __init__(self, cause: str, remedy: str = "", file: str = "", line: int = 0) -> None:
        super().__init__(cause, remedy, file, line)
        self.file, self.line = file, line
        self.cause = cause
        self.remedy = remedy  # what to supply: a ready-to-edit override or adapter


class Subject(Protocol):
    """One target, in this process or another."""

    @property
    def name(self) -> str: ...

    def profile(self) -> Profile:
        """Work out how to drive the code, once. Raises `Undrivable`.

        Code that crashes or hangs by its own fault still gets a profile; its runs say so.
        """
        ...

    def run(self, probe: Probe) -> Run: ...
