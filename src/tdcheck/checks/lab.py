"""The bench for one target: builds probes that suit it, runs them, and keeps the traces."""

from __future__ import annotations

import hashlib
import random
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

from msgspec.structs import replace

from tdcheck.model.probe import Policy, Probe
from tdcheck.model.run import Crash, Profile, Role, Run, Subject
from tdcheck.replay.rule import Rule
from tdcheck.replay.tables import from_history, from_result, returns_its_table
from tdcheck.replay.trace import Trace, learning_episodes, rebuild

REAL_ENV_STEPS = 4000  # real envs reward rarely
# The first episode is a single step, which shows α whatever the algorithm.
LENGTHS = ((1, 14, 2, 23, 5, 3, 11, 1, 8, 4), (17, 3, 1, 9, 12, 2, 6, 10))
# Few enough visits for batch methods to converge, and few enough coins to search blind.
SMALL_LENGTHS = ((1, 7, 2, 4), (6, 1, 5), (3, 8, 2), (9, 4), (2, 2, 9), (7, 6))
WIDE: dict[str, Any] = {"n_states": 15, "live_states": 14, "lengths": (6, 5, 7, 4), "episodes": 16}


class Stopped(Exception):
    """A run ended otherwise than by finishing or by being cut."""

    def __init__(self, ending: str, crash: Crash) -> None:
        super().__init__(ending, crash)
        self.ending, self.crash = ending, crash


@dataclass(eq=False)
class Lab:
    subject: Subject
    profile: Profile
    seed: int
    claim: str | None  # the algorithm asked for or, failing that, the one that the name suggests
    demanded: bool = False
    real: bool = False  # use the env that the code makes, not a stand-in
    diagnoses: bool = True  # False once it is only a question of whether the code is right
    small: bool = False
    vary_actions: bool = True
    trust_result: bool = False  # judge the table returned, not the one watched
    own_rewards: bool = False  # judge by the rewards as the code has altered them
    layer: int | None = None  # the only table of a pair that is a value table
    default: float = 0.0  # the value of what a dict does not hold
    # So that code which misuses the env between or at the start of episodes can still be judged.
    shortest: int = 1
    one_episode: bool = False
    real_stop: Stopped | None = None  # what ended the run on its own env, if anything did
    undecided: set[Rule] = field(default_factory=set)  # too many hidden choices to search
    runs: dict[Probe, Run] = field(default_factory=dict)

    def given(self, role: Role) -> bool:
        return role in self.profile.sets or role in self.profile.guessed

    def rng(self, label: str) -> random.Random:
        """One-way, so that code which sees a probe learns nothing of the seed."""
        return random.Random(hashlib.sha256(f"{self.seed}:{label}".encode()).digest())

    def probe(self, label: str, *, live_states: int = 5, **fields: Any) -> Probe:
        """A probe with these fields, except where the code assumes otherwise."""
        rng, profile = self.rng(label), self.profile
        n_states = profile.n_states or fields.get("n_states", 6)
        n_actions = profile.n_actions or fields.get("n_actions", 4)
        terminal = profile.terminal or (n_states - 1,)
        others = (state for state in range(n_states) if state not in terminal)
        live = (profile.live or tuple(islice(others, live_states)))[:live_states]
        defaults: dict[str, Any] = {
            "seed": rng.getrandbits(31),
            "live": live,
            "starts": profile.starts or (),
            "terminal": terminal,
            "real": self.real,
            "rewards": fields.get("rewards") or self.rewards,
            "alpha": round(rng.uniform(0.33, 0.44), 3) / (7 if self.small else 1),
            "gamma": round(rng.uniform(0.81, 0.88), 3),
            "epsilon": round(rng.uniform(0.46, 0.49), 3),
            "n": 3,
        }
        if profile.kind != "online" or not profile.acts or self.given("policy"):
            mixed = profile.stochastic_policy or self.given("target_policy")
            defaults["policy"] = policy(rng, n_states, n_actions, n_actions if mixed else 1)
        if self.given("target_policy"):
            support = n_actions if profile.stochastic_policy else 1
            defaults["target_policy"] = policy(rng, n_states, n_actions, support)
        defaults |= fields | {"n_states": n_states, "n_actions": n_actions}
        probe = Probe(**defaults)
        lengths = tuple(max(length, self.shortest) for length in probe.lengths)
        probe = replace(probe, lengths=lengths, episodes=fields.get("episodes", len(lengths)))
        if self.one_episode:
            return replace(probe, lengths=(min(probe.steps, 1000),), episodes=1)
        if self.real and probe.steps < REAL_ENV_STEPS:
            return replace(probe, lengths=(10,), episodes=REAL_ENV_STEPS // 10)
        return probe

    varied = staticmethod(replace)

    def change(self, **settings: Any) -> None:
        vars(self).update(settings)
        for cached in ("first", "traces", "closest"):
            vars(self).pop(cached, None)

    def avoid_misuse(self) -> bool:
        """Find probes on which the code does not misuse the env, if there are any."""
        for shortest, one_episode in ((2, False), (1, True)):
            self.change(shortest=shortest, one_episode=one_episode)
            with suppress(Stopped):
                return bool(self.traces)
        return False

    @cached_property
    def real_trace(self) -> Trace | None:
        """A run on the env that the code makes for itself, if it does."""
        if not self.profile.own_env or self.profile.kind != "online":
            return None
        try:
            return self.trace(
                self.probe("own env", real=True, rewards=(0, 0), episodes=20, lengths=(15,))
            )
        except Stopped as stop:
            self.real_stop = stop
            return None

    @property
    def rewards(self) -> tuple[float, float]:
        """Code for an env that never punishes may count on values never being negative."""
        own = self.real_trace
        return (0.05, 2.0) if own and own.steps and min(own.rewards) >= 0 else (-2.0, 2.0)

    def _played(self, probe: Probe) -> Run:
        if probe not in self.runs:
            self.runs[probe] = self.subject.run(probe)
        return self.runs[probe]

    def crashes(self, probe: Probe) -> bool:
        return self._played(probe).ending == "crashed"

    def run(self, probe: Probe) -> Run:
        run = self._played(probe)
        if run.ending not in ("finished", "cut"):
            raise Stopped(run.ending, run.crash or Crash(run.ending))
        return run

    def trace(self, probe: Probe) -> Trace:
        run = self.run(probe)
        try:
            return self._read(probe, run)
        except (ValueError, IndexError, KeyError) as error:
            cause = f"the record of its run is not valid: {error}"
            raise Stopped("undriven", Crash(cause)) from error

    def _read(self, probe: Probe, run: Run) -> Trace:
        steps, episodes = rebuild(probe, run)
        for index, reward in run.own_rewards if self.own_rewards else ():
            steps[index] = steps[index]._replace(reward=reward)
        if run.ending == "cut" and len(episodes) > 1 and steps[-1].ending == "cap":
            del steps[episodes.pop().start :]  # we stopped it with updates pending
        trace = Trace(probe, run, steps, episodes, None)
        states = {s for step in steps for s in (step.state, step.next_state)}
        if run.watched and not (self.trust_result and run.returned):
            per_action = len(run.watched.initial.shape) == 3
            is_sparse = bool(run.watched.initial.absent)
            visits = [(step.state, step.action * per_action) for step in steps if is_sparse]
            first = {visit: index for index, visit in reversed(list(enumerate(visits)))}
            record = from_history(run.watched, run.precision, states, first, self.default)
            record.looks = [look for look in record.looks if 0 < look[0] <= len(steps)]
            trace.record = record if self.layer is None else record.only(self.layer)
            budget = probe.episodes if self.profile.sets & {"episodes", "budget"} else None
            trace.episodes = learning_episodes(trace, budget)
        elif run.returned:
            trace.record = from_result(run, run.returned, states, len(steps))
        if trace.record:
            trace.record.validate(probe.n_actions)
            trace.record.round_inputs = probe.real or probe.decimals < 6
        return trace

    def returns_other_table(self) -> bool:
        return any(
            trace.run.returned
            and trace.run.ending == "finished"
            and trace.table.watched
            and not returns_its_table(trace.table, trace.run.returned)
            for trace in self.traces
        )

    def value_probe(self, index: int) -> Probe:
        lengths = SMALL_LENGTHS if self.small else LENGTHS
        fields: dict[str, Any] = {"lengths": lengths[index % len(lengths)]}
        if index % 2:
            rng = self.rng(f"parameters {index}")
            others = {
                "alpha": round(rng.uniform(0.61, 0.78), 3) / (11 if self.small else 1),
                "gamma": round(rng.uniform(0.52, 0.59), 3),
                "epsilon": round(rng.uniform(0.26, 0.29), 3),
                "n": 4 if index == 1 else 2,
            }
            fields |= others | {"n_states": 8, "n_actions": 3 if self.vary_actions else 4}
            if self.given("target_policy"):
                # An action that the target never takes ends a backward pass early.
                shaped = self.probe("shape", **fields)
                support = 2 if self.profile.stochastic_policy else 1
                fields["target_policy"] = policy(rng, shaped.n_states, shaped.n_actions, support)
        if self.given("target_policy") and not self.small:
            fields["episodes"] = 30
        # A name that we may have misread keeps one value, so it can be found in any role.
        first = self.probe("values 0")
        fields |= {r: getattr(first, r) for r in self.profile.guessed & {"alpha", "gamma"}}
        return self.probe(f"values {index}", **fields)

    @cached_property
    def closest(self) -> dict[str, Rule]:
        """For each algorithm, the right rule that comes closest, once it has been looked for."""
        return {}

    @cached_property
    def first(self) -> Trace:
        return self.trace(self.value_probe(0))

    @cached_property
    def traces(self) -> list[Trace]:
        """The runs on which the update is judged. They differ in every parameter and size."""
        traces = [self.first]
        for index in range(1, len(SMALL_LENGTHS if self.small else LENGTHS)):
            try:
                traces.append(self.trace(self.value_probe(index)))
            except Stopped:
                if not self.vary_actions:
                    raise
                self.vary_actions = False  # it may just assume four actions
                traces.append(self.trace(self.value_probe(index)))
        if self.first.table.watched and not (self.small or self.first.learns_within_episodes):
            # An entry written twice between looks hides its step sizes, so spread the visits.
            with suppress(Stopped):
                traces.append(self.trace(self.probe("wide", **WIDE)))
        for trace in traces:
            record = trace.record
            if record is None or record.shape != self.first.table.shape:
                raise Stopped("undriven", Crash("its table could not be found on every run"))
        return traces


def policy(rng: random.Random, n_states: int, n_actions: int, support: int) -> Policy:
    """Each state plays `support` actions, one of them about half the time."""
    rows = []
    offset = rng.randrange(n_actions)
    for state in range(n_states):
        weights = [0.0] * n_actions
        for rank in range(min(support, n_actions)):
            weight = rng.uniform(1, 1.5) if rank else rng.uniform(3, 4)
            weights[(offset + state + rank) % n_actions] = weight
        rows.append(tuple(weight / sum(weights) for weight in weights))
    return tuple(rows)
