"""The subjects that checks see: a shape, with the reading that trial runs have settled."""

from __future__ import annotations

import ast
import linecache
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import gymnasium
import msgspec

from tdcheck.drive import names
from tdcheck.drive.cells import NotATable, default_cells, precision, read_cells
from tdcheck.drive.code import parameters, place
from tdcheck.drive.layouts import placer_for, tables
from tdcheck.drive.own_env import OwnEnvUsed
from tdcheck.drive.remedies import remedy
from tdcheck.drive.rig import Rig, Shape
from tdcheck.drive.running import Attempt, attempt, make_rig
from tdcheck.drive.settings import NoRule, role_of
from tdcheck.drive.settling import settle
from tdcheck.drive.surroundings import note_unused_gamma
from tdcheck.drive.syntax import base_of, name_of, targets, updates, within
from tdcheck.drive.tracks import Watcher
from tdcheck.drive.trials import Trial
from tdcheck.drive.warrants import reading_of
from tdcheck.model.probe import Probe
from tdcheck.model.run import Contract, Crash, Profile, Run, Tables, Undrivable
from tdcheck.model.warrant import Reading, Warrant


class Learner:
    """A target, and the shapes that it may have, the best evidence first."""

    def __init__(
        self, name: str, shapes: Sequence[Shape], at: tuple[str, int] | None = None
    ) -> None:
        self.name = name
        self._shapes = shapes
        self._has_hung = self._starts_blank = False
        self._at = at or place(shapes[0].target)
        self._settled: tuple[Trial, Profile] | Undrivable | None = None

    def profile(self) -> Profile:
        return self._settle()[1]

    def learns(self) -> bool:
        """Whether a trial run made a table of values."""
        try:
            return self._settle()[0].found.learns
        except Undrivable:
            return False

    def _settle(self) -> tuple[Trial, Profile]:
        for shape in self._shapes if self._settled is None else ():
            try:
                trial = settle(shape)
            except NoRule as error:
                self._settled = Undrivable(error.cause)
                break
            except Undrivable as error:
                advice = "" if shape.is_stated else error.remedy or remedy(shape, self.name)
                self._settled = self._settled or Undrivable(error.cause, advice)
            else:
                if shape.may_train_again and not trial.attempt.rig.session.visits:
                    continue  # we may have left out some of what the author's call needs
                trial = trial if trial.attempt.ran else self._as_its_author_calls_it(trial)
                self._settled = trial, self._describe(trial)
                self._has_hung = trial.attempt.ending == "hung"
                break
        if not isinstance(self._settled, tuple):
            raise self._settled or Undrivable("there is nothing to run")
        return self._settled

    def _as_its_author_calls_it(self, failed: Trial) -> Trial:
        """A crash that the file's own call does not meet came from our arguments."""
        for shape in self._shapes if failed.attempt.ending == "crashed" else ():
            if shape.may_train_again and shape is not failed.attempt.rig.shape:
                with suppress(Undrivable):
                    if (trial := settle(shape)).works:
                        return trial
        return failed

    def _describe(self, trial: Trial) -> Profile:
        rig, own = trial.attempt.rig, trial.reading.own
        shape, session = rig.shape, rig.session
        note_unused_gamma(rig)
        if shape.remark:
            rig.note(shape.remark)
        if own:
            rig.note(f"its env, {own.name}, is replaced by one with the same spaces")
        elif (kind := trial.reading.picks.get("observations")) is not None:
            rig.note(f"states are given as {('', 'tuples', 'tuples', 'strings')[kind]}")
        if session.sizes and shape.drives_itself:
            rig.note(f"`step` returns {' or '.join(map(str, sorted(session.sizes)))} values")
        found = trial.found.watched or trial.found.returned
        if found and not rig.held.is_complete:
            rig.note("the table is " + " and ".join(f"`{located.path}`" for located in found))
        truncation = session.sizes <= {5} if rig.sees_truncation is None else rig.sees_truncation
        unsure = rig.sets & {"episodes", "budget"} if shape.assumes.stops_early else set()
        if _inherits_unused_alpha(shape):
            unsure |= rig.sets & {"alpha"}
        roles: Any = frozenset(rig.sets - unsure), frozenset(rig.guessed - rig.sets | unsure)
        # A planner's default α or γ must not be taken for its threshold.
        numbers = shape.code.numbers_without(() if shape.kind == "online" else rig.replaced)
        return Profile(
            name=self.name,
            file=self._at[0],
            line=self._at[1],
            kind=shape.kind,
            sets=roles[0],
            guessed=roles[1],
            acts=rig.acts,
            sees_truncation=truncation and shape.kind == "online" and (not own or own.truncates),
            sees_termination=rig.sees_termination,
            own_env=own is not None and shape.kind == "online",
            alters_env=session.is_altered
            or any(issubclass(kind, gymnasium.Wrapper) for kind in shape.code.classes),
            absorbing_ends=shape.kind == "planner" and shape.assumes.absorbing_ends,
            stochastic_policy=rig.stochastic_policy,
            constants=tuple(sorted(n for n in numbers | rig.numbers if abs(n) < 1e9)),
            declared_gamma=None if "gamma" in rig.sets else _declared_gamma(shape),
            reading=self._reading(trial),
            contract=Contract(shape=type(shape).__name__, kind=shape.kind, sets=roles[0]),
            update=_update_line(shape, [located.path.name for located in found], self._at[0]),
            **asdict(trial.pins),
        )

    def _reading(self, trial: Trial) -> Reading:
        rig = trial.attempt.rig
        shape, notes = rig.shape, tuple(rig.notes)
        if shape.is_stated:
            return Reading(otherwise=Warrant("stated"), notes=notes)
        entries = [entry for entry in shape.entries if callable(entry)]
        signature = [p.name for entry in entries for p in parameters(entry) if p.name != "self"]
        table = trial.found.best
        return reading_of(
            signature=signature if entries and not trial.reading.own else None,
            roles={role_of(rig, name, None)[0] or "": name for name in sorted(rig.replaced)},
            bound=shape.overrides,
            table="the table that tdcheck watched",
            fits_env=not table or (trial.pins.n_states or 0) <= 1000,
            takes_inputs_as_given=not (rig.session.is_altered or rig.session.reshaped),
            adapter=remedy(shape, self.name),
            notes=notes,
        )

    def run(self, probe: Probe) -> Run:
        trial, _ = self._settle()
        try:
            outcome, watcher = _run(trial, probe, 6 if self._has_hung else 1)
        except OwnEnvUsed:
            return Run(ending="undriven", crash=Crash("it went on to another env"))
        rig, session = outcome.rig, outcome.rig.session
        self._has_hung |= outcome.ending == "hung"
        watched = watcher.history()
        returned, result = _returned(trial, outcome, watcher)
        initial = None
        if watched is None and returned is not None and rig.shape.kind != "planner":
            initial = rig.given or self._initial(trial, probe)
        seeds = session.seeds
        return Run(
            ending=outcome.ending,
            crash=outcome.crash,
            calls=session.calls,
            watched=watched,
            returned=returned,
            initial=initial,
            given=rig.given,
            precision=max(map(precision, [result, *(track.table for track in watcher.tracks)])),
            reseeded_alike=len(seeds) > 1 and None not in seeds and len(set(map(repr, seeds))) == 1,
            policy=rig.policy,
            own_rewards=session.own_rewards,
            answers=session.answers if session.real is not None else None,
        )

    def _initial(self, trial: Trial, probe: Probe) -> Tables | None:
        """What the code returns when it has nothing to learn from, unless that is all zero."""
        rig = trial.attempt.rig
        if self._starts_blank or (rig.shape.drives_itself and not rig.session.budgeted):
            return None
        empty = msgspec.structs.replace(probe, episodes=0)
        initial, _ = _returned(trial, *_run(trial, empty, haste=20))
        self._starts_blank = not (initial and any(v and v == v for v in initial.values))
        return None if self._starts_blank else initial


def _run(trial: Trial, probe: Probe, haste: float) -> tuple[Attempt, Watcher]:
    before = trial.attempt
    rig = make_rig(before.rig.shape, probe, trial.reading)
    rig.shrinks = before.rig.shrinks
    late = [located for located in trial.found.returned if located.path.steps[0][1] != "result"]

    def watch(rig: Rig) -> Watcher:
        watcher = Watcher(rig.session, trial.found.watched, rig.held, late)
        watcher.restarts = rig.shape.restarts
        return watcher

    return attempt(rig, watch, haste)


def _returned(trial: Trial, outcome: Attempt, watcher: Watcher) -> tuple[Tables | None, Any]:
    session, members = outcome.rig.session, []
    if outcome.ending != "finished" or not trial.found.returned:
        return None, None
    for located in trial.found.returned:
        table = watcher.late.get(located.path, located.path.follow({"result": outcome.result}))
        placer = placer_for(located.layout, session.states, session.actions)
        try:
            members.append(placer.flat(read_cells(table), default_cells(table)))
        except NotATable:
            return None, None
        if table is None:
            return None, None
    return tables(placer.shape, members), table


def _inherits_unused_alpha(shape: Shape) -> bool:
    """Monte Carlo that averages may share a base class, and its α, with methods that need one."""
    kind = shape.target
    if not isinstance(kind, type) or not re.search("mc|monte", kind.__name__.lower()):
        return False
    own = parameters(vars(kind)["__init__"]) if "__init__" in vars(kind) else []
    return "alpha" not in (names.setting_role(parameter.name) for parameter in own)


def _declared_gamma(shape: Shape) -> float | None:
    for node in shape.code.syntax.nodes:
        named = [node.arg or ""] if isinstance(node, ast.keyword) else map(name_of, targets(node))
        value = getattr(getattr(node, "value", None), "value", None)
        if type(value) in (int, float) and "gamma" in map(names.setting_role, named):
            return float(value)  # type: ignore[arg-type]
    return None


def _update_line(shape: Shape, tables: list[str], default_file: str) -> Crash | None:
    syntax = shape.code.syntax
    writes = [(tree, n) for tree in syntax.trees for n in within(tree) if updates(n)]
    writes.sort(key=lambda write: not {*map(base_of, targets(write[1]))} & {*tables})
    for tree, node in writes[:1]:
        file, line = shape.code.files.get(tree, default_file), getattr(node, "lineno", 0)
        return Crash("", file, line, linecache.getline(file, line).strip())
    return None


class Unusable:
    """A learner that did not load. If that is its own fault, every run crashes there."""

    def __init__(self, name: str, crash: Crash, *, own_fault: bool) -> None:
        self.name, self._own_fault = name, own_fault
        self._crash = msgspec.structs.replace(crash, unavoidable=own_fault)

    def profile(self) -> Profile:
        if not self._own_fault:
            raise Undrivable(self._crash.message)
        return Profile(name=self.name, file=self._crash.file, line=self._crash.line)

    def run(self, probe: Probe) -> Run:
        return Run(ending="crashed" if self._own_fault else "undriven", crash=self._crash)
