"""Learns from a model solution how a task is called, and calls other code in just that way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tdcheck.drive.calling import Way
from tdcheck.drive.code import parameters, required
from tdcheck.drive.guessing import names
from tdcheck.drive.guessing.search import TrialRun
from tdcheck.drive.guessing.settings import OWN
from tdcheck.drive.guessing.table_choice import RESULT
from tdcheck.model.run import Contract


def contract_of(trial: TrialRun, sets: Any) -> Contract:
    call, way = trial.call, trial.call.way
    parts = getattr(way, "parts", None)
    routes = [table.track.route for table in trial.tables.returned]
    asked = {q: call.plan.picks.get(q, options[0]) for q, (options, _) in call.questions.items()}
    return Contract(
        shape=way.shape,
        kind=way.kind,
        sets=sets,
        calls={callee: tuple(roles.items()) for callee, roles in call.signatures.items()},
        methods=parts._asdict() if parts else {"run": (way.method,)},
        forms={
            question: form for question, form in asked.items() if question.startswith("form of")
        },
        result=tuple(str(route) for route in routes if route.steps[0][1] == RESULT),
        policy=tuple(str(route) for route in trial.policies[:1] if route.steps[0][1] == RESULT),
    )


def held_to(contract: Contract, guessed: Sequence[Way], shapes: Sequence[type[Way]]) -> list[Way]:
    """The way that the contract states, if the code can take its calls."""
    shape = next((shape for shape in shapes if shape.shape == contract.shape), None)
    if shape is None or not guessed or (target := guessed[-1].target) is None:
        return []
    (method,) = contract.methods.get("run", ("",))
    if isinstance(target, type) != ("__init__" in contract.calls) or not hasattr(
        target, method or "__doc__"
    ):
        return []
    bound: dict[str, object] = {}
    for callee, stated in contract.calls.items():
        function = target if callee in ("", "__init__") else getattr(target, callee, None)
        if function is not None and (roles := _matched(function, dict(stated))) is None:
            return []
        bound |= roles if function is not None else {}
    context = guessed[-1].context
    return [
        shape(target, replace(context, bound=bound | {**context.bound}, contract=contract), method)
    ]


def _matched(function: Any, stated: dict[str, str]) -> dict[str, str] | None:
    """Each parameter's role: by name, meaning or position. None if one is wanting."""
    taken = [
        p.name for p in parameters(function) if p.name != "self" and p.kind is not p.VAR_KEYWORD
    ]
    roles, spare = dict(stated), [role for name, role in stated.items() if name not in taken]
    for position, name in enumerate(taken):
        meant = {names.setting_role(name), names.step_role(name)} - {None}
        usual = [
            role for was, role in [*stated.items()][position : position + 1] if was not in taken
        ]
        fitting = [role for role in spare if role in meant] or ([] if meant - {"n"} else usual)
        if name in stated:
            continue
        if not fitting and name in required(function):
            return None
        roles[name] = fitting[0] if fitting else OWN
        spare = [role for role in spare if role != roles[name]]
    # What the solution was given by a guess is guessed for the code too.
    return {
        n: role
        for n, role in roles.items()
        if role != "unknown" and not (role == OWN and n in required(function))
    }
