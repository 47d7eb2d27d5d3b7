"""Values for parameters that are functions: choosers of actions and makers of episodes."""

from __future__ import annotations

import ast
import inspect
import itertools
from typing import Any

from tdcheck.drive import names
from tdcheck.drive.code import parameters, plain
from tdcheck.drive.records import Recorder, looks_ahead
from tdcheck.drive.rig import Rig
from tdcheck.drive.steps import our_choice, play
from tdcheck.drive.syntax import base_of, callee, name_of
from tdcheck.model.run import Undrivable


def _calls(rig: Rig, name: str) -> list[ast.Call]:
    known, nodes = rig.shape.usage.aliases(name), rig.shape.code.syntax.nodes
    return [node for node in nodes if isinstance(node, ast.Call) and callee(node) in known]


def is_given_the_table(rig: Rig, name: str) -> bool:
    """Whether a parameter is called with the table being learned, as `policy(Q, state)` is."""
    passed = (
        a for call in _calls(rig, name) for a in (*call.args, *(k.value for k in call.keywords))
    )
    return any(names.setting_role(base_of(argument)) in ("q", "q_pair") for argument in passed)


def own_function(rig: Rig, name: str, authors: list[Any], hint: str) -> Any:
    """The file's function for a parameter: the one that its author passes, or one named for it."""
    call = _calls(rig, name)[0]
    arity = len(call.args) + len(call.keywords)
    others = {n: f for n, f in rig.shape.neighbours.items() if inspect.isfunction(f)}
    hinted = sorted((n for n in others if hint in n.lower()), key=lambda n: "eps" not in n.lower())
    for function in (*authors, others.get(name), *(others[n] for n in hinted)):
        if inspect.isfunction(function) and function is not plain(rig.shape.target):
            taken = parameters(function)
            if sum(p.default is p.empty for p in taken) <= arity <= len(taken):
                rig.note(f"`{name}` is the file's `{function.__name__}`")
                return function
    raise Undrivable(f"`{name}` must be a function that reads the table, and the file has none")


def episode_maker(rig: Rig, name: str) -> Any:
    """Plays an episode at each call, and gives it as a list of steps or as a list for each part."""
    calls, numbers, choose = _calls(rig, name), itertools.count(1), our_choice(rig)
    assignments = (n for n in rig.shape.code.syntax.nodes if isinstance(n, ast.Assign))
    unpacked = [n.targets[0] for n in assignments if n.value in calls]
    columns = next((t.elts for t in unpacked if isinstance(t, ast.Tuple)), None)
    rig.sees_truncation = False
    rig.note(f"`{name}` is ours, and plays one episode")
    if columns is None:
        recorder = Recorder(rig)
        rig.sees_termination = recorder.is_told_of_the_end
        return lambda *_, **__: recorder.episode(list(play(rig, choose, next(numbers))))
    usual = ("state", "action", "reward") if len(columns) > 2 else ("state", "reward")
    written = [names.transition_role(name_of(column).removesuffix("s")) for column in columns]
    roles = [role or other for role, other in zip(written, (*usual, "done", "info"), strict=False)]
    likely = looks_ahead(rig.shape)
    has_last = rig.reading.choose("form of the states", (likely, not likely))
    rig.sees_termination = not has_last

    def make(*args: object, **kwargs: object) -> list[list[Any]]:
        steps = list(play(rig, choose, next(numbers)))
        last = [steps[-1].next_state] * has_last
        return [[getattr(s, role) for s in steps] + last * (role == "state") for role in roles]

    return make
