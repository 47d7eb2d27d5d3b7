"""Compiles the reference's learners, as they are written, against the simulator.

Every function of `reference` is offered to numba. Only two get a compiled stand-in: `tabular`,
since the simulator is already tabular, and `at`, since a schedule is a number or a `Decay`.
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
from numba.core import cgutils
from numba.extending import intrinsic, overload, overload_method, register_jitable

from tdcheck.experiments import simulator
from tdcheck.experiments.simulator import Simulator, close_episode, estimate, open_run
from tdcheck.reference import (
    batch,
    envs,
    episodes,
    monte_carlo,
    off_policy,
    policies,
    rules,
    schedules,
)

_INTERNAL: Any = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_INLINED: Any = {**_INTERNAL, "forceinline": True}


def _offer_method(owner: Any, method: Callable[..., Any]) -> None:
    @functools.wraps(method)  # numba reads the signature from here
    def select(*_: Any) -> Any:
        return method

    overload_method(owner, method.__name__, jit_options=_INLINED)(select)  # type: ignore[call-arg]


def _offer_everything() -> None:
    for module in batch, episodes, monte_carlo, off_policy, policies, rules, schedules, simulator:
        for _, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == module.__name__ and function is not schedules.at:
                register_jitable(**_INLINED)(function)
    for name in "state_table", "action_table", "row", "reset", "step":
        _offer_method(types.BaseNamedTuple, getattr(Simulator, name))
    _offer_method(types.Record, simulator.random)
    overload(envs.tabular, jit_options=_INTERNAL, inline="always")(
        lambda env, rng, max_steps: lambda env, rng, max_steps: env
    )
    overload(schedules.at, jit_options=_INLINED, strict=False)(
        lambda decay, count: (
            (lambda decay, count: decay) if isinstance(decay, types.Float) else schedules.decayed
        )
    )


_offer_everything()


def _unmanaged(_: Any, env: Any, width: Any, noisy: Any) -> Any:
    """The simulator with those constants, pointers for its arrays, and its records on the stack.

    There nothing can alias the records, so LLVM keeps their fields in registers.
    """
    members = [types.CPointer(t.dtype) if isinstance(t, types.Array) else t for t in env.types]
    result = types.NamedTuple(members, Simulator)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        values = [*arguments[1:], *cgutils.unpack_tuple(builder, arguments[0])[2:]]
        for k, member in enumerate(env.types):
            if isinstance(member, types.Array):
                values[k] = context.make_array(member)(context, builder, values[k]).data
            elif isinstance(member, types.Record):
                words = context.get_value_type(types.UniTuple(types.int64, member.size // 8))
                content = builder.load(builder.bitcast(values[k], words.as_pointer()))
                copy = cgutils.alloca_once_value(builder, content)
                values[k] = builder.bitcast(copy, values[k].type)
        return context.make_tuple(builder, result, values)

    return result(env, types.int64, types.boolean), generate


unmanaged: Any = intrinsic(_unmanaged)

# `kernel` gives each copy of `_make_runs` its own values of these. As a closure's variables they
# would defeat numba's disk cache.
LEARNER: Any = None
WIDTH, NOISY = 0, False


def _make_runs(arrays: Simulator, before_rng: Any, after_rng: Any, finals: Any) -> None:
    env = unmanaged(arrays, WIDTH, NOISY)
    for run in range(len(finals)):
        open_run(env, run)
        LEARNER(env, *before_rng, env.rng, *after_rng)
        close_episode(env)
        for entry in range(finals.shape[1]):
            finals[run, entry] = estimate(env, entry)


@functools.cache
def kernel(learner: Callable[..., Any], width: int, noisy: bool) -> Callable[..., None]:
    """A function that makes a run for each row of its last argument, and releases the GIL."""
    plain = inspect.unwrap(learner)
    code = plain.__code__
    code = code.replace(co_argcount=code.co_argcount + code.co_kwonlyargcount, co_kwonlyargcount=0)
    compiled = numba.njit(**_INLINED)(FunctionType(code, plain.__globals__))
    constants = {"LEARNER": compiled, "WIDTH": width, "NOISY": noisy}
    runs = FunctionType(_make_runs.__code__, globals() | constants)
    # numba names its cache files after this, and by itself notices edits to this file alone.
    runs.__qualname__ = f"{plain.__name__}_{width}_{noisy}_{_source_digest()}"
    options: Any = {**_INTERNAL, "no_cpython_wrapper": False, "nogil": True, "cache": True}
    result: Callable[..., None] = numba.njit(**options)(runs)
    return result


@functools.cache
def _source_digest() -> str:
    folders = Path(rules.__file__).parent, Path(__file__).parent
    sources = (path.read_bytes() for folder in folders for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]
