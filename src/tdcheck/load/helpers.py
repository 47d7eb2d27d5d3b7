"""A function keeps the helpers that it had when its file last called it.

A notebook often gives each task's helper the same name, and only the last would remain.
"""

from __future__ import annotations

import dis
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType
from typing import Any


def functions_in(namespace: dict[str, Any]) -> dict[str, FunctionType]:
    return {
        name: value
        for name, value in namespace.items()
        if type(value) is FunctionType and value.__globals__ is namespace
    }


def keep_helpers(calls: Mapping[str, dict[str, FunctionType]], namespace: dict[str, Any]) -> None:
    """`calls` has, for each function called, all those of the file as they then were."""
    now = functions_in(namespace)
    for name, then in calls.items():
        if now.get(name) is then[name] and not then.items() <= now.items():
            namespace.update(_copies(name, then, now))


def _copies(
    name: str, then: dict[str, FunctionType], now: dict[str, FunctionType]
) -> Iterator[tuple[str, FunctionType]]:
    reached, attributes = [name], set()
    for each in reached:
        for step in (
            s for code in codes_in(then[each].__code__) for s in dis.get_instructions(code)
        ):
            if step.opname == "LOAD_GLOBAL" and step.argval in then and step.argval not in reached:
                reached.append(step.argval)
            elif step.opname.endswith(("_ATTR", "_METHOD")):
                attributes.add(step.argval)
    if all(now.get(each) is then[each] for each in reached):
        return
    # Code has one list of names, so a helper that is named like an attribute cannot be renamed.
    aliases = {each: f"{each}__of_{name}" for each in reached[1:] if each not in attributes}
    for each in (name, *aliases):
        old = then[each]
        code = _renamed(old.__code__, aliases)
        new = FunctionType(code, old.__globals__, old.__name__, old.__defaults__, old.__closure__)
        new.__kwdefaults__, new.__annotations__ = old.__kwdefaults__, old.__annotations__
        yield aliases.get(each, each), new


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def _renamed(code: CodeType, aliases: Mapping[str, str]) -> CodeType:
    return code.replace(
        co_names=tuple(aliases.get(name, name) for name in code.co_names),
        co_consts=tuple(_renamed(c, aliases) if type(c) is CodeType else c for c in code.co_consts),
    )
