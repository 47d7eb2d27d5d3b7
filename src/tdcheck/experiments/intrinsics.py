"""What the simulator needs of the compiler and Python cannot express."""

# numba's extension interface is untyped.
# mypy: allow-untyped-calls

import functools
import operator
from collections import namedtuple
from collections.abc import Callable
from typing import Any

import numba
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.cpython.unsafe.tuple import tuple_setitem
from numba.extending import intrinsic, models, overload, register_model

view: Any = numba.carray  # type: ignore[attr-defined]
_intrinsic: Callable[[Any], Any] = intrinsic(prefer_literal=True)


class Unmanaged(types.NamedTuple):
    """The simulator's type. A method offered to all named tuples would hide others' fields."""


register_model(Unmanaged)(models.TupleModel)


@_intrinsic
def unmanaged(_: Any, env: Any, width: Any, noisy: Any) -> Any:
    """The simulator with those constants, pointers for its arrays, and its records on the stack.

    There nothing can alias the records, so LLVM keeps their fields in registers or vectors.
    """
    members = [types.CPointer(t.dtype) if isinstance(t, types.Array) else t for t in env.types]
    result = Unmanaged([width, *members[1:]], env.instance_class)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        values = [*arguments[1:], *cgutils.unpack_tuple(builder, arguments[0])[2:]]
        for k, member in enumerate(env.types):
            if isinstance(member, types.Array):
                values[k] = context.make_array(member)(context, builder, values[k]).data
            elif isinstance(member, types.Record):
                copy = _aligned(builder, values[k].type.pointee)
                cgutils.raw_memcpy(builder, copy, values[k], cgutils.intp_t(member.size), 1)
                values[k] = copy
        return context.make_tuple(builder, result, values)

    return result(env, width, types.boolean), generate


@_intrinsic
def lane(_: Any, env: Any, number: Any) -> Any:
    """The unmanaged simulator with the records and the tables of that lane."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        first, k = env.instance_class(*cgutils.unpack_tuple(builder, arguments[0])), arguments[1]

        def moved(pointer: Any, words: Any) -> Any:
            start = builder.bitcast(pointer, cgutils.intp_t.as_pointer())
            return builder.bitcast(builder.gep(start, [words], inbounds=True), pointer.type)

        table = moved(first.tables, builder.mul(k, first.stride))
        own = first._replace(now=moved(first.now, k), rng=moved(first.rng, k), tables=table)
        return context.make_tuple(builder, env, own)

    return env(env, types.int64), generate


@_intrinsic
def on_stack(_: Any, kind: Any, count: Any) -> Any:
    """A pointer to room for that many numbers, which lasts until the calling function returns."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        return _aligned(builder, context.get_value_type(kind.dtype), count.literal_value)

    return types.CPointer(kind.dtype)(kind, count), generate


@_intrinsic
def fixed(_: Any, row: Any, env: Any) -> Any:
    """The row as a tuple, if the simulator has a width. Only then are loops over it unrolled."""
    width = env[0].literal_value
    result = _row_type(width) if width else row

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        if not width:
            return impl_ret_borrowed(context, builder, row, arguments[0])
        array = context.make_array(row)(context, builder, arguments[0])
        place = functools.partial(cgutils.get_item_pointer, context, builder, row, array)
        values = [builder.load(place([cgutils.intp_t(k)])) for k in range(width)]
        return context.make_tuple(builder, result, values)

    return result(row, env), generate


def _add_rows(first: Any, second: Any) -> Any:
    """Such tuples add as arrays do."""

    def add(first: Any, second: Any) -> Any:
        for k in range(len(first)):
            first = tuple_setitem(first, k, first[k] + second[k])  # type: ignore[call-arg]
        return first

    is_row = isinstance(first, types.NamedUniTuple) and first == _row_type(len(first))
    return add if is_row else None


overload(operator.add, jit_options={"forceinline": True})(_add_rows)


@functools.cache
def _row_type(width: int) -> Any:
    names = [f"action{k}" for k in range(width)]
    return types.NamedUniTuple(types.float64, width, namedtuple("Row", names))


def _aligned(builder: Any, kind: Any, count: int | None = None) -> Any:
    memory = cgutils.alloca_once(builder, kind, count)
    memory.align = 64
    return memory
