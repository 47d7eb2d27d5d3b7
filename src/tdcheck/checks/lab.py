"""The bench for one target: runs probes on it, and reads the runs as traces.

A lab never changes. Another way to probe the code or to read its runs is another lab, and all
the labs of one target share their runs.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from msgspec import structs

from tdcheck.checks.probing import Design, ProbeBuilder
from tdcheck.model.probe import Probe, Promise
from tdcheck.model.run import Crash, History, Profile, Role, Run, Subject, Tables
from tdcheck.model.warrant import WORLD
from tdcheck.replay.tables import from_history, from_result
from tdcheck.replay.trace import Trace, learning_episodes, rebuild

WIDE: dict[str, Any] = {"n_states": 15, "live_states": 14, "lengths": (6, 5, 7, 4), "episodes": 16}
Extra = Literal["edges", "exploration"]  # the costly parts of a learner's examination


class Stopped(Exception):
    """A run ended otherwise than by finishing or by being cut."""

    def __init__(self, ending: str, crash: Crash) -> None:
        super().__init__(ending, crash)
        self.ending, self.crash = ending, crash


class Runs:
    """Plays each probe once."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._played: dict[Probe, Run] = {}

    def __getitem__(self, probe: Probe) -> Run:
        if probe not in self._played:
            self._played[probe] = self._subject.run(probe)
        return self._played[probe]

    def foresee(self, probes: Iterable[Probe]) -> None:
        """A subject in another process may play each of them while the one before is read."""
        if foresee := getattr(self._subject, "foresee", None):
            foresee([probe for probe in probes if probe not in self._played])

    def __iter__(self) -> Iterator[Probe]:
        return iter(self._played)


@dataclass(frozen=True)
class View:
    """How runs are read."""

    result: bool = False  # judge the table returned, not the one watched
    layer: int | None = None  # the only table of a pair that is a value table
    default: float = 0.0  # the value of what a dict does not hold
    rewards: Callable[[Trace], list[float]] | None = None  # as the code has altered them
    negated: bool = False  # the table holds costs
    until_crash: bool = False  # a run that crashed is read as far as it went


@dataclass(frozen=True, eq=False)
class Lab:
    runs: Runs
    profile: Profile
    seed: int
    claim: str | None = None  # the algorithm asked for or else the one that the name suggests
    demanded: bool = False
    thorough: bool = False
    promise: Promise | None = None  # an assignment's
    diagnoses: bool = True  # False once it is only a question of whether the code is right
    omits: frozenset[Extra] = frozenset()
    design: Design = field(default_factory=Design)
    view: View = field(default_factory=View)

    def designed(self, **changes: Any) -> Lab:
        return replace(self, design=replace(self.design, **changes))

    def viewed(self, **changes: Any) -> Lab:
        return replace(self, view=replace(self.view, **changes))

    def on_real_env(self, *, diagnoses: bool) -> Lab:
        return replace(self, design=Design(real=True), view=View(), diagnoses=diagnoses)

    @cached_property
    def own_env_probe(self) -> Probe | None:
        """For a run on the env that the code makes for itself, if it does."""
        if not self.profile.own_env or self.profile.kind != "online":
            return None
        builder = ProbeBuilder(self.profile, self.seed, self.design, Promise())
        return builder.probe("own env", real=True, episodes=20, lengths=(15,))

    @cached_property
    def real_trace(self) -> Trace | None:
        with suppress(Stopped):
            return self.trace(self.own_env_probe) if self.own_env_probe else None
        return None

    @cached_property
    def world(self) -> Promise:
        """What is known of the envs that the code was written for."""
        own = None if self.promise else self.real_trace
        if own and own.steps and min(own.rewards) >= 0:
            return Promise(lowest_reward=0.0)
        return self.promise or Promise()

    @property
    def knows_its_world(self) -> bool:
        """Whether someone has said that the code must be right on all that probes hold."""
        is_stated = self.profile.reading.warrant(WORLD).source == "stated"
        return is_stated or self.demanded or self.promise is not None

    @cached_property
    def probes(self) -> ProbeBuilder:
        return ProbeBuilder(self.profile, self.seed, self.design, self.world)

    def given(self, role: Role) -> bool:
        return self.probes.given(role)

    def rng(self, label: str) -> random.Random:
        return self.probes.rng(label)

    def probe(self, label: str, **fields: Any) -> Probe:
        return self.probes.probe(label, **fields)

    varied = staticmethod(structs.replace)

    def run(self, probe: Probe) -> Run:
        run = _negated(self.runs[probe]) if self.view.negated else self.runs[probe]
        if run.ending == "crashed" and self.view.until_crash and run.watched:
            return structs.replace(run, ending="cut")
        if run.ending not in ("finished", "cut"):
            raise Stopped(run.ending, run.crash or Crash(run.ending))
        return run

    def trace(self, probe: Probe) -> Trace:
        run = self.run(probe)
        try:
            trace = _read(probe, run, self.view, bool(self.profile.sets & {"episodes", "budget"}))
            return trace.paying(self.view.rewards(trace)) if self.view.rewards else trace
        except (ValueError, IndexError, KeyError) as error:
            cause = f"the record of its run is not valid: {error}"
            raise Stopped("undriven", Crash(cause)) from error

    def comparable(self, probe: Probe) -> Trace:
        """A trace with the same kind of table as the first."""
        trace = self.trace(probe)
        if not (trace.steps and trace.record and trace.record.shape == self.first.table.shape):
            raise Stopped("undriven", Crash("its table could not be found on every run"))
        return trace

    @cached_property
    def first(self) -> Trace:
        return self.trace(self.probes.for_values(0))

    @cached_property
    def traces(self) -> list[Trace]:
        """The runs on which the update is judged."""
        later = map(self.probes.for_values, range(1, self.probes.count))
        traces = [self.first, *map(self.comparable, later)]
        record = self.first.table
        if record.watched and not (self.design.small or self.first.learns_within_episodes):
            # An entry written twice between looks hides its step sizes, so spread the visits.
            with suppress(Stopped):
                traces.append(self.comparable(self.probe("wide", **WIDE)))
        return traces


def _negated(run: Run) -> Run:
    def minus(tables: Tables) -> Tables:
        return structs.replace(tables, values=[-value for value in tables.values])

    held = {name: getattr(run, name) for name in ("returned", "state_values", "initial", "given")}
    changes: dict[str, Any] = {name: minus(tables) for name, tables in held.items() if tables}
    if run.watched:
        writes = [(look, index, -value) for look, index, value in run.watched.writes]
        changes["watched"] = History(minus(run.watched.initial), writes)
    return structs.replace(run, **changes)


def _read(probe: Probe, run: Run, view: View, counts_episodes: bool) -> Trace:
    steps, episodes = rebuild(probe, run)
    if run.ending == "cut" and len(episodes) > 1 and steps[-1].ending == "cap":
        del steps[episodes.pop().start :]  # it was stopped with updates pending
    trace = Trace(probe, run, steps, episodes, None)
    is_flat = probe.zero_share > 0 or probe.pays_at_end or len({*probe.rewards}) == 1
    states = {s for step in steps for s in (step.state, step.next_state)}
    if run.watched and not (view.result and run.returned):
        per_action = len(run.watched.initial.shape) == 3
        is_sparse = bool(run.watched.initial.absent)
        visits = [(step.state, step.action * per_action) for step in steps if is_sparse]
        first = {visit: index for index, visit in reversed(list(enumerate(visits)))}
        record = from_history(run.watched, run.precision, states, first, view.default)
        record.looks = [look for look in record.looks if 0 < look[0] <= len(steps)]
        trace.record = record if view.layer is None else record.only(view.layer)
        budget = probe.episodes if counts_episodes else None
        if budget or not is_flat:  # there, an episode may rightly change nothing
            trace.episodes = learning_episodes(trace, budget)
    elif run.returned:
        trace.record = from_result(run, run.returned, states, len(steps))
    if trace.record:
        trace.record.validate(probe.n_actions)
        is_round = probe.decimals < 6 or is_flat or bool(probe.payouts)
        trace.record.round_inputs = probe.real or is_round
    return trace
