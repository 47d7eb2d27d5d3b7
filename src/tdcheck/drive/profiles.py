"""What a settled trial tells the checks about the code."""

from __future__ import annotations

import ast
import linecache
from collections import defaultdict
from dataclasses import asdict
from typing import Any

import numpy as np

from tdcheck.drive.calling import Way
from tdcheck.drive.code import parameters
from tdcheck.drive.contracts import contract_of
from tdcheck.drive.guessing import names
from tdcheck.drive.guessing.arguments import FRACTIONS, MADE_UP
from tdcheck.drive.guessing.aside import policies_aside
from tdcheck.drive.guessing.search import TrialRun
from tdcheck.drive.guessing.syntax import (
    base_of,
    literal,
    mentions,
    name_of,
    targets,
    updates,
    within,
)
from tdcheck.drive.guessing.usage import is_number
from tdcheck.drive.warrants import has_plain_update, reading_of
from tdcheck.load import is_placeholder
from tdcheck.model.run import Crash, Profile

_UNCHECKED = (None, "cap", "v", "q", "seed", "alpha_floor", "epsilon_floor")


def profile_of(trial: TrialRun, name: str, place: tuple[str, int]) -> Profile:
    call, way, own = trial.call, trial.call.way, trial.call.plan.own_env
    sets: Any = frozenset(call.log.roles() | ({"gamma"} if _is_never_read(way, "gamma") else set()))
    fields: dict[str, Any] = {"sees_truncation": True, **call.log.traits, **asdict(trial.sizes)}
    if not fields.pop("counts_steps", True):
        sets -= {"steps"}
    if call.answers.sizes - {5} or way.kind != "online" or (own and not own.truncates):
        fields["sees_truncation"] = False
    fields["guessed"] = frozenset(call.log.roles(sure=False)) - sets
    fields["defaults"] = {
        s.role: float(s.own_value) for s in call.log.settings if is_number(s.own_value)
    }
    return Profile(
        name=name,
        file=place[0],
        line=place[1],
        kind=way.kind,
        sets=sets,
        own_env=own is not None and way.kind == "online",
        has_unseen_ends=own is None and (_tests_states(way) or _lacks_its_env(way)),
        limits=_limits(trial),
        unread=_unread(way),
        narrow_counts=_narrow_counts(trial),
        constants=_constants(trial),
        declared_gamma=None if "gamma" in sets else _declared_gamma(way),
        reading=reading_of(trial),
        contract=contract_of(trial, sets),
        has_plain_update=has_plain_update(trial),
        lacks_table=trial.lacks_table,
        trial_returned=trial.attempt.has_returned,
        update=_update_line(trial),
        has_normal_coin=way.usage.has_normal_coin,
        only_draws_assume=_only_draws_assume(trial),
        policies_aside=tuple(policies_aside(call, [table.track for table in trial.tables.watched])),
        **fields,
    )


def _limits(trial: TrialRun) -> frozenset[str]:
    """A decay counts only where the code that we run should apply it, and has a γ besides."""
    log, way = trial.call.log, trial.call.way
    is_applied = way.has_loop or "decay" in names.roles(
        n for t in way.usage.reached for n in mentions(t)
    )
    has_decay = ("decay" in log.limits and is_applied) or (way.has_loop and _means_to_decay(way))
    limits = log.limits & {"cap", "runs", "alpha_floor", "epsilon_floor"}
    return frozenset({*limits, *["decay"] * (has_decay and "gamma" in log.roles())})


def _lacks_its_env(way: Way) -> bool:
    """The env that it makes is not here, and may end its episodes only at a time limit."""
    return "env" in way.code.global_names and is_placeholder(way.scope.get("env"))


def _tests_states(way: Way) -> bool:
    """Whether it compares the state reached with something that is no state of the step."""
    tests = (
        n
        for n in way.code.syntax.of(ast.Compare)
        if names.step_role(name_of(n.left)) == "next_state"
    )
    return any(
        not (isinstance(other, ast.Constant) and isinstance(other.value, str | None))
        and not names.step_role(name_of(other))
        and not names.names_values(name_of(other))
        for test in tests
        for other in test.comparators
    )


def _means_to_decay(way: Way) -> bool:
    """It gives ε a new value as it trains, or its file has a decay that nothing reads."""
    lines = (node for loop in way.code.syntax.stepping_loops for node in ast.walk(loop))
    computed = (t for n in lines for t in targets(n) if literal(getattr(n, "value", None)) is None)
    return "epsilon" in names.roles(map(name_of, computed)) or _is_never_read(way, "decay")


def _unread(way: Way) -> tuple[str, ...]:
    """Those with other roles are held to them by checks of their own."""
    taken = (p for entry in way.entries for p in parameters(entry) if is_number(p.default))
    idle = (p.name for p in taken if p.name not in way.usage.read and way.code.has_source)
    is_hidden = way.is_stated or {"locals", "vars"} & way.usage.called
    return () if is_hidden else tuple(n for n in idle if names.setting_role(n) in _UNCHECKED)


def _narrow_counts(trial: TrialRun) -> str:
    for track in trial.attempt.observer.tracks.values():
        kind = getattr(track.table, "dtype", None)
        if isinstance(kind, np.dtype) and kind.kind in "iu" and kind.itemsize <= 2:
            by_entry = defaultdict(list)
            for _, key, new in track.writes:
                by_entry[key].append(new)
            if len(track.writes) > 12 and all(each == sorted(each) for each in by_entry.values()):
                return kind.name
    return ""


def _only_draws_assume(trial: TrialRun) -> bool:
    drawn = trial.call.way.usage.drawn_actions
    if trial.call.plan.own_env or not drawn or drawn != trial.sizes.n_actions:
        return False
    return trial.call.log.traits.get("acts", True) and trial.is_told_the_actions


def _constants(trial: TrialRun) -> tuple[float, ...]:
    """The numbers that the code holds, among which may be its α or γ."""
    call, frames = trial.call, trial.attempt.observer.frames.values()
    # A planner's default α or γ must not be taken for its threshold.
    replaced = [setting.name for setting in call.log.settings if call.way.kind != "online"]
    variables = [item for frame in frames for item in frame.f_locals.items()]
    variables += getattr(call.held.get("self"), "__dict__", {}).items()
    held = {v for n, v in variables if type(v) in (int, float) and not names.step_role(n)}
    held.update(FRACTIONS if MADE_UP in call.log.questions else ())
    return tuple(sorted(n for n in call.way.code.numbers(replaced) | held if abs(n) < 1e9))


def _is_never_read(way: Way, role: str) -> bool:
    """A setting that the file defines and never reads is one that the learner should have used."""
    nodes = ast.walk(way.context.source.tree) if way.context.source and not way.is_stated else ()
    uses = [n for n in nodes if isinstance(n, ast.Name) and names.setting_role(n.id) == role]
    is_unread = all(isinstance(n.ctx, ast.Store) and is_number(way.scope.get(n.id)) for n in uses)
    return bool(uses) and is_unread


def _declared_gamma(way: Way) -> float | None:
    for node in (n for n in way.code.syntax.nodes if isinstance(n, ast.keyword | ast.Assign)):
        named = [node.arg or ""] if isinstance(node, ast.keyword) else map(name_of, targets(node))
        if "gamma" in names.roles(named) and is_number(value := literal(node.value)):
            return float(value)
    return None


def _update_line(trial: TrialRun) -> Crash | None:
    """The write of the table, among those that the code which we called can reach."""
    way, name = trial.call.way, trial.tables.best.track.route.name if trial.tables.best else ""
    writes = [(tree, node) for tree in way.usage.reached for node in within(tree) if updates(node)]
    writes.sort(key=lambda write: name not in map(base_of, targets(write[1])))
    for tree, node in writes[:1]:
        file, line = way.code.files.get(tree, way.place[0]), getattr(node, "lineno", 0)
        return Crash("", file, line, linecache.getline(file, line).strip())
    return None
