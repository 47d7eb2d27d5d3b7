"""Learns from a model solution how a task is called, and calls other code in just that way."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from tdcheck.drive.calling import Context, Way
from tdcheck.drive.code import parameters, required
from tdcheck.drive.guessing import names
from tdcheck.drive.guessing.arguments import UNKNOWN
from tdcheck.drive.guessing.search import TrialRun
from tdcheck.drive.guessing.settings import OWN
from tdcheck.drive.guessing.shapes import SHAPES
from tdcheck.drive.guessing.table_choice import RESULT
from tdcheck.drive.tables.routes import search
from tdcheck.model.run import Contract


def contract_of(trial: TrialRun, sets: Any) -> Contract:
    call, way = trial.call, trial.call.way
    parts = getattr(way, "parts", None)
    routes = [table.track.route for table in trial.tables.returned]
    asked = {
        q: call.plan.picks.get(q, options[0]) for q, (options, _) in call.log.questions.items()
    }
    return Contract(
        shape=way.shape,
        kind=way.kind,
        sets=sets,
        calls={callee: tuple(roles.items()) for callee, roles in call.log.signatures.items()},
        methods=parts._asdict() if parts else {"run": (way.method,)},
        forms={q: form for q, form in asked.items() if q.startswith("form of")},
        result=tuple(str(route) for route in routes if route.steps[0][1] == RESULT),
        policy=tuple(str(route) for route in trial.policies[:1] if route.steps[0][1] == RESULT),
        n_actions=way.usage.drawn_actions,
        returns_weights=_returns_weights(trial),
    )


def _returns_weights(trial: TrialRun) -> bool:
    """A log of scores has each entry written once."""
    returned = {id(part) for _, part in search({RESULT: trial.attempt.result})}
    logs = (log for log in trial.attempt.observer.tracks.values() if id(log.table) in returned)
    return any(len({key for _, key, _ in log.writes}) < len(log.writes) for log in logs)


def held_to(contract: Contract, target: Any, context: Context) -> list[Way]:
    """The way that the contract states, if the code can take its calls."""
    (method,) = contract.methods.get("run", ("",))
    is_alike = isinstance(target, type) == ("__init__" in contract.calls) and callable(target)
    if not (is_alike and contract.shape in SHAPES and (not method or hasattr(target, method))):
        return []
    bound: dict[str, object] = {}
    for callee, stated in contract.calls.items():
        function = target if callee in ("", "__init__") else getattr(target, callee, None)
        if (roles := _matched(function, dict(stated))) is None:
            return []
        bound |= roles
    context = replace(context, bound={**bound, **context.bound}, contract=contract)
    return [SHAPES[contract.shape](target, context, method)]


def _matched(function: Any, stated: dict[str, str]) -> dict[str, str] | None:
    """Each parameter's role: by name, meaning or position. None if one is wanting."""
    taken = [p.name for p in parameters(function) if p.name != "self" and p.kind != p.VAR_KEYWORD]
    roles, needed = dict(stated), required(function)
    spare = {n: role for n, (name, role) in enumerate(stated.items()) if name not in taken}
    for position, name in enumerate(taken):
        meant = {names.setting_role(name), names.step_role(name)} - {None, "n"}
        places = [n for n, role in spare.items() if role in meant]
        if not places and position in spare and (not meant or len(taken) == len(stated)):
            places = [position]
        if name not in stated and name in needed and not places:
            return None
        if name not in stated:
            roles[name] = spare.pop(places[0]) if places else OWN
    # Where the solution was given nothing certain, a value must be guessed.
    return {n: r for n, r in roles.items() if r != UNKNOWN and not (r == OWN and n in needed)}
