"""A way of calling some code, a plan that settles its open questions, and one call by that plan."""

from __future__ import annotations

import ast
import inspect
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, TypeVar

from tdcheck.drive.call_log import CallLog
from tdcheck.drive.code import UserCode, place, plain, required, tree_of
from tdcheck.drive.coins import Coins
from tdcheck.drive.env import AnswerUse, ProbeEnv
from tdcheck.drive.guessing.usage import Usage
from tdcheck.drive.gym_envs import EnvOutline, Sizes
from tdcheck.drive.labels import KINDS, Labels, labels
from tdcheck.drive.session import Session
from tdcheck.load import Source, real_env
from tdcheck.load.patches import Patches
from tdcheck.model.probe import Probe
from tdcheck.model.run import Contract, Feeding

T = TypeVar("T")
ACTION_NAMES = "names of the actions"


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


@dataclass(frozen=True, eq=False)
class DrivenCall:
    """One call of the code on one probe. An `ample` budget is cut when the probe is over."""

    plan: CallPlan
    probe: Probe
    ample: bool = False
    log: CallLog = field(default_factory=CallLog)
    patches: Patches = field(default_factory=Patches)
    held: dict[str, Any] = field(default_factory=dict)  # objects of ours; one may be the table

    @cached_property
    def way(self) -> Way:
        return self.plan.way

    def choose(self, question: str, options: Sequence[T], *, is_open: bool = False) -> T:
        """Questions arise as the code runs, so a search varies only those that mattered."""
        self.log.ask(question, options, is_open=is_open)
        return self.plan.picks.get(question, options[0])  # type: ignore[no-any-return]

    @cached_property
    def session(self) -> Session:
        own, probe = self.plan.own_env, self.probe
        kinds = KINDS[:1] if self.way.kind == "planner" else KINDS
        states = own.states if own else labels(self.choose("states", kinds), probe.n_states)
        words = () if own or self.way.is_stated else self.way.usage.named_actions
        if words and self.way.kind == "online" and self.choose(ACTION_NAMES, ((), words)):
            return Session(probe, states, Labels(words))
        return Session(probe, states, labels("integers", probe.n_actions))

    @cached_property
    def rng(self) -> random.Random:
        """For choices made on the code's behalf."""
        return random.Random(f"driver {self.probe.seed}")

    @cached_property
    def scopes(self) -> dict[str, dict[str, Any]]:
        return {s.get("__name__", "?"): s for s, _ in self.way.code.namespaces} | {"": self.held}

    @cached_property
    def coins(self) -> Coins:
        return Coins(lambda: len(self.session.visits))

    @cached_property
    def answers(self) -> AnswerUse:
        return AnswerUse(self.session, self.way.usage.rewritten_rewards)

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
