"""The files with which an instructor starts an assignment."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tdcheck.algorithms import ALGORITHMS
from tdcheck.checks.algorithm import Algorithm
from tdcheck.checks.catalogue import CHECKS
from tdcheck.grading.errors import UsageError
from tdcheck.grading.text import render

STARTER = "homework.py"
_CONTROL = "env, num_episodes, alpha, gamma, epsilon"
_Q = "Q, an array of shape (states, actions)"
_V = "V, an array with a value for each state"
_PLAN = "V and a greedy policy, as two arrays with an entry for each state"
# Each starter function's parameters and result.
_SIGNATURES = {
    "mc-prediction": ("env, policy, num_episodes, gamma", _V),
    "mc-control": ("env, num_episodes, gamma, epsilon", _Q),
    "off-policy-mc": ("env, target_policy, behavior_policy, num_episodes, gamma", _Q),
    "td0": ("env, policy, num_episodes, alpha, gamma", _V),
    "n-step-td": ("env, policy, num_episodes, alpha, gamma, n", _V),
    "double-q": (_CONTROL, "Q1 and Q2, two arrays of shape (states, actions)"),
    "n-step-sarsa": (f"{_CONTROL}, n", _Q),
    "n-step-q": (f"{_CONTROL}, n", _Q),
    "batch-td": ("episodes, n_states, alpha, gamma, theta", _V),
    "batch-mc": ("episodes, n_states, alpha, gamma, theta", _V),
    "policy-evaluation": ("env, policy, gamma, theta", _V),
    "value-iteration": ("env, gamma, theta", _PLAN),
    "policy-iteration": ("env, gamma, theta", _PLAN),
}


class _Task(NamedTuple):
    algorithm: Algorithm[Any]
    function: str
    parameters: str
    result: str


def write_starter(folder: Path, algorithms: Sequence[str]) -> list[Path]:
    tasks = []
    for name in dict.fromkeys(algorithms):
        if name not in ALGORITHMS:
            raise UsageError(f'unknown algorithm "{name}"; choose from {", ".join(ALGORITHMS)}')
        parameters, result = _SIGNATURES.get(name, (_CONTROL, _Q))
        tasks.append(_Task(ALGORITHMS[name], name.replace("-", "_"), parameters, result))
    texts = {
        folder / name: render(template, tasks=tasks, checks=CHECKS.values(), starter=STARTER)
        for name, template in (
            ("assignment.toml", "assignment.toml.jinja"),
            (STARTER, "starter.py.jinja"),
        )
    }
    if present := [str(path) for path in texts if path.exists()]:
        raise UsageError(f"{present[0]} exists already; nothing was written")
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in texts.items():
        path.write_text(text, encoding="utf-8")
    return list(texts)
