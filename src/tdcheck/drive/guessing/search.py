"""Finds, by trial runs, the plan under which the code runs and the sizes that it assumes."""

from __future__ import annotations

import time
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tdcheck.drive import running
from tdcheck.drive.call_log import Question
from tdcheck.drive.calling import ACTION_NAMES, CallPlan, DrivenCall, Way
from tdcheck.drive.guessing import names
from tdcheck.drive.guessing.reach import out_of_reach
from tdcheck.drive.guessing.table_choice import FoundTables, find_tables
from tdcheck.drive.gym_envs import Sizes, UnfittedEnv, outline
from tdcheck.drive.remedies import OWN_CALL, remedy
from tdcheck.drive.results import policies_in
from tdcheck.drive.tables.routes import Route
from tdcheck.drive.tables.watching import Scanner
from tdcheck.model.probe import Model, Probe, Promise
from tdcheck.model.run import Undrivable

_MAX_TRIALS = 40
_MAX_HANGS = 4
_USUAL_STATES = (5, 6, 16, 48, 64, 500)


@dataclass(frozen=True)
class TrialRun:
    attempt: running.CallResult
    sizes: Sizes
    tables: FoundTables
    policies: list[Route]
    questions: Mapping[str, Question]  # of its sizes, and those that arose in the call
    lacks_table: tuple[str, str] | None = None

    @property
    def call(self) -> DrivenCall:
        return self.attempt.call

    @property
    def works(self) -> bool:
        is_planned = self.call.model and self.policies
        return self.attempt.ran and bool(self.tables.best or is_planned)

    @property
    def is_told_the_actions(self) -> bool:
        is_given = any("n_actions" in roles.values() for roles in self.call.log.signatures.values())
        asked = names.roles(self.call.way.usage.members("env")) & {"n_actions", "action_space"}
        return is_given or bool(asked)

    @property
    def merit(self) -> tuple[Any, ...]:
        call, has_stepped = self.call, bool(self.call.session.visits) or bool(self.call.model)
        if not self.attempt.ran:
            return has_stepped, False, len(call.session.calls), self.attempt.depth
        if (call.log.given or "states" in call.plan.picks) and not self.works:
            return (False,)  # what we gave it had the wrong form, and spoiled its table
        follows = "policy" not in call.log.roles() or all(
            call.probe.policy[s][a] for s, a in call.session.visits
        )
        return has_stepped, True, self.works, follows, self.tables.learns or not self.tables.best

    def others(self, questions: Container[str]) -> Iterator[tuple[str, CallPlan]]:
        """The plans that differ in one of these answers, the question asked last coming first."""
        plan = self.call.plan
        for question, (options, _) in reversed([*self.questions.items()]):
            for option in options if question in questions else ():
                if option != plan.picks.get(question, options[0]):
                    yield question, replace(plan, picks={**plan.picks, question: option})


def _assumed_sizes(plan: CallPlan) -> tuple[Sizes, dict[str, Question]]:
    """Those stated, or read from globals; the rest are questions."""
    way = plan.way
    if plan.own_env or way.shape == "adapter":
        return (plan.own_env.sizes if plan.own_env else way.sizes), {}
    declared: dict[str | None, int | None] = {}
    for name, value in ((n, scope.get(n)) for scope, read in way.code.namespaces for n in read):
        role = names.setting_role(name)
        if role in ("n_states", "n_actions") and isinstance(value, int | np.integer):
            declared[role] = int(value)
        elif role in ("states", "actions", "action_space") and isinstance(value, list | range):
            declared["n_states" if role == "states" else "n_actions"] = len(value) or None
    if words := plan.picks.get(ACTION_NAMES):
        declared["n_actions"] = len(words)
    world = (way.context.contract and way.context.contract.world) or Promise()
    if world.n_states not in (None, world.n_actions):  # a square table would hide its layout
        declared["n_states"] = world.n_states
    written = way.code.numbers()
    options = {
        "n_states": [None, *(k for k in _USUAL_STATES if k in written)],
        "n_actions": [way.usage.drawn_actions, 2, *(k for k in (3, 5, 6) if k in written), 4],
    }
    questions = {q: Question(o, False) for q, o in options.items() if q not in declared}
    picked = {question: plan.picks.get(question, options[question][0]) for question in options}
    sizes = Sizes(**picked | declared)  # type: ignore[arg-type]
    if world.starts and sizes.n_states == world.n_states and way.usage.discards_start:
        live = sorted({*world.starts, *range(min(sizes.n_states or 0, 5) - 1)})
        sizes = replace(sizes, live=tuple(live), starts=world.starts)
    return sizes, questions


def _model(n_states: int, n_actions: int, terminal: tuple[int, ...]) -> Model:
    def outcomes(state: int, action: int) -> tuple[tuple[float, int, float, bool], ...]:
        if state in terminal:
            return ((1.0, state, 0.0, True),)
        onward, reward = (state + action + 1) % n_states, 1.37 + 0.61 * ((3 * state + action) % 5)
        return (0.75, onward, reward, onward in terminal), (0.25, terminal[0], reward, True)

    return tuple(tuple(outcomes(s, a) for a in range(n_actions)) for s in range(n_states))


def _trial_probe(way: Way, sizes: Sizes, *, is_gentle: bool) -> Probe:
    """Its sizes all differ, and its rewards are mostly negative, so that tables stand out."""
    n_states, n_actions = sizes.n_states or 7, sizes.n_actions or 4
    terminal = sizes.terminal or (n_states - 1,)
    free = [s for s in (1, 2, 4, 5, 0, 3, 6, 7, 8) if s < n_states and s not in terminal]
    rows = np.eye(n_actions)[(3 * np.arange(n_states) + 1) % n_actions]
    policy = tuple(map(tuple, (np.full_like(rows, 1 / n_actions) if is_gentle else rows).tolist()))
    return Probe(
        seed=20 + is_gentle,
        n_states=n_states,
        n_actions=n_actions,
        live=sizes.live or tuple(sorted(free)[:3] if is_gentle else sorted(free[:4])),
        starts=sizes.starts or (),
        terminal=terminal,
        lengths=(4, 2, 5, 3) if is_gentle else (4, 2, 5, 1, 3),
        episodes=9,
        rewards=(-9.0, 2.0),
        alpha=0.02 if way.kind == "recorded" else 0.43,
        gamma=0.83,
        epsilon=0.47,
        threshold=1e-3,
        policy=policy,
        target_policy=policy,
        model=_model(n_states, n_actions, terminal) if way.kind == "planner" else None,
    )


def _try(
    plan: CallPlan, sizes: Sizes | None = None, *, haste: int = 1, is_gentle: bool = False
) -> TrialRun:
    assumed, questions = _assumed_sizes(plan)
    probe = _trial_probe(plan.way, sizes or assumed, is_gentle=is_gentle)
    try:
        attempt = running.attempt(plan, probe, _scanner, running.PATIENCE / haste)
    except UnfittedEnv as used:
        if plan.own_env is not None:
            raise Undrivable("it trains on several different envs") from None
        return _try(replace(plan, own_env=outline(used.env)), haste=haste, is_gentle=is_gentle)
    call = attempt.call
    tables = find_tables(call, attempt.observer.tracks.values(), attempt.result)
    values = [table.track.table for table in tables.watched + tables.returned]
    return TrialRun(
        attempt,
        sizes or assumed,
        tables,
        policies_in(call, attempt.result, values),
        questions | {**call.log.questions},
    )


def _scanner(call: DrivenCall) -> Scanner:
    return Scanner(call.session, call.way.code, call.scopes)


def _best_plan(way: Way) -> TrialRun:
    """Best first. A change that makes no difference is not built upon."""
    contract = way.context.contract
    best = _try(CallPlan(way, contract.forms if contract else {}))
    frontier, count, hangs = [best], 1, int(best.attempt.ending == "hung")
    while frontier and not (best.attempt.ran and all(best.merit)):
        parent = frontier.pop(frontier.index(max(frontier, key=lambda trial: trial.merit)))
        questions = parent.questions.keys() - parent.call.plan.picks
        if way.kind == "planner" and parent.attempt.ending == "hung":
            questions -= {"n_states", "n_actions"}  # sweeps that never settle show no size
        for _, plan in parent.others(questions):
            if (count := count + 1) > _MAX_TRIALS or hangs >= _MAX_HANGS:
                return best
            began = time.process_time()
            try:
                child = _try(plan, haste=10 if hangs else 1)
            except Undrivable:
                continue
            is_slow = time.process_time() - began > running.PATIENCE / 10
            is_elsewhere = way.kind == "online" and not child.call.session.calls
            hangs += child.attempt.ending == "hung" or (is_slow and is_elsewhere)
            is_new = (child.attempt.crash, child.merit) != (parent.attempt.crash, parent.merit)
            frontier += [child] * (is_new and child.merit >= parent.merit)
            if child.merit > best.merit and (best := child).attempt.ran:
                break
    return best


def settle(way: Way) -> TrialRun:
    """Raises `Undrivable` unless the code learned, or failed while it had the chance to."""
    if cause := out_of_reach(way):
        raise Undrivable(cause, OWN_CALL)
    best = _best_plan(way)
    attempt, session = best.attempt, best.call.session
    if attempt.ending == "undriven" and (crash := attempt.crash):
        is_ours = "tdcheck's" in crash.message or not crash.line  # or else no adapter can help
        where = f", at line {crash.line}" * bool(crash.line)
        raise Undrivable(crash.message + where, remedy(way) * is_ours)
    if attempt.ran and way.kind == "online" and not session.visits:
        # Code that began every episode, or was called as stated, had its chance.
        if len(session.calls) < session.probe.episodes and not (way.is_stated and best.works):
            raise Undrivable("it ran, but never stepped the env that tdcheck gave it", OWN_CALL)
    elif attempt.ran and not best.works and not (way.context.contract and attempt.result is None):
        cause = "it ran, but no table of values was found in its variables or its result"
        return replace(best, lacks_table=(cause, remedy(way)))
    if best.attempt.ending in ("crashed", "hung") and not best.tables.best:
        # Code that fails on some probes only must still show its table on the others.
        gentle = _try(best.call.plan, haste=10, is_gentle=True)
        best = gentle if gentle.works else best
    for pin in (_fixed_sizes, _terminal_rows) if best.works and not best.call.plan.own_env else ():
        if (sizes := pin(best)) != best.sizes and (pinned := _try(best.call.plan, sizes)).works:
            best = pinned
    return best


def open_question(best: TrialRun) -> str:
    """A question whose answer matters, and that the code gives us no way to settle."""

    def outcome(trial: TrialRun) -> object:
        """A watched table's writes, since a made-up size only adds entries that are not used."""
        table = trial.tables.best
        learned = table and (table.track.writes if trial.tables.watched else table.values)
        return learned, trial.call.session.calls

    asked = [question for question, (_, is_open) in best.questions.items() if is_open]
    for question in asked if best.works else ():
        tried = (
            _try(plan, best.sizes, haste=10) for q, plan in best.others(asked) if q == question
        )
        outcomes = [outcome(trial) for trial in tried if trial.works]
        is_made_up = question.startswith("value") and not outcomes
        if is_made_up or any(other != outcome(best) for other in outcomes):
            return question
    return ""


def _extents(trial: TrialRun) -> tuple[int | None, int | None]:
    """The table's numbers of states and actions, where its size is fixed when it is made."""
    if (table := trial.tables.best) is None or table.layout.is_flat:
        return None, None
    is_sparse = isinstance(table.track.table, dict)
    rows = table.track.table.values() if is_sparse else [()]
    is_full = table.layout.has_actions and not any(isinstance(row, dict | float) for row in rows)
    is_numbered = not is_sparse and (table.layout.parts.count("s") == 1 or table.layout.columns)
    return table.extent("s") if is_numbered else None, table.extent("a") if is_full else None


def _fixed_sizes(best: TrialRun) -> Sizes:
    """Run with other sizes, to see whether the table and the actions follow them."""
    sizes, way = best.sizes, best.call.way
    varied = replace(sizes, n_states=sizes.n_states or 8, n_actions=sizes.n_actions or 3)
    other = best if varied == sizes else _try(best.call.plan, varied)
    states, actions = (
        a if a == b else None for a, b in zip(_extents(best), _extents(other), strict=True)
    )
    if actions and not sizes.n_actions:  # the table may only have a least width
        wider = _try(best.call.plan, replace(varied, n_actions=actions + 1))
        actions = actions if _extents(wider)[1] in (actions, None) else None
    if not (actions or sizes.n_actions or best.is_told_the_actions):
        played, again = ({a for _, a in trial.call.session.visits} for trial in (best, other))
        actions = len(played) if played == again and played in ({0, 1}, {0, 1, 2}) else None
    assumed = 4 if not other.works and 4 in way.code.numbers() else 0
    n_actions = max(actions or assumed, sizes.n_actions or 0)
    return replace(sizes, n_states=sizes.n_states or states, n_actions=n_actions or None)


def _terminal_rows(best: TrialRun) -> Sizes:
    """A table that starts at zero in only some rows says which states it takes to be terminal."""
    states, rows = best.call.session.states, dict[int, bool]()
    for table in best.tables.watched[: not best.call.log.given]:
        for key, value in table.track.initial.items():
            if (state := states.index.get(table.layout.part(key, "s"))) is not None:
                rows[state] = rows.get(state, False) or value != 0
    zeroed = tuple(state for state, is_set in sorted(rows.items()) if not is_set)
    if not zeroed or len(zeroed) > len(rows) / 2:
        return best.sizes
    live = tuple(state for state in sorted(rows) if state not in zeroed)[:4]
    return replace(best.sizes, n_states=len(states), live=live, terminal=zeroed)
