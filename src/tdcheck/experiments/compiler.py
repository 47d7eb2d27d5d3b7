"""Compiles the reference's learners, as they are written, and their lockstep form.

Every function of `reference` is offered to numba. A few get a compiled stand-in: `episodic` and
`tabular`, since the simulator is both; `at`, since a schedule is a number or a `Decay`; and
`greedy`, whose list of ties would take longer to allocate than a whole step takes.
"""

# numba's extension interface is untyped.
# mypy: allow-untyped-calls

import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba import types
from numba.extending import overload, overload_method, register_jitable

from tdcheck.experiments import lanes, lockstep, simulator
from tdcheck.experiments.intrinsics import Unmanaged, lane, unmanaged
from tdcheck.experiments.simulator import Simulator, close_episode, estimate, open_run
from tdcheck.oracles.compiled import cached_jit
from tdcheck.reference import (
    batch,
    envs,
    episodes,
    monte_carlo,
    off_policy,
    planning,
    policies,
    rules,
    schedules,
    traces,
)

_INTERNAL: Any = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_INLINED: Any = {**_INTERNAL, "forceinline": True}


def _offer_method(owner: Any, method: Callable[..., Any]) -> None:
    @functools.wraps(method)  # numba reads the signature from here
    def select(*_: Any) -> Any:
        return method

    overload_method(owner, method.__name__, jit_options=_INLINED)(select)  # type: ignore[call-arg]


def _counted_tie(row: rules.Row, rng: Any) -> int:
    """The action that `greedy` draws, found by counting, with no list and no branch."""
    best, ties = rules.greedy_value(row), 0.0
    for action in range(len(row)):
        if not row[action] < best:
            ties += 1
    remaining, choice = rng.random() * ties, 0
    for action in range(len(row) - 1):
        if not row[action] < best:
            remaining -= 1
        if remaining >= 0:
            choice += 1
    return choice


def _offer_everything() -> None:
    reference = batch, episodes, off_policy, planning, policies, rules, schedules, traces
    replaced = schedules.at, policies.greedy
    for module in *reference, monte_carlo, lanes, lockstep, simulator:
        for _, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == module.__name__ and function not in replaced:
                register_jitable(**_INLINED)(function)
    for name in "state_table", "action_table", "weights", "row", "reset", "step", "random":
        _offer_method(Unmanaged, getattr(Simulator, name))
    for wrap in envs.episodic, envs.tabular:
        overload(wrap, jit_options=_INTERNAL, inline="always")(
            lambda env, rng, max_steps: lambda env, rng, max_steps: env
        )
    overload(policies.greedy, jit_options=_INLINED, strict=False)(lambda row, rng: _counted_tie)
    overload(schedules.at, jit_options=_INLINED, strict=False)(
        lambda decay, count: (
            (lambda decay, count: decay) if isinstance(decay, types.Float) else schedules.decayed
        )
    )


_offer_everything()


# `kernel` gives each copy of `_make_runs` its own values of these. As a closure's variables they
# would defeat numba's disk cache.
LEARNER: Any = None
WIDTH, NOISY, LANES, BOOTSTRAP = 0, False, 1, 0


def _make_runs(arrays: Simulator, before_rng: Any, after_rng: Any, finals: Any) -> None:
    wave = unmanaged(arrays, WIDTH, NOISY)
    for first in range(0, wave.runs, LANES):
        for k in range(LANES):
            open_run(lane(wave, k), first + k)
        if LANES == 1:  # numba drops the other branch before it looks at types
            LEARNER(wave, *before_rng, wave, *after_rng)
        else:
            LEARNER(wave, *before_rng, BOOTSTRAP)
        for k in range(LANES):
            if first + k < wave.runs:
                env = lane(wave, k)
                close_episode(env)
                for entry in range(finals.shape[1]):
                    finals[first + k, entry] = estimate(env, entry)


@functools.cache
def kernel(
    learner: Callable[..., Any], width: int, noisy: bool, bootstrap: int | None = None
) -> Callable[..., None]:
    """A function that makes a run for each row of its last argument, and releases the GIL.

    With a `bootstrap`, the learner is a lockstep loop.
    """
    plain = inspect.unwrap(learner)
    code = plain.__code__
    code = code.replace(co_argcount=code.co_argcount + code.co_kwonlyargcount, co_kwonlyargcount=0)
    compiled = numba.njit(**_INLINED)(FunctionType(code, plain.__globals__))
    constants = {"LEARNER": compiled, "WIDTH": width, "NOISY": noisy}
    if bootstrap is not None:
        constants |= {"LANES": lanes.LANES, "BOOTSTRAP": bootstrap}
    runs = FunctionType(_make_runs.__code__, globals() | constants)
    # numba names its cache files after this, and by itself notices edits to this file alone.
    runs.__qualname__ = f"{plain.__name__}_{bootstrap}_{width}_{noisy}_{_source_digest()}"
    return cached_jit(runs, **_INTERNAL | {"no_cpython_wrapper": False, "nogil": True})


@functools.cache
def _source_digest() -> str:
    folders = Path(rules.__file__).parent, Path(__file__).parent
    sources = (path.read_bytes() for folder in folders for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]
