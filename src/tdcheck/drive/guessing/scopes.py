"""Gives a run its own copy of the globals, closures and defaults, set to the probe."""

from __future__ import annotations

import argparse
import ast
import copy
import io
import random
import sys
from types import SimpleNamespace
from typing import Any

import gymnasium
import numpy as np

from tdcheck.drive.calling import DrivenCall
from tdcheck.drive.code import closure
from tdcheck.drive.env import ProbeEnv
from tdcheck.drive.guessing import names
from tdcheck.drive.guessing.settings import KEEP, argument_roles, changed_settings, set_attributes
from tdcheck.load import is_placeholder, real_env

TO_THE_END = "run to its end"
_DATA = (np.ndarray, list, dict, set)


def is_plain_object(call: DrivenCall, value: object) -> bool:
    is_namespace = isinstance(value, SimpleNamespace | argparse.Namespace)
    return is_namespace or type(value) in call.way.code.classes


class Copier:
    """Deep copies in which envs are the probe, generators follow its seed, and settings are set."""

    def __init__(self, call: DrivenCall, memo: dict[int, Any] | None = None) -> None:
        self._call, self._memo = call, dict(memo or {})

    def _prepare(self, value: Any, depth: int = 0) -> None:
        call = self._call
        if id(value) in self._memo:
            return
        if (real := real_env(value)) is not None:
            is_given = "env" in argument_roles(call.way) or not call.way.has_loop
            self._memo[id(value)] = call.env if is_given else ProbeEnv(call, real)
        elif isinstance(value, io.IOBase) and not value.closed and value.writable():
            self._memo[id(value)] = io.StringIO() if hasattr(value, "encoding") else io.BytesIO()
        elif isinstance(value, np.random.Generator):
            self._memo[id(value)] = np.random.default_rng(call.rng.getrandbits(32))
        elif isinstance(value, np.random.RandomState | random.Random | gymnasium.Space):
            self._memo[id(value)] = fresh = copy.copy(value)
            fresh.seed(call.rng.getrandbits(32))
        elif depth < 2 and is_plain_object(call, value):
            for inner in getattr(value, "__dict__", {}).values():
                self._prepare(inner, depth + 1)

    def copy(self, value: Any, taken: Any = ()) -> Any:
        """KEEP for a value that a run cannot change."""
        self._prepare(value)
        is_object = is_plain_object(self._call, value)
        is_data = isinstance(value, _DATA) or type(value).__name__ in ("DataFrame", "Tensor")
        if not (is_object or is_data or id(value) in self._memo):
            return KEEP
        try:
            fresh = copy.deepcopy(value, self._memo)
        except (TypeError, RuntimeError, copy.Error):  # it holds a file or a lock
            return KEEP
        if is_object:
            set_attributes(self._call, fresh, taken)
        elif isinstance(fresh, dict):
            fresh.update(changed_settings(self._call, fresh, "setting", taken))
        return fresh


def refresh_scopes(call: DrivenCall, lasting: dict[int, Any], *, keeps_globals: bool) -> None:
    """A role that an argument supplies is left alone elsewhere, so that ignoring it shows.

    `lasting` holds the copies that carry over to a second call: of defaults, of class attributes
    and, if it `keeps_globals`, of those.
    """
    code, patches, way = call.way.code, call.patches, call.way
    for function in code.functions:
        kept = [
            d if not isinstance(d, _DATA) else copy.deepcopy(d, lasting)
            for d in function.__defaults__ or ()
        ]
        patches.attribute(function, "__defaults__", tuple(kept) or None)
    is_stated = way.shape == "adapter"
    taken = names.ROLES | {"passes"} if is_stated else argument_roles(way)
    for kind in code.classes:
        members = {
            n: v
            for n, v in vars(kind).items()
            if n[0] != "_" and isinstance(v, (*_DATA, float, int))
        }
        fresh = {name: copy.deepcopy(value, lasting) for name, value in members.items()}
        for name, value in (fresh | changed_settings(call, members, "attribute", taken)).items():
            patches.attribute(kind, name, value)
    held = (scope.get(name) for scope, read in code.namespaces for name in read if keeps_globals)
    for cache in (value for value in held if isinstance(value, dict | list | set) and not value):
        copy.deepcopy(cache, lasting)
    copier = Copier(call, lasting)

    def replacements(variables: dict[str, Any]) -> dict[str, Any]:
        copies = {n: c for n, v in variables.items() if (c := copier.copy(v, taken)) is not KEEP}
        return variables | copies | changed_settings(call, variables, "global", taken)

    for scope, read in code.namespaces:
        if way.shape == "script" and scope is way.scope:  # a script makes its globals afresh
            continue
        own = replacements({name: scope[name] for name in read if name in scope})
        if "env" in read and ("env" not in scope or is_placeholder(scope["env"])):
            own["env"] = call.env
        for name, value in (own | shortened_range(call)).items():
            patches.item(scope, name, value)
    for cells in map(closure, code.functions):
        for name, value in replacements(
            {n: cell.cell_contents for n, cell in cells.items()}
        ).items():
            patches.attribute(cells[name], "cell_contents", value)


def shortened_range(call: DrivenCall) -> dict[str, Any]:
    """For a table that is made only after a fixed count of episodes: a `range` that cuts it."""
    syntax = call.way.code.syntax
    if not (call.way.shape in ("loop", "script") and call.choose(TO_THE_END, (False, True))):
        return {}
    loops = (loop for loop in syntax.stepping_loops if syntax.nests(loop))
    lines = {loop.iter.lineno for loop in loops if isinstance(loop, ast.For)}

    def shortened(*bounds: int) -> range:
        whole = range(*bounds)
        return whole[: call.probe.episodes] if sys._getframe(1).f_lineno in lines else whole

    return {"range": shortened}
