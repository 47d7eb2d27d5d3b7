"""A way of calling some code, a plan that settles its open questions, and one call by that plan."""

from __future__ import annotations

import ast
import inspect
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, TypeVar

from tdcheck.drive.code import UserCode, place, plain, required, tree_of
from tdcheck.drive.env import AnswerUse, ProbeEnv
from tdcheck.drive.guessing.usage import Usage
from tdcheck.drive.gym_envs import EnvOutline, Sizes
from tdcheck.drive.labels import KINDS, labels
from tdcheck.drive.session import Session
from tdcheck.load import Source, real_env
from tdcheck.load.patches import Patches
from tdcheck.model.probe import Probe
from tdcheck.model.run import Contract, Feeding, Tables

T = TypeVar("T")


@dataclass(frozen=True)
class Context:
    """What we have been told about a target."""

    source: Source | None = None  # None for an object in this process
    bound: Mapping[str, object] = field(default_factory=dict)  # a role or a value for each name
    contract: Contract | None = None


class Way:
    """A way of calling some code so that it learns on a probe."""

    shape: ClassVar[str]
    kind: Feeding = "online"
    has_loop = True  # the loop over the env is the author's
    sizes = Sizes()

    def __init__(self, target: Any, context: Context, method: str = "", agent: Any = None) -> None:
        """`method` is the one to run, if the target is a class. `agent` is a class to pass it."""
        self.target, self.context, self.method, self.agent = target, context, method, agent
        self.excused: set[object] = set()  # mishaps that a long run has been seen not to have

    @property
    def is_stated(self) -> bool:
        return self.shape == "adapter" or self.context.contract is not None

    @property
    def tree(self) -> ast.AST:
        """What runs when it learns."""
        return tree_of(getattr(self.target, self.method) if self.method else self.target)

    @property
    def place(self) -> tuple[str, int]:
        return place(getattr(self.target, self.method) if self.method else self.target)

    @cached_property
    def code(self) -> UserCode:
        """It includes a function of the file's that a parameter is named for."""
        scope = getattr(plain(self.target), "__globals__", {})
        namesakes = (scope.get(name) for name in required(self.target) if name.endswith("policy"))
        return UserCode([self.target, self.agent], used=filter(inspect.isfunction, namesakes))

    @property
    def entries(self) -> list[Any]:
        """The functions and classes that we call."""
        method = getattr(self.target, self.method, None)
        return [entry for entry in (self.target, method, self.agent) if callable(entry)]

    @cached_property
    def usage(self) -> Usage:
        return Usage(self.code, self.entries, online=self.kind == "online")

    @cached_property
    def scope(self) -> dict[str, Any]:
        """The globals beside the target."""
        if self.context.source is not None:
            return self.context.source.namespace
        return self.code.functions[0].__globals__ if self.code.functions else {}

    def drive(self, call: DrivenCall) -> object:
        raise NotImplementedError


@dataclass(frozen=True)
class CallPlan:
    way: Way
    picks: Mapping[str, Any] = field(default_factory=dict)  # for each question, unless the first
    own_env: EnvOutline | None = None


class Question(NamedTuple):
    options: Sequence[Any]
    is_open: bool  # several options may run, and only the author knows which is meant


class Setting(NamedTuple):
    name: str
    role: str
    is_sure: bool
    own_value: Any


class DrivenCall:
    """One call of the code on one probe, and the record of what it was given."""

    def __init__(self, plan: CallPlan, probe: Probe, *, ample: bool = False) -> None:
        """With an `ample` budget, the run is cut when the probe is over."""
        self.plan, self.way, self.probe, self.ample = plan, plan.way, probe, ample
        self.questions: dict[str, Question] = {}
        own, actions = plan.own_env, labels("integers", probe.n_actions)
        kinds = KINDS[:1] if plan.way.kind == "planner" else KINDS
        states = own.states if own else labels(self.choose("states", kinds), probe.n_states)
        self.session = Session(probe, states, actions)
        self.rng = random.Random(f"driver {probe.seed}")  # for choices made on the code's behalf
        self.patches = Patches()
        self.held: dict[str, Any] = {}  # objects of ours, among which the table may be
        self.scopes = {s.get("__name__", "?"): s for s, _ in plan.way.code.namespaces}
        self.scopes[""] = self.held
        self.given: Tables | None = None  # the initial values that we passed in
        self.settings: list[Setting] = []
        self.signatures: dict[str, dict[str, str]] = {}  # each callee's parameters, with roles
        self.traits: dict[str, bool] = {}  # fields of `Profile`, such as `acts`
        self.notes: dict[str, None] = {}
        self.replies: list[list[float]] = []
        self.answers = AnswerUse(self.session, plan.way.usage.rewritten_rewards)

    def choose(self, question: str, options: Sequence[T], *, is_open: bool = False) -> T:
        """Questions arise as the code runs, so a search varies only those that mattered."""
        self.questions[question] = Question(options, is_open)
        return self.plan.picks.get(question, options[0])  # type: ignore[no-any-return]

    def note(self, sentence: str) -> None:
        self.notes[sentence] = None

    def roles(self, *, sure: bool = True) -> set[str]:
        return {setting.role for setting in self.settings if setting.is_sure is sure}

    @cached_property
    def model(self) -> Any:
        """For a planner, the probe's model as gymnasium's `P`."""
        rows = enumerate(self.probe.model or ())
        listed = {state: dict(enumerate(map(list, row))) for state, row in rows}
        return listed if self.way.kind == "planner" else None

    @cached_property
    def env(self) -> ProbeEnv:
        """The env to pass in. It may have to look like one that the file makes."""
        made = {n: env for n, v in self.way.scope.items() if (env := real_env(v)) is not None}
        names = [*made][:2]
        options = [*names, ""] if self.way.usage.discards_start else ["", *names]
        return ProbeEnv(self, made.get(self.choose("env to imitate", options)))
