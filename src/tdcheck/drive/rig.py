"""All that one run of a target needs and learns: the env, the reading, and what was supplied."""

from __future__ import annotations

import ast
import inspect
import random
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from tdcheck.drive.assumptions import Assumptions
from tdcheck.drive.code import Code, parameters, plain, tree_of
from tdcheck.drive.env import ProbeEnv, wearing
from tdcheck.drive.names import setting_role
from tdcheck.drive.own_env import env_in, is_env_class
from tdcheck.drive.paths import Held
from tdcheck.drive.reading import Reading
from tdcheck.drive.sandbox import Patches
from tdcheck.drive.session import Session
from tdcheck.drive.usage import Usage
from tdcheck.load import Source
from tdcheck.model.probe import Probe
from tdcheck.model.run import Tables

if TYPE_CHECKING:
    from collections.abc import Callable


class Shape:
    """A way of calling some code so that it learns on a probe."""

    kind: Literal["online", "recorded", "planner"] = "online"
    may_train_again = False  # it may start afresh with a new table, which ends the run
    sizes: tuple[int | None, int | None] = (None, None)  # states and actions, where stated
    file = ""  # of a script
    is_stated = False  # an adapter says how to run it, so only the env API is left open
    remark = ""
    own_names: frozenset[str] = frozenset()  # set only by the code that we run
    drives_itself = True  # the loop over the env is the author's

    def __init__(
        self,
        target: Any,
        overrides: Mapping[str, object],
        source: Source | None,
        also: tuple[Any, ...] = (),
        method: str = "",
    ) -> None:
        self.target, self.overrides, self.source = target, overrides, source
        self.also = also  # other code that takes part
        self.method = method  # the one to run, where the target is a class

    @cached_property
    def code(self) -> Code:
        return Code([self.target, *self.also], used=self.explorers.values())

    @cached_property
    def explorers(self) -> dict[str, Any]:
        """The file's functions that take ε, and have the name of a parameter for a policy."""
        scope = getattr(plain(self.target), "__globals__", {})
        taken = [p.name for p in parameters(self.target)] if scope else []
        return {
            name: scope[name]
            for name in taken
            if setting_role(name) == "policy" and inspect.isfunction(scope.get(name))
            if any(setting_role(p.name) == "epsilon" for p in parameters(scope[name]))
            if "epsilon" in map(setting_role, taken)
        }

    @cached_property
    def usage(self) -> Usage:
        return Usage(self.code, online=self.kind == "online")

    @cached_property
    def assumes(self) -> Assumptions:
        return Assumptions(
            self.code.syntax, self.neighbours, self.source.tree if self.source else None
        )

    @cached_property
    def neighbours(self) -> dict[str, Any]:
        """The globals beside the target."""
        if self.source is not None:
            return self.source.namespace
        return self.code.functions[0].__globals__ if self.code.functions else {}

    @cached_property
    def envs(self) -> list[Any]:
        """The file's own envs or, failing those, its classes of env that need no arguments."""
        values = list(self.neighbours.values())
        made = [env for env in map(env_in, values) if env is not None]
        if not made and self.usage.read & {"desc", "nrow", "ncol"}:
            from gymnasium.envs.toy_text import FrozenLakeEnv

            made = [FrozenLakeEnv()]
        kinds = [k for k in values if is_env_class(k) and self.code.owns_class(k)]
        return (made or [k for k in kinds if all(p.default is not p.empty for p in parameters(k))])[
            :2
        ]

    @property
    def entries(self) -> list[Any]:
        """The functions and classes whose arguments we supply."""
        return [self.target, *self.also]

    @cached_property
    def entry_tree(self) -> ast.AST | None:
        """The method that does all the work, if one does."""
        is_whole = self.method and self.drives_itself
        return tree_of(getattr(self.target, self.method)) if is_whole else None

    @cached_property
    def roles_of_arguments(self) -> set[str]:
        found = (p for entry in self.entries if callable(entry) for p in parameters(entry))
        return {self.usage.role(p.name, p.default)[0] or "" for p in found}

    @cached_property
    def restarts(self) -> bool:
        """Whether a new table means a new experiment, as in a loop over runs."""
        syntax = self.code.syntax
        return self.may_train_again or any(map(syntax.is_loop_of_runs, syntax.stepping_loops))

    def drive(self, rig: Rig) -> object:
        raise NotImplementedError


@dataclass
class Rig:
    shape: Shape
    session: Session
    reading: Reading
    patches: Patches = field(default_factory=Patches)
    held: Held = field(default_factory=Held)
    sets: set[str] = field(default_factory=set)
    guessed: set[str] = field(default_factory=set)
    notes: dict[str, None] = field(default_factory=dict)
    invented: list[str] = field(default_factory=list)  # arguments that we had to make up
    left_none: list[str] = field(default_factory=list)  # optional arguments that we left out
    passed: dict[str, list[Any]] = field(default_factory=dict)  # by the author, for each name
    unset: set[str] = field(default_factory=set)  # attributes that our way of driving may miss
    unfilled: set[str] = field(default_factory=set)  # tables whose keys it may miss likewise
    replaced: set[str] = field(default_factory=set)  # settings that got the probe's value
    numbers: set[float] = field(default_factory=set)
    given: Tables | None = None
    acts: bool = True
    repeated: bool = False  # the code plays one episode, so we called it once for each
    stochastic_policy: bool = True
    sees_termination: bool = True
    sees_truncation: bool | None = None  # None leaves it to the env API that the code used
    generous: bool = False  # the budget is large, and the run is cut when the probe is over
    shrinks: bool = False  # hard-coded episode counts are replaced by the probe's
    policy: list[list[float]] | None = None
    sweeps: Callable[[], float] | None = None

    @property
    def probe(self) -> Probe:
        return self.session.probe

    @cached_property
    def rng(self) -> random.Random:
        """For the choices that we make on the code's behalf."""
        return random.Random(f"driver {self.probe.seed}")

    @cached_property
    def env(self) -> ProbeEnv:
        """The env to pass in. It may have to look like the one that the file makes."""
        envs = self.shape.envs
        knows_start = self.shape.assumes.discards_start  # which is then that of the file's env
        real = self.reading.choose(
            "env to imitate", [*envs, None] if knows_start else [None, *envs]
        )
        if real is None:
            return ProbeEnv(self.session, self.reading)
        return self.stand_in(real() if isinstance(real, type) else real)

    def stand_in(self, real: Any) -> ProbeEnv:
        return wearing(self.session, self.reading, real)

    def note(self, sentence: str) -> None:
        self.notes[sentence] = None
