"""Four sums in one vector instruction. numba does not find these by itself outside a long loop."""

# numba's extension interface is untyped.
# mypy: allow-untyped-calls

from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _add_scaled(_: Any, totals: Any, table: Any, row: Any, factor: Any) -> Any:
    """totals + factor · table[row], for a tuple of floats and a C-ordered table that wide."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        vector = ir.VectorType(context.get_value_type(types.float64), len(totals))
        lanes = [cgutils.int32_t(k) for k in range(len(totals))]
        sums = factors = vector(None)
        for lane, total in zip(lanes, cgutils.unpack_tuple(builder, arguments[0]), strict=True):
            sums = builder.insert_element(sums, total, lane)
            factors = builder.insert_element(factors, arguments[3], lane)
        data = context.make_array(table)(context, builder, arguments[1]).data
        place = builder.gep(builder.bitcast(data, vector.as_pointer()), [arguments[2]])
        terms = builder.fmul(builder.load(place, align=8), factors, flags=["contract"])
        sums = builder.fadd(sums, terms, flags=["contract"])
        return context.make_tuple(
            builder, totals, [builder.extract_element(sums, k) for k in lanes]
        )

    return totals(totals, table, types.uint64, types.float64), generate


add_scaled: Any = intrinsic(_add_scaled)
