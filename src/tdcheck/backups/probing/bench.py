"""The probes for these methods, and the ways in which a run on them may be read as a course."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from tdcheck.algorithms.methods import Method
from tdcheck.backups.probing import course, features
from tdcheck.backups.probing.course import Course
from tdcheck.backups.probing.features import OPENING, Unmeasurable
from tdcheck.backups.probing.recipes import Numbers
from tdcheck.checks.lab import Lab, Stopped
from tdcheck.model.probe import Model, Probe
from tdcheck.model.run import Profile, Run, Subject
from tdcheck.replay.trace import Trace

_SETTINGS: tuple[dict[str, Any], ...] = (
    {"lam": 0.63, "sigma": 0.37, "kappa": 0.07, "c": 0.7, "n": 3, "planning_steps": 2},
    {"lam": 0.87, "sigma": 0.71, "kappa": 0.02, "c": 2.3, "n": 2, "planning_steps": 3},
)
_OTHERS = {"alpha": 0.27, "gamma": 0.58, "n_actions": 3, "n_states": 8}
_LENGTHS = (1, 14, 2, 23, 5, 9, 11, 1, 8, 12, 3, 7, 17, 4, 10)
_TIME_LIMITS = (0, 0, 0, 0, 0, 5, 0, 0, 0, 6, 0, 0, 9, 0, 4)
_LINEAR_ALPHAS = (0.19, 0.013, 0.0007)  # the longer its features, the smaller it must be
_BOUND = 1e4
_MOST_DEFAULTS = 6


@dataclass(frozen=True)
class Tuned:
    """The subject, with values for the settings that the checks of tabular code leave alone."""

    subject: Subject
    known: Profile
    follows: str | None = None

    @property
    def name(self) -> str:
        return self.subject.name

    def profile(self) -> Profile:
        return self.known

    def run(self, probe: Probe) -> Run:
        unset = {k: v for k, v in _SETTINGS[0].items() if getattr(probe, k) is None}
        follows = self.follows if probe.follows is None else probe.follows
        return self.subject.run(replace(probe, follows=follows, **unset))


class Holder(NamedTuple):
    """One container, taken for the weights."""

    courses: list[Course]
    is_sure: bool  # if these are wrong, no others can be the ones meant
    name: str | None = None  # None for a table
    objection: Unmeasurable | None = None


@dataclass(frozen=True, eq=False)
class Bench:
    lab: Lab
    _read: dict[object, list[Holder]] = field(default_factory=dict)  # many methods share runs

    def numbers(self, probe: Probe) -> Numbers:
        profile = self.lab.profile
        return Numbers(probe, profile.sets | profile.guessed, profile.constants)

    def probe(self, index: int, label: str = "backups", **fields: Any) -> Probe:
        is_cut = self.lab.profile.sees_truncation and self.lab.world.truncates
        usual: dict[str, Any] = {
            "lengths": _LENGTHS,
            "truncate_at": _TIME_LIMITS if is_cut else (0,),
        }
        usual |= _SETTINGS[index] | (_OTHERS if index else {})
        always = {"steady": True, "pays_at_end": False, "threshold": 0.03}
        return self.lab.probe(f"{label} {index}", **usual | always | fields)

    def sources(self, method: Method, *, is_deterministic: bool = False) -> Iterator[Holder]:
        is_tabular = False
        if not (method.needs_features or self.lab.profile.lacks_table):
            for source in self._once(self._tables, method.plans, is_deterministic):
                is_tabular = _moves_one_entry_first(source.courses[0])
                yield source
        if method.takes_features and not is_tabular:
            for per_action in {each != "state": None for each in method.targets}:
                yield from self._once(self._weights, per_action)

    def _once(self, read: Callable[..., Iterator[Holder]], *how: bool) -> list[Holder]:
        if (key := (read.__name__, *how)) not in self._read:
            self._read[key] = list(read(*how))
        return self._read[key]

    def _tables(self, plans: bool, is_deterministic: bool) -> Iterator[Holder]:
        wide: dict[str, Any] = {} if plans else {"n_states": 15, "live_states": 14}
        probes = [self.probe(0), self.probe(1, **wide)]
        if is_deterministic:
            probes = [replace(each, model=self._model(each), episodes=30) for each in probes]
        watched = self.lab.run(probes[0]).watched
        # What a dict does not hold is worth one of the code's own numbers.
        own = self.lab.profile.constants if watched and watched.initial.absent else ()
        for default in list(dict.fromkeys([0.0, *own]))[:_MOST_DEFAULTS]:
            if courses := self.table_courses(probes, default):
                yield Holder(courses, is_sure=True)

    def table_courses(self, probes: list[Probe], default: float = 0.0) -> list[Course]:
        traces = [self.lab.viewed(default=default).trace(probe) for probe in probes]
        return [course.of_table(trace) for trace in traces] if all(map(_is_watched, traces)) else []

    def _model(self, probe: Probe) -> Model:
        """In each state, one action ends the episode."""
        rng, rows = self.lab.rng(f"model {probe.seed}"), []
        for _ in range(probe.n_states):
            ends = [rng.choice(probe.live) for _ in range(probe.n_actions)]
            ends[rng.randrange(probe.n_actions)] = probe.terminal[0]
            rows.append(tuple(((1.0, s, probe.reward(rng), s in probe.terminal),) for s in ends))
        return tuple(rows)

    def opened(self, probe: Probe, name: str = "") -> Probe:
        """With the episodes that show a learner's features in front."""
        count = probe.episodes
        lengths = tuple(map(probe.length, range(count)))
        limits = (probe.truncate_at * count)[:count]
        return replace(
            probe,
            lengths=(1,) * OPENING + lengths,
            truncate_at=(0,) * OPENING + limits,
            episodes=OPENING + count,
            follows=name,
        )

    def linear_probe(self, index: int, alpha: float, label: str = "linear", **fields: Any) -> Probe:
        """Mostly losses, so that even greedy play comes to every action."""
        usual = {"alpha": alpha * (1 - index / 3), "rewards": (-2.0, 0.7), "live_states": 3}
        return self.probe(index, label, **usual | fields)

    @cached_property
    def linear_alpha(self) -> float:
        for alpha in _LINEAR_ALPHAS[:-1]:
            run = self.lab.runs[self.opened(self.linear_probe(0, alpha))]
            last = (abs(write[2]) for each in run.weights for write in each.writes[-50:])
            if run.ending != "crashed" and all(size < _BOUND for size in last):
                return alpha
        return _LINEAR_ALPHAS[-1]

    def _weights(self, per_action: bool) -> Iterator[Holder]:
        probes = [self.opened(self.linear_probe(index, self.linear_alpha)) for index in (0, 1)]
        seen = self.lab.run(probes[0]).weights
        has_answer = any(each.is_answer for each in seen)
        for weights in sorted(seen, key=lambda each: not each.is_answer):
            is_sure = weights.is_answer or not has_answer
            if weights.is_watched:
                try:
                    courses = [self.linear_course(p, weights.name, per_action) for p in probes]
                    yield Holder(courses, is_sure, weights.name)
                except Unmeasurable as objection:
                    yield Holder([], is_sure, weights.name, objection)

    def linear_course(self, probe: Probe, name: str, per_action: bool) -> Course:
        try:
            trace = self.lab.trace(probe)
        except Stopped:
            if self.lab.world.shortest_episode == 1:
                raise
            raise Unmeasurable("It cannot take episodes of one step.", is_wrong=False) from None
        for weights in (each for each in trace.run.weights if each.name == name):
            return features.measured(trace, weights, per_action=per_action)
        raise Unmeasurable("Its weights were not found in every run.", is_wrong=False)


def _is_watched(trace: Trace) -> bool:
    record = trace.record
    if not (trace.steps and record and record.watched and record.layers == 1):
        return False
    return bool(np.isfinite(list(record.initial[0].values())).all())


def _moves_one_entry_first(each: Course) -> bool:
    moved = each.changes[0] != 0
    return bool(moved.any() and np.array_equal(moved, each.x(0) != 0))
