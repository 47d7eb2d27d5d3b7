"""Gives each parameter of a function the value that its name and use ask for."""

from __future__ import annotations

import ast
import copy
import dataclasses
import functools
import random
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tdcheck.drive import names
from tdcheck.drive.blanks import Sink, blank_table
from tdcheck.drive.call_sites import compared_texts, passed_values
from tdcheck.drive.callbacks import episode_maker, is_given_the_table, own_function
from tdcheck.drive.code import methods, parameters, plain, tree_of
from tdcheck.drive.env import CAP
from tdcheck.drive.policies import policy_in_form
from tdcheck.drive.rig import Rig
from tdcheck.drive.settings import KEEP, REQUIRED, literal, role_of, setting
from tdcheck.drive.syntax import callee, mentions
from tdcheck.drive.usage import is_number
from tdcheck.load import is_placeholder, real_env

_TABLES = ("q", "v", "q_pair", "counts", "returns")
FILLERS = (1, 2, "", None)


class Arguments(dict[str, Any]):
    def call(self, function: Callable[..., Any]) -> Any:
        ordered = [p for p in parameters(function) if p.kind is p.POSITIONAL_ONLY]
        rest = dict(self)
        return function(*[rest.pop(p.name, p.default) for p in ordered], **rest)


def bind(rig: Rig, function: Any, fixed: Mapping[str, Any] | None = None) -> Arguments:
    """Arguments for a call. Those in `fixed` are the caller's business."""
    bound = Arguments(fixed or {})
    chosen = function.keywords if isinstance(function, functools.partial) else {}
    for position, parameter in enumerate(parameters(function)):
        name = parameter.name
        if parameter.default is parameter.empty:
            called = getattr(plain(function), "__name__", "")
            rig.passed[name] = passed_values(rig.shape, called, position, name)
        if parameter.kind is parameter.VAR_KEYWORD:
            bound.update(
                _keywords(rig, function, {*bound, *(p.name for p in parameters(function))})
            )
        elif name not in bound and parameter.kind is not parameter.VAR_POSITIONAL:
            if (
                name in chosen
                and real_env(chosen[name]) is None
                and name not in rig.shape.overrides
            ):
                continue
            default = REQUIRED if parameter.default is parameter.empty else parameter.default
            kind: Any = parameter.annotation
            kind = rig.shape.neighbours.get(kind) if isinstance(kind, str) else kind
            is_record = dataclasses.is_dataclass(kind) or hasattr(kind, "_field_defaults")
            if (is_record and (default is REQUIRED or default is None)) or (
                default is REQUIRED and _is_explorer(rig, name, kind)
            ):
                value = bind(rig, kind).call(kind)
            else:
                value = supply(rig, name, default, "argument")
            if value is KEEP and default is REQUIRED:
                value = _invent(rig, name)
            if value is not KEEP:
                bound[name] = value
            elif default is None:
                rig.left_none.append(name)
    return bound


def _is_explorer(rig: Rig, name: str, kind: object) -> bool:
    """Whether a parameter is annotated with a class of the author's that takes ε."""
    return (
        isinstance(kind, type)
        and name not in rig.shape.overrides
        and names.setting_role(name) not in ("agent", "env")
        and rig.shape.code.owns_class(kind)
        and any(names.setting_role(p.name) == "epsilon" for p in parameters(kind))
    )


def _keywords(rig: Rig, function: Any, taken: set[str]) -> dict[str, Any]:
    """What a function reads from its `**kwargs`, or hands on to its base class."""
    tree = tree_of(methods(function).get("__init__") if isinstance(function, type) else function)
    wanted: dict[Any, Any] = {}
    name = tree.args.kwarg.arg if tree and tree.args.kwarg else ""
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Subscript) and name in mentions(node.value):
            wanted[getattr(node.slice, "value", "")] = REQUIRED
        elif callee(node) in ("get", "pop") and name in mentions(node.func):  # type: ignore[attr-defined]
            key, *rest = (getattr(a, "value", None) for a in node.args)  # type: ignore[attr-defined]
            wanted[key] = next(iter(rest), None)
    if isinstance(function, type) and tree and "__init__" in mentions(tree):
        for base in function.__mro__[1:-1]:
            for p in parameters(base):
                if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY):
                    wanted.setdefault(p.name, REQUIRED if p.default is p.empty else p.default)
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and callee(node) == "__init__":
                taken |= {k.arg or "" for k in node.keywords} | mentions(node)
    keys = [key for key in wanted if isinstance(key, str) and key not in taken]
    values = {key: supply(rig, key, wanted[key], "keyword") for key in keys}
    values |= {k: _invent(rig, k) for k in keys if values[k] is KEEP and wanted[k] is REQUIRED}
    return {key: value for key, value in values.items() if value is not KEEP}


def supply(rig: Rig, name: str, default: Any, where: str) -> Any:
    """The value for one name, or KEEP."""
    if default is REQUIRED and name not in rig.shape.overrides and (kind := _class_for(rig, name)):
        rig.note(f"`{name}` is a `{kind.__name__}`")
        return bind(rig, kind, _schedule(rig, name, kind)).call(kind)
    if (value := setting(rig, name, default, where)) is not KEEP or literal(rig, name) is not KEEP:
        return value
    role, _ = role_of(rig, name, default)
    session, required = rig.session, default is REQUIRED
    if (role == "env" and not isinstance(default, str)) or real_env(default) is not None:
        return rig.env
    if role in ("policy", "target_policy", "behaviour_policy") and not isinstance(default, str):
        return _policy(rig, name, role, default)
    if rig.shape.also and (texts := compared_texts(rig.shape, name)):
        # A loop for several agents is told which one it has.
        agent = re.sub(r"[\W_]", "", rig.shape.also[0].__name__.lower())
        fitting = [text for text in texts if re.sub(r"[\W_]", "", text.lower()) in agent]
        if fitting:
            return max(fitting, key=len)
    if role == "episode_maker" and (required or default is None) and name in rig.shape.usage.called:
        if is_given_the_table(rig, name):
            return own_function(rig, name, rig.passed.get(name, []), "episode")
        return episode_maker(rig, name)
    if role in _TABLES and default is None:
        required = rig.reading.choose(f"need of {name}", (False, True))
    if role in _TABLES and (required or isinstance(default, np.ndarray | dict)):
        rig.held[name] = blank_table(rig, name, role)
        for scope, read in rig.shape.code.namespaces:  # helpers may read it as a global
            if name in read and isinstance(scope.get(name), np.ndarray | dict):
                rig.patches.item(scope, name, rig.held[name])
        return rig.held[name]
    if role == "config" or (isinstance(default, dict) and default and role is None):
        base = rig.shape.neighbours.get(name) if required or default is None else default
        bases = (v for n, v in rig.shape.neighbours.items() if names.setting_role(n) == "config")
        return Config(rig, next(bases, None) if base is None else base)
    if role in ("n_actions", "n_states") and (required or default is None or is_number(default)):
        return len(session.actions if role == "n_actions" else session.states)
    if role == "actions" and isinstance(default, list | tuple | range) and _are_indexes(default):
        return list(session.actions.names)
    if role == "legal_actions" and (required or default is None):
        ends = set(rig.probe.terminal) - set(rig.probe.live)
        ends = rig.reading.choose("terminal states have actions", (ends, set()))
        return lambda state: [] if session.states.find(state) in ends else [*session.actions.names]
    if role == "rng" or (role == "seed" and required and rig.shape.usage.members(name)):
        kinds = (np.random.default_rng, np.random.RandomState, random.Random)
        return rig.reading.choose(f"kind of {name}", kinds)(rig.rng.getrandbits(32))
    if role == "seed" and (required or is_number(default)):
        return rig.rng.getrandbits(30)
    is_switch = isinstance(default, bool) or (required and not names.names_file(name))
    if role in ("quiet", "explores", "exploits") and is_switch:
        return role == "explores"
    if role in ("terminal", "terminals") and (required or not isinstance(default, bool | None)):
        terminal = [session.states.names[state] for state in rig.probe.terminal]
        return terminal if role == "terminals" else terminal[0]
    is_wanted = default is None and role in ("action_space", "state_space")
    return _required(rig, name, role) if required or is_wanted else KEEP


def _are_indexes(values: Any) -> bool:
    return list(values) == list(range(len(values)))


def _required(rig: Rig, name: str, role: str | None) -> Any:
    session, usage = rig.session, rig.shape.usage
    if role in ("action_space", "state_space", "actions", "states"):
        is_action = role.startswith("action")
        labels = session.actions if is_action else session.states
        space = rig.env.action_space if is_action else rig.env.observation_space
        forms = [len(labels), list(labels.names), space]
        first = 2 if usage.members(name) & {"n", "sample"} else int(not role.endswith("space"))
        return rig.reading.choose(f"form of {name}", [forms.pop(first), *forms])
    if role == "decay":
        return usage.mild_decay(name)
    if role == "agent" and rig.shape.also:
        rig.held[name] = build(rig, rig.shape.also[0])
        return rig.held[name]
    if role == "agent_class" and rig.shape.also:
        return rig.shape.also[0]
    if role == "env_name":
        return "FrozenLake-v1"
    if role == "recorder":
        return Sink()
    if role == "first_episode":
        return 0
    if role == "interval":
        return CAP
    if role is None and "append" in usage.members(name):
        return []
    if (members := usage.members(name)) and any(map(names.setting_role, members)):
        return Config(rig, None)
    own = rig.shape.neighbours.get(name)
    authors = [*rig.passed.get(name, []), *[own] * isinstance(own, int | float | str)]
    for value in (*authors, *compared_texts(rig.shape, name)):
        rig.note(f"`{name}` is {value!r:.40}, as in the file")
        return copy.deepcopy(value)
    return KEEP


def _schedule(rig: Rig, name: str, kind: type) -> dict[str, Any]:
    """In a schedule for ε, `start` is `epsilon_start` and `end` is `epsilon_end`."""
    found = {}
    for p in parameters(kind) if names.setting_role(name) in ("alpha", "epsilon") else ():
        if names.setting_role(p.name) is None:
            old = REQUIRED if p.default is p.empty else p.default
            found[p.name] = setting(rig, f"{name}_{p.name}", old, "schedule's")
    return {key: value for key, value in found.items() if value is not KEEP}


def _class_for(rig: Rig, name: str) -> type | None:
    """The file's class for an argument whose methods are called, such as a schedule's."""
    shape = rig.shape
    if names.setting_role(name) not in (None, "epsilon", "alpha", "agent", "policy") or shape.also:
        return None
    used = shape.usage.members(name) & shape.usage.called
    kinds = (k for k in shape.neighbours.values() if isinstance(k, type) and k is not shape.target)
    fitting = (k for k in kinds if shape.code.owns_class(k) and used <= methods(k).keys())
    if names.setting_role(name) == "policy":  # one that explores, not one that we are to give
        fitting = (
            k
            for k in fitting
            if any(names.setting_role(p.name) == "epsilon" for p in parameters(k))
        )
    return (
        next(fitting, None) if used and not used <= {*dir(float), *dir(list), *dir(dict)} else None
    )


def _invent(rig: Rig, name: str) -> Any:
    if names.names_file(name):
        return rig.reading.choose(f"form of {name}", (None, name))
    if names.names_extent(name) and not rig.shape.drives_itself:
        return len(rig.session.states)
    if name not in rig.invented:
        rig.invented.append(name)
    return rig.reading.choose("filler", FILLERS)


def _policy(rig: Rig, name: str, role: str, default: Any) -> Any:
    if kinds := compared_texts(rig.shape, name):  # it names a way of exploring
        usual = min(kinds, key=lambda kind: not re.search(r"eps|^e.?greedy", kind.lower()))
        return usual if default is REQUIRED else KEEP
    if is_given_the_table(rig, name) or name in rig.shape.explorers:
        return (
            KEEP
            if callable(default)
            else own_function(rig, name, rig.passed.get(name, []), "greedy")
        )
    improved = rig.shape.usage.is_written(name, rig.shape.entry_tree)
    if improved and default is not REQUIRED:
        return KEEP
    has_behaviour = "behaviour_policy" in rig.shape.roles_of_arguments
    is_target = role == "target_policy" or (role == "policy" and has_behaviour)
    rows = rig.probe.target_policy if is_target else rig.probe.policy
    policy, form = policy_in_form(rig, name, () if improved else rows)
    if not improved:
        rig.sets.add("target_policy" if is_target else "policy")
        rig.note(f"the {'target ' * is_target}policy is `{name}`, as {form}")
    return policy


def build(rig: Rig, kind: Any) -> Any:
    """An instance of a class, with the probe's settings as its arguments and attributes."""
    agent = bind(rig, kind).call(kind)
    set_attributes(rig, agent)
    return agent


def set_attributes(rig: Rig, owner: Any, taken: set[str] | None = None) -> None:
    """Set an object's settings, but for the roles that have been supplied to it already."""
    taken = rig.sets | rig.guessed | rig.shape.roles_of_arguments if taken is None else taken
    known: dict[str, Any] = {
        n: getattr(owner, n, None) for n in dir(type(owner)) if not n.startswith("__")
    }
    known = {n: v for n, v in known.items() if is_number(v)} | getattr(owner, "__dict__", {})
    for name, old in known.items():
        if is_number(old):
            rig.numbers.add(old)
        if old is None and names.snake(name) == "env":  # left for the caller to fill in
            object.__setattr__(owner, name, rig.env)
        elif is_settable(rig, name, old):
            is_copy = name in rig.passed and taken & {role_of(rig, name, old)[0]}
            if not is_copy and (value := setting(rig, name, old, "attribute", taken)) is not KEEP:
                object.__setattr__(owner, name, value)


def is_settable(rig: Rig, name: str, old: object) -> bool:
    """Whether a variable is a setting, not a counter or a name that we can only guess at."""
    if name in rig.shape.overrides:
        return True
    role, is_sure = role_of(rig, name, old)
    usage = rig.shape.usage
    if (role != "gamma" and name not in usage.read) or usage.is_overwritten(name):
        return False
    is_count = role in ("episodes", "steps", "budget", "cap", "passes", "runs", "n")
    return is_number(old) and is_sure and not (is_count and old < 2)  # type: ignore[operator]


class Config(dict[str, Any]):
    """A config dict or object that has whatever is asked of it."""

    def __init__(self, rig: Rig, base: Any) -> None:
        base = base if isinstance(base, dict) else getattr(base, "__dict__", {})
        vars(self).update(_rig=rig, _base={} if is_placeholder(base) else base)

    def _find(self, key: str, default: Any) -> Any:
        if not dict.__contains__(self, key):
            old = self._base.get(key, default)
            value = supply(self._rig, key, old, "setting") if isinstance(key, str) else KEEP
            if isinstance(old, dict) and value is KEEP:
                value = Config(self._rig, old)
            if value is KEEP and key not in self._base:
                return default
            self[key] = old if value is KEEP else value
        return dict.__getitem__(self, key)

    def __missing__(self, key: str) -> Any:
        value = self._find(key, REQUIRED)
        return _invent(self._rig, key) if value is REQUIRED else value

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def get(self, key: str, default: Any = None) -> Any:
        value = self._find(key, REQUIRED if default is None else default)
        return default if value is REQUIRED else value

    def __contains__(self, key: object) -> bool:
        return self.get(str(key)) is not None

    def __bool__(self) -> bool:
        return True

    def _filled(self) -> dict[str, Any]:
        """For code that copies every item: the author's keys, or else the names that it reads."""
        for key in self._base or sorted(self._rig.shape.usage.read):
            if self._base or names.setting_role(key) in ("alpha", "gamma", "epsilon", "episodes"):
                self.get(key)
        return dict(dict.items(self))

    def keys(self) -> Any:
        return self._filled().keys()

    def items(self) -> Any:
        return self._filled().items()

    def __iter__(self) -> Any:
        return iter(self._filled())
