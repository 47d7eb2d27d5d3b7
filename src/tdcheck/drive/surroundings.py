"""Gives a run its own copy of the globals and closure cells that it reads, set to the probe."""

from __future__ import annotations

import argparse
import ast
import copy
import random
import sys
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import gymnasium
import numpy as np

from tdcheck.drive import names
from tdcheck.drive.binding import is_settable, set_attributes, supply
from tdcheck.drive.code import closure
from tdcheck.drive.env import ProbeEnv
from tdcheck.drive.own_env import env_in, is_env_class
from tdcheck.drive.rig import Rig
from tdcheck.drive.sandbox import Patches
from tdcheck.drive.settings import KEEP, REQUIRED, role_of, setting
from tdcheck.drive.syntax import callee
from tdcheck.drive.usage import is_number
from tdcheck.load import is_placeholder

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


class Copier:
    """Deep copies in which envs are the probe, generators follow its seed, and settings are set."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._memo: dict[int, Any] = {}

    def _env(self, real: Any) -> Any:
        rig = self._rig
        is_given = "env" in rig.shape.roles_of_arguments or not rig.shape.drives_itself
        return rig.env if is_given else rig.stand_in(real)

    def _prepare(self, value: Any, depth: int = 0) -> None:
        if id(value) in self._memo:
            return
        if (real := env_in(value)) is not None:
            self._memo[id(value)] = self._env(real)
        elif isinstance(value, _GENERATORS):
            seed = self._rig.rng.getrandbits(32)
            is_new = isinstance(value, np.random.Generator)
            make: Any = np.random.default_rng if is_new else type(value)
            self._memo[id(value)] = make(seed)
        elif isinstance(value, gymnasium.Space):
            self._memo[id(value)] = space = copy.copy(value)
            space.seed(self._rig.rng.getrandbits(32))
        elif depth < 2 and self._is_plain_object(value):
            for inner in getattr(value, "__dict__", {}).values():
                self._prepare(inner, depth + 1)

    def _is_plain_object(self, value: object) -> bool:
        if isinstance(value, SimpleNamespace | argparse.Namespace):
            return True
        is_code = isinstance(value, type) or is_placeholder(value)
        return not is_code and type(value) in self._rig.shape.code.classes

    def copy(self, value: Any, taken: set[str]) -> Any:
        """KEEP for a value that a run cannot change."""
        self._prepare(value)
        is_object = self._is_plain_object(value)
        is_data = isinstance(value, np.ndarray | list | dict | set) or hasattr(type(value), "loc")
        if not (is_object or is_data or id(value) in self._memo):
            return KEEP
        try:
            fresh = copy.deepcopy(value, self._memo)
        except (TypeError, copy.Error):  # it holds a file or a lock
            return KEEP
        if is_object:
            set_attributes(self._rig, fresh, taken)
        elif isinstance(fresh, dict):
            fresh.update(changed_settings(self._rig, fresh, "setting", taken))
        return fresh


def changed_settings(
    rig: Rig, values: dict[Any, Any], where: str, taken: set[str]
) -> dict[str, Any]:
    named = [(k, v) for k, v in values.items() if isinstance(k, str) and is_settable(rig, k, v)]
    read = rig.shape.usage.read
    found = {k: setting(rig, k, v, where, taken) for k, v in named if k in read or not read}
    return {key: value for key, value in found.items() if value is not KEEP}


class _EnvMaker:
    """Takes the place of a home-made class of env, and makes stand-ins for its instances."""

    def __init__(self, rig: Rig, kind: type) -> None:
        self._rig, self._kind = rig, kind

    def __getattr__(self, name: str) -> Any:
        return getattr(self._kind, name)

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, self._kind | ProbeEnv)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with Patches() as patches:  # its constructor may name its own class
            for scope, read in self._rig.shape.code.namespaces:
                for name in read:
                    if isinstance(maker := scope.get(name), _EnvMaker):
                        patches.item(scope, name, maker._kind)
            env = self._kind(*args, **kwargs)
        return env if wraps_probe(env) else self._rig.stand_in(env)


def wraps_probe(env: object) -> bool:
    return any(isinstance(part, ProbeEnv) for part in getattr(env, "__dict__", {}).values())


def _replacement(rig: Rig, copier: Copier, name: str, old: Any, taken: set[str]) -> Any:
    if is_settable(rig, name, old):
        return setting(rig, name, old, "global", taken)
    if is_env_class(old):
        return KEEP if name == "__class__" or rig.shape.is_stated else _EnvMaker(rig, old)
    if names.setting_role(name) in ("env", "n_actions", "n_states") and is_placeholder(old):
        return supply(rig, name, REQUIRED, "global")
    return copier.copy(old, taken)


def set_elsewhere(rig: Rig) -> set[str]:
    """Names that exist when the author runs the file, although loading did not make them."""
    source = rig.shape.source
    if source is None:
        return set()
    declared = (node.names for node in ast.walk(source.tree) if isinstance(node, ast.Global))
    return {
        *(source.broken.keys() - rig.shape.own_names),
        *(name for group in declared for name in group),
    }


def _absent(rig: Rig, name: str) -> Any:
    is_expected = names.setting_role(name) and (name == "env" or name in set_elsewhere(rig))
    return supply(rig, name, REQUIRED, "global") if is_expected else KEEP


def surround(rig: Rig) -> None:
    """A role that an argument supplies is left alone among the globals, so that its use shows."""
    code, patches, copier = rig.shape.code, rig.patches, Copier(rig)
    taken = rig.shape.roles_of_arguments
    for scope, read in code.namespaces:
        if scope.get("__file__") == rig.shape.file:  # a script makes its globals afresh
            continue
        for name in read:
            if name in scope:
                value = _replacement(rig, copier, name, scope[name], taken)
                patches.item(scope, name, scope[name] if value is KEEP else value)
            elif (value := _absent(rig, name)) is not KEEP:
                patches.item(scope, name, value)
        if rig.shrinks:
            patches.item(scope, "range", short_range(rig))
    for function in code.functions:
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        for name, old in closure(function).items():
            if (value := _replacement(rig, copier, name, old, taken)) is not KEEP:
                patches.attribute(cells[name], "cell_contents", value)
    for kind in code.classes:
        members = {n: v for n, v in vars(kind).items() if not n.startswith("_")}
        data = {
            n: v
            for n, v in members.items()
            if type(v) in (int, float) or isinstance(v, np.ndarray | dict | list)
        }
        fresh = copy.deepcopy(data) | changed_settings(rig, members, "attribute", taken)
        for name, value in fresh.items():
            patches.attribute(kind, name, value)


def note_unused_gamma(rig: Rig) -> None:
    """A γ that the file defines and never reads is one that the learner should have used."""
    source = rig.shape.source
    if source is None or "gamma" in rig.sets | rig.guessed:
        return
    for name, value in source.namespace.items():
        if is_number(value) and role_of(rig, name, value) == ("gamma", True):
            nodes = (n for n in ast.walk(source.tree) if isinstance(n, ast.Name) and n.id == name)
            if all(isinstance(node.ctx, ast.Store) for node in nodes):
                setting(rig, name, value, "global")


def episode_loop_lines(rig: Rig) -> Iterator[int]:
    syntax = rig.shape.code.syntax
    for loop in syntax.stepping_loops:
        if isinstance(loop, ast.For) and syntax.nests(loop):
            yield from (n.lineno for n in ast.walk(loop.iter) if callee(n) == "range")  # type: ignore[attr-defined]


def short_range(rig: Rig) -> Any:
    """A `range` that gives a loop over episodes only as many as the probe has."""
    lines = set(episode_loop_lines(rig))

    def shortened(*bounds: int) -> range:
        whole = range(*bounds)
        return whole[: rig.probe.episodes] if sys._getframe(1).f_lineno in lines else whole

    return shortened
