"""Gives each parameter of a function the value that its name and use ask for."""

from __future__ import annotations

import ast
import copy
import dataclasses
import functools
import inspect
import random
from collections.abc import Mapping
from itertools import takewhile
from typing import Any

import numpy as np

from tdcheck.drive.calling import DrivenCall, Way
from tdcheck.drive.code import methods, parameters, plain, required, tree_of
from tdcheck.drive.guessing import forms, names
from tdcheck.drive.guessing.episodes import episode_maker
from tdcheck.drive.guessing.settings import (
    KEEP,
    OWN,
    REQUIRED,
    argument_roles,
    role_of,
    set_attributes,
    setting,
)
from tdcheck.drive.guessing.syntax import base_of, callee, literal, mentions, name_of, within
from tdcheck.drive.guessing.usage import is_number
from tdcheck.load import is_placeholder, real_env
from tdcheck.model.run import Undrivable

TABLES = ("q", "v", "q_pair", "counts", "returns")
UNKNOWN = "unknown"  # the role of an argument that we had to make up
MADE_UP = "values of the arguments that it did not know"
FRACTIONS = (0.61, 0.83, 0.29)
_GENERATORS: dict[str, Any] = {"NumPy's": np.random.default_rng, "Python's": random.Random}
_GENERATORS["NumPy's old"] = np.random.RandomState


class Arguments(dict[str, Any]):
    def call(self, function: Any) -> Any:
        ordered = [p for p in parameters(function) if p.kind is p.POSITIONAL_ONLY]
        rest = dict(self)
        return function(*[rest.pop(p.name, p.default) for p in ordered], **rest)


def bind(call: DrivenCall, function: Any, given: Mapping[str, str] | None = None) -> Arguments:
    """Arguments for a function. Those in `given`, with their roles, are the caller's business."""
    bound, given, way = Arguments(), given or {}, call.way
    fixed = function.keywords if isinstance(function, functools.partial) else {}
    wanted, sign = _wanted(function), functools.partial(call.log.sign, callee_name(function))
    sign({name: given.get(name, OWN) for name in wanted})
    for name, default in wanted.items():
        if name in given or (name in fixed and real_env(fixed[name]) is None):
            continue
        authors = _authors_value(way, plain(function), name) if default is REQUIRED else None
        role, _ = role_of(way, name, authors if is_number(authors) else default)
        kind = next((p.annotation for p in parameters(function) if p.name == name), None)
        if dataclasses.is_dataclass(kind) and (default is REQUIRED or default is None):
            value = bind(call, kind).call(kind)
        else:
            value = supply(call, name, default, "argument", authors)
        if value is KEEP and default is REQUIRED:
            role, value = UNKNOWN, _invent(call, name)
        if value is not KEEP:
            sign({name: role or OWN})
            bound[name] = value
    return bound


def callee_name(function: Any) -> str:
    """Functions go by "" and constructors by "__init__", since students rename them."""
    if isinstance(function, type):
        return "__init__"
    return function.__name__ if inspect.ismethod(function) else ""


def _wanted(function: Any) -> dict[str, Any]:
    """Each parameter's default, including those read from `**kwargs` or handed to a base class."""
    named = [p for p in parameters(function) if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    wanted = {p.name: REQUIRED if p.default is p.empty else p.default for p in named}
    rest = {p.name for p in parameters(function) if p.kind is p.VAR_KEYWORD}
    is_class = isinstance(function, type)
    tree = tree_of(methods(function).get("__init__") if is_class else function)
    for node in within(tree) if rest else ():
        if isinstance(node, ast.Subscript) and name_of(node.value) in rest:
            wanted.setdefault(name_of(node), REQUIRED)
        elif isinstance(node, ast.Call) and rest & mentions(node.func) and node.args:
            key, default, *_ = (*map(literal, node.args), None)
            wanted.setdefault(str(key), default)
        elif isinstance(node, ast.Call) and callee(node) == "__init__" and is_class:
            passed = {*(k.arg for k in node.keywords), *map(name_of, node.args)}
            inherited = _wanted(function.__mro__[1])
            wanted = {n: default for n, default in inherited.items() if n not in passed} | wanted
    return wanted


@functools.cache
def _authors_value(way: Way, function: Any, name: str) -> Any:
    """What the file itself passes for a parameter, or keeps under its name, or None."""
    source, taken = way.context.source, [p.name for p in parameters(function) if p.name != "self"]
    for node in ast.walk(source.tree) if source and not way.context.contract else ():
        if isinstance(node, ast.Call) and callee(node) == getattr(function, "__name__", None):
            placed = takewhile(lambda each: not isinstance(each, ast.Starred), node.args)
            passed = dict(zip(taken, placed, strict=False)) | {
                k.arg: k.value for k in node.keywords
            }
            given = passed.get(name)
            value = way.scope.get(given.id) if isinstance(given, ast.Name) else literal(given)
            if value is not None and not is_placeholder(value):
                return value
    return own if isinstance(own := way.scope.get(name), int | float | str) else None


def supply(call: DrivenCall, name: str, default: Any, where: str, authors: Any = None) -> Any:
    """The value for one name, or KEEP."""
    if (value := setting(call, name, default, where, authors)) is not KEEP:
        return value
    way, session, is_required = call.way, call.session, default is REQUIRED
    role, _ = role_of(way, name, authors if is_number(authors) else default)
    is_open = is_required or default is None
    if (role == "env" and not isinstance(default, str)) or real_env(default) is not None:
        return call.env
    if role and role.endswith("policy") and not isinstance(default, str):
        return _policy(call, name, role, default, authors)
    if role == "episode_maker" and is_open and name in way.usage.called:
        return (
            _own_function(call, name, authors)
            if _reads_table(way, name)
            else episode_maker(call, name)
        )
    if role in TABLES and default is None:
        is_required = call.choose(f"need of {role}", (False, True))
    if role in TABLES and is_required:
        call.held[name] = table = forms.blank_table(call, name, role)
        for scope, read in way.code.namespaces:  # helpers may read it as a global
            if name in read and isinstance(scope.get(name), np.ndarray | dict):
                call.patches.item(scope, name, table)
        return table
    if role == "config" or (role is None and isinstance(default, dict) and default):
        return _Config(call, (authors or way.scope.get(name)) if is_open else default)
    if role in ("n_actions", "n_states") and (is_open or is_number(default)):
        return len(session.actions if role == "n_actions" else session.states)
    if role == "actions" and isinstance(default, list) and default == [*range(len(default))]:
        return list(session.actions.names)
    if role == "legal_actions" and is_open:
        ends = set(call.probe.terminal) - set(call.probe.live)
        ends = set() if call.choose("terminal states have actions", (False, True)) else ends
        return lambda state: [] if session.states.find(state) in ends else [*session.actions.names]
    if role == "rng":
        return _GENERATORS[call.choose("form of rng", [*_GENERATORS])](call.rng.getrandbits(32))
    if role == "seed" and (is_required or is_number(default)):
        return call.rng.getrandbits(30)
    if role in ("quiet", "explores", "exploits") and (is_required or isinstance(default, bool)):
        return role == "explores"
    if role in ("action_space", "state_space", "actions", "states") and is_open:
        return forms.space(call, name, role) if is_required or "space" in role else KEEP
    return _required(call, name, role, authors) if is_required else KEEP


def _required(call: DrivenCall, name: str, role: str | None, authors: Any) -> Any:
    usage = call.way.usage
    if role == "agent" and call.way.agent:
        call.held[name] = build(call, call.way.agent)
        return call.held[name]
    if isinstance(authors, int | float | str | list | tuple | dict) or inspect.isfunction(authors):
        call.log.note(f"`{name}` is {getattr(authors, '__name__', authors)!r:.40}, as in the file")
        return copy.deepcopy(authors)
    if role == "decay":
        return usage.mild_decay(name)
    if role == "env_name":
        return "FrozenLake-v1"
    if any(names.roles(usage.members(name))):
        return _Config(call, None)
    return [] if "append" in usage.members(name) else KEEP


def _invent(call: DrivenCall, name: str) -> Any:
    """A fraction may well be a rate, and is then measured like any number that we cannot set."""
    usage, actions = call.way.usage, list(call.session.actions.names)
    if usage.only_makes_env(name):
        return call.choose(f"stand-in for `{name}`", (None, False))
    made = sum(role == UNKNOWN for roles in call.log.signatures.values() for role in roles.values())
    values: dict[str, Any] = {repr(t): t for t in usage.compared_with(name) if isinstance(t, str)}
    if usage.aliases(name) & usage.called:
        values["a function giving the actions"] = lambda *args, **kwargs: list(actions)
    elif usage.aliases(name) & usage.indexed:
        values["the list of actions"] = actions
    elif usage.members(name):
        values["the env"] = call.env
    question = f"value of `{name}`" if values else MADE_UP
    values = values or {
        "a fraction": FRACTIONS[made % 3],
        "8": 8,
        "11": 11,
        "text": "x",
        "None": None,
    }
    choice = call.choose(question, [*values], is_open=True)
    call.log.note(f"`{name}` is made up, as {choice}")
    return values[choice]


def _reads_table(way: Way, name: str) -> bool:
    """Whether a parameter is called with the table being learned or ε, as `policy(Q, state)` is."""
    calls = (c for c in way.code.syntax.of(ast.Call) if callee(c) in way.usage.aliases(name))
    passed = (a for call in calls for a in (*call.args, *(k.value for k in call.keywords)))
    return any(names.setting_role(base_of(a)) in ("q", "q_pair", "epsilon") for a in passed)


def _own_function(call: DrivenCall, name: str, authors: Any) -> Any:
    """The file's function for a parameter: the one that its author passes, or one named for it."""
    scope = call.way.scope
    hinted = [scope[n] for n in scope if "greedy" in n.lower() and "eps" in n.lower()]
    for function in filter(inspect.isfunction, (authors, scope.get(name), *hinted)):
        if function not in call.way.code.functions and not names.roles(required(function)) & {
            *TABLES
        }:
            continue  # it reads a table of its own, which a run does not refresh
        call.log.note(f"`{name}` is the file's `{function.__name__}`")
        return function
    raise Undrivable(f"`{name}` must be a function that reads the table, and the file has none")


def _policy(call: DrivenCall, name: str, role: str, default: Any, authors: Any) -> Any:
    way = call.way
    if any(isinstance(text, str) for text in way.usage.compared_with(name)):
        return authors if isinstance(authors, str) else KEEP  # it names a way of exploring
    if _reads_table(way, name):
        return KEEP if callable(default) else _own_function(call, name, authors)
    contract = way.context.contract
    if "policy" not in contract.sets if contract else way.usage.is_written(name):
        # It is only where improvement starts.
        return forms.policy(call, name, None) if default is REQUIRED else KEEP
    is_target = role == "target_policy" or (
        role == "policy" and "behaviour_policy" in argument_roles(way)
    )
    return forms.policy(call, name, "target_policy" if is_target else "policy")


def build(call: DrivenCall, kind: Any, given: Mapping[str, Any] | None = None) -> Any:
    """An instance of a class, with the probe's settings as its arguments and attributes."""
    arguments = bind(call, kind, dict.fromkeys(given or {}, "model"))
    agent = Arguments(arguments | dict(given or {})).call(kind)
    set_attributes(
        call, agent, call.log.roles() | call.log.roles(sure=False) | argument_roles(call.way)
    )
    return agent


class _Config(dict[str, Any]):
    """A config dict or object that has whatever is asked of it."""

    def __init__(self, call: DrivenCall, base: Any) -> None:
        base = base if isinstance(base, dict) else getattr(base, "__dict__", {})
        vars(self).update(_call=call, _base=base)

    def get(self, key: str, default: Any = None) -> Any:
        if isinstance(key, str) and not super().__contains__(key):
            old = self._base.get(key, REQUIRED if default is None else default)
            value = supply(self._call, key, old, "setting")
            if value is not KEEP or key in self._base:
                self[key] = old if value is KEEP else value
        return super().get(key, default)

    def __contains__(self, key: Any) -> bool:
        self.get(key)
        return super().__contains__(key)

    def __missing__(self, key: str) -> Any:
        return self[key] if key in self else self.setdefault(key, _invent(self._call, key))

    def __getattr__(self, name: str) -> Any:
        return super().__getattribute__(name) if name.startswith("_") else self[name]

    def __bool__(self) -> bool:
        return True

    def keys(self) -> Any:
        """For code that copies every item."""
        return [key for key in self._base if key in self]

    def __iter__(self) -> Any:
        return iter(self.keys())

    def items(self) -> Any:
        return [(key, self[key]) for key in self]
