"""The subject that checks see: some code, with the plan for calling it that trials have settled."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from tdcheck.drive import running
from tdcheck.drive.calling import DrivenCall, Way
from tdcheck.drive.guessing.search import TrialRun, settle
from tdcheck.drive.guessing.table_choice import RESULT
from tdcheck.drive.guessing.usage import is_number
from tdcheck.drive.gym_envs import UnfittedEnv
from tdcheck.drive.profiles import profile_of
from tdcheck.drive.results import by_episode, read_tables, returned_policy, returned_values
from tdcheck.drive.tables.cells import as_array, precision, shares_rows
from tdcheck.drive.tables.policies import Tabulated
from tdcheck.drive.tables.watching import Follower
from tdcheck.model.probe import Probe
from tdcheck.model.run import Crash, Profile, Run, Tables, Undrivable


class DrivenSubject:
    def __init__(self, name: str, ways: Sequence[Way]) -> None:
        """`ways` are those in which it may be called, the likeliest first."""
        self.name, self._ways = name, ways
        self._has_hung = self._starts_blank = False

    @cached_property
    def _settled(self) -> TrialRun | Undrivable:
        """By the first way that runs or is stated; failing that, by the first that crashed."""
        crashes, refusals = list[TrialRun](), list[TrialRun | Undrivable]()
        for way in self._ways:
            try:
                trial = settle(way)
            except Undrivable as error:
                refusals.append(Undrivable(error.cause, error.remedy, *way.place))
                continue
            if trial.lacks_table:
                refusals.append(trial)
                continue
            crash = trial.attempt.crash
            if not crash or crash.unavoidable or crash.misuse or way.is_stated:
                return trial
            crashes.append(trial)
        nothing = Undrivable("it has no method that learns from steps or episodes")
        return crashes[0] if crashes else [*refusals, nothing][0]

    @property
    def _trial(self) -> TrialRun:
        if isinstance(self._settled, Undrivable):
            raise self._settled
        return self._settled

    def learns(self) -> bool:
        """Whether a trial run made a table of values."""
        return isinstance(self._settled, TrialRun) and self._settled.tables.learns

    @cached_property
    def _profile(self) -> Profile:
        return profile_of(self._trial, self.name, self._ways[-1].place)

    def profile(self) -> Profile:
        return self._profile

    def run(self, probe: Probe) -> Run:
        trial = self._trial
        if probe.traces_backups and (source := trial.call.way.context.source):
            from tdcheck.backups.tracing.instruments import traced_run

            return traced_run(source, lambda: self.run(replace(probe, traces_backups=False)))
        if probe.follows is not None:
            from tdcheck.backups.tracing.weights import weighed_run

            return weighed_run(trial, probe)
        haste = 6 if self._has_hung or trial.attempt.ending == "hung" else 1
        try:
            attempt = self._attempt(probe, probe.patience or running.PATIENCE / haste)
        except UnfittedEnv:
            return Run(ending="undriven", crash=Crash("it went on to another env"))
        self._has_hung |= attempt.ending == "hung" and not probe.patience
        call, watcher, result = attempt.call, attempt.observer, attempt.result
        session, seeds = call.session, call.session.seeds
        tables = [result, *(track.table for track in (watcher.tracks | watcher.late).values())]
        run = Run(
            ending=attempt.ending,
            crash=attempt.crash,
            calls=session.calls,
            watched=watcher.history(),
            given=call.log.given,
            has_returned=attempt.has_returned,
            precision=max(map(precision, tables)),
            reseeded_alike=len(seeds) > 1 and None not in seeds and len({*map(repr, seeds)}) == 1,
            own_rewards=call.answers.own_rewards,
            coins=call.coins.tosses(),
            replies=[*call.log.replies],
            policies_aside=attempt.aside.policies,
            arrays_aside=attempt.aside.arrays,
            upset_aside=attempt.aside.upset,
            shares_rows=any(shares_rows(track.table) for track in watcher.tracks.values()),
            answers=session.real and session.real.answers,
        )
        if attempt.ending != "finished":
            return run
        returned = returned_values(call, watcher, result)
        needs_start = returned and not (run.watched or call.model)
        is_local = all(not isinstance(table.route.root, str) for table in watcher.tracks)
        parts = result if isinstance(result, list) else [result]
        is_plain = attempt.has_returned and all(part is None or is_number(part) for part in parts)
        summary = {trial.tables.summary.located(): None} if trial.tables.summary else {}
        shapes = (probe.n_actions,), (probe.n_states, probe.n_actions)
        logs = [*by_episode(call, result)] if probe.shows_logs else []
        return replace(
            run,
            logs=[(name, log.tolist()) for name, log in logs if log.ndim == 1],
            repeated_copies=[name for name, log in logs if _repeats_a_table(log)],
            returned=returned,
            state_values=read_tables(call, summary, result),
            initial=(call.log.given or self._initial(probe)) if needs_start else None,
            policy=returned_policy(call, result, trial.policies),
            arrays=[
                array.astype(float).ravel().tolist()
                for array in map(as_array, result if isinstance(result, tuple) else [result])
                if probe.shows_logs and array is not None and array.shape in shapes
            ],
            policy_is_function=any(
                isinstance(route.follow({RESULT: result}), Tabulated)
                for route in trial.policies[:1]
            ),
            loses_table=is_local and is_plain and not (returned or trial.policies),
        )

    def _attempt(self, probe: Probe, patience: float) -> running.CallResult:
        live = [table.located() for table in self._trial.tables.watched]
        late = [table.located() for table in self._trial.tables.returned]

        def watcher(call: DrivenCall) -> Follower:
            return Follower(call.session, call.scopes, live, late)

        return running.attempt(self._trial.call.plan, probe, watcher, patience)

    def _initial(self, probe: Probe) -> Tables | None:
        """What the code returns when it has nothing to learn from, unless that is all zero."""
        if self._starts_blank or not self._trial.call.session.has_budget:
            return None
        idle = self._attempt(replace(probe, episodes=0), running.PATIENCE / 20)
        initial = returned_values(idle.call, idle.observer, idle.result)
        self._starts_blank = not (initial and any(v and v == v for v in initial.values))
        return None if self._starts_blank else initial


def _repeats_a_table(log: Any) -> bool:
    """Its entries are alike, and hold numbers as odd as learned values are."""
    return bool(log.ndim > 1 and (log == log[0]).all() and (log[0] != log[0].round(4)).sum() > 2)


class UnloadedSubject:
    """A learner that did not load. If it would load nowhere, every run crashes there."""

    def __init__(self, name: str, crash: Crash) -> None:
        self.name, self._crash = name, crash

    def profile(self) -> Profile:
        if not self._crash.unavoidable:
            raise Undrivable(self._crash.message, "", self._crash.file, self._crash.line)
        return Profile(name=self.name, file=self._crash.file, line=self._crash.line)

    def run(self, probe: Probe) -> Run:
        return Run(ending="crashed" if self._crash.unavoidable else "undriven", crash=self._crash)
