"""What a caller is about to do with a result, which tells which env API it was written for."""

from __future__ import annotations

import dis
from functools import lru_cache
from types import CodeType, FrameType

_latest: dict[int, tuple[CodeType, tuple[str, tuple[str, ...]]]] = {}


@lru_cache(maxsize=1024)
def instructions(code: CodeType) -> list[dis.Instruction]:
    return list(dis.get_instructions(code))


@lru_cache(maxsize=1024)
def _use(code: CodeType, offset: int) -> tuple[str, tuple[str, ...]]:
    first, *rest = (i for i in instructions(code) if i.offset > offset)
    if first.opname == "UNPACK_SEQUENCE":
        stored = [i.argval for i in rest if i.opname.startswith("STORE_")]
        names = [n for value in stored for n in (value if isinstance(value, tuple) else [value])]
        return "unpacks", tuple(map(str, names + [""] * first.argval))[: first.argval]
    if first.opname == "UNPACK_EX" or (
        first.opname.startswith("LOAD_") and repr(first.argval) == "0"
    ):
        return "takes the first", ()
    return "keeps", ()


def use_of_result(caller: FrameType) -> tuple[str, tuple[str, ...]]:
    """How the pending call's result is used, and the names that it is unpacked into."""
    code, offset = caller.f_code, caller.f_lasti
    if offset not in _latest or _latest[offset][0] is not code:  # hashing code is slow
        _latest[offset] = code, _use(code, offset)
    return _latest[offset][1]
