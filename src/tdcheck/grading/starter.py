"""The files with which an instructor starts an assignment."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from textwrap import fill
from typing import NamedTuple

import tomli_w

from tdcheck.algorithms.methods import METHODS, Method
from tdcheck.api import check_file
from tdcheck.checks.catalogue import CHECKS
from tdcheck.grading.blanking import blanked
from tdcheck.grading.errors import UsageError
from tdcheck.grading.handout import ASSIGNMENT, HANDOUT, write_handout
from tdcheck.grading.sources import SourceFile
from tdcheck.grading.syllabus import TOPICS, Topic
from tdcheck.grading.text import render
from tdcheck.targets.catalogue import STARTER_NOTE, STARTERS

STARTER = "homework.py"
_CONTROL = "env, num_episodes, alpha, gamma, epsilon"
_Q = "Q, an array of shape (states, actions)"
_V = "V, an array with a value for each state"
_PLAN = "V and a greedy policy, as two arrays with an entry for each state"


def _result(method: Method) -> str:
    if method.is_bandit:
        return f"{_Q}.\n    Each episode is one pull, from one state"
    if method.needs_features:
        return "the weights, an array as long as `features(...)`"
    return _V if method.targets == ("state",) else _Q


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
    **{name: (given, "an array with a number for each step") for name, given in STARTERS.items()},
    "value-iteration": ("env, gamma, theta", _PLAN),
    "policy-iteration": ("env, gamma, theta", _PLAN),
    **{name: (method.starter, _result(method)) for name, method in METHODS.items()},
}


class _Task(NamedTuple):
    algorithm: Topic
    function: str
    parameters: str = ""
    result: str = ""


def from_algorithms(algorithms: Sequence[str], envs: Sequence[str]) -> dict[str, str]:
    tasks = []
    for name in dict.fromkeys(algorithms):
        parameters, result = _SIGNATURES.get(name, (_CONTROL, _Q))
        tasks.append(_Task(_algorithm(name), name.replace("-", "_"), parameters, result))
    linear = any(name in METHODS and METHODS[name].needs_features for name in algorithms)
    code = render(
        "starter.py.jinja",
        tasks=tasks,
        starter=STARTER,
        linear=linear,
        rollouts=fill(STARTER_NOTE, 96),
    )
    return {ASSIGNMENT: _assignment(tasks, envs, ""), STARTER: code}


def from_solution(
    solution: Path, folder: Path, algorithms: Sequence[str], envs: Sequence[str]
) -> dict[str, str]:
    """A task for each learner in it, or for those that are one of `algorithms`."""
    file, wanted = SourceFile(solution, solution.name), [*map(_algorithm, algorithms)]
    if file.error:
        raise UsageError(f"{solution} does not load: {file.error}")
    defined = [getattr(statement, "name", "") for statement in file.tree.body]
    tasks = []
    for report in check_file(solution):
        name = report.target.rpartition(":")[2]
        algorithm = TOPICS.get(report.algorithm or "")
        if algorithm and name.partition(".")[0] in defined and (algorithm in wanted or not wanted):
            tasks.append(_Task(algorithm, name))
    if not tasks:
        raise UsageError(f"{solution} has no function or class that tdcheck can make a task of")
    tasks.sort(key=lambda task: defined.index(task.function.partition(".")[0]))
    code = blanked(file.tree, [task.function.partition(".")[0] for task in tasks])
    preface = render("starter.py.jinja", tasks=[], starter=STARTER)
    place = Path(os.path.relpath(solution.resolve(), folder.resolve())).as_posix()
    return {ASSIGNMENT: _assignment(tasks, envs, place), STARTER: f"{preface}\n{code}"}


def _algorithm(name: str) -> Topic:
    if name not in TOPICS:
        raise UsageError(f'unknown algorithm "{name}"; choose from {", ".join(TOPICS)}')
    return TOPICS[name]


def _assignment(tasks: list[_Task], envs: Sequence[str], solution: str) -> str:
    given = {"solution": solution, "starter": STARTER, "env": envs[0] if len(envs) == 1 else envs}
    keys = {key: tomli_w.dumps({key: value}).strip() for key, value in given.items() if value}
    return render("assignment.toml.jinja", tasks=tasks, checks=CHECKS.values(), keys=keys)


def begin(folder: Path, texts: dict[str, str]) -> None:
    """Write the files and their handout or, if the assignment does not hold, nothing."""
    paths = [folder / name for name in texts]
    if present := [str(path) for path in (*paths, folder / HANDOUT) if path.exists()]:
        raise UsageError(f"{present[0]} exists already; nothing was written")
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in zip(paths, texts.values(), strict=True):
        path.write_text(text, encoding="utf-8")
    try:
        write_handout(folder / ASSIGNMENT, folder / HANDOUT)
    except UsageError:
        for path in paths:
            path.unlink()
        raise
