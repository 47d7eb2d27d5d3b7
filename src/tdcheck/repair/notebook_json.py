"""Change the source of a notebook's cells, and no other byte of its JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_DECODER = json.JSONDecoder()
_BETWEEN = re.compile(r"[\s,:]*")


class JsonValue(NamedTuple):
    value: Any
    start: int
    stop: int


def _members(text: str, opening: int) -> Iterator[JsonValue]:
    """Those of the array or object that opens here. An object's keys and values alternate."""
    at = opening + 1
    while text[at := at + len(_BETWEEN.match(text, at)[0])] not in "]}":  # type: ignore[index]
        value, stop = _DECODER.raw_decode(text, at)
        yield JsonValue(value, at, stop)
        at = stop


def _field(text: str, opening: int, name: str) -> JsonValue:
    members = _members(text, opening)
    return {key.value: value for key, value in zip(members, members, strict=False)}[name]


def cell_sources(text: str) -> list[JsonValue]:
    """The `source` of each code cell."""
    cells = _members(text, _field(text, text.index("{"), "cells").start)
    return [_field(text, c.start, "source") for c in cells if c.value["cell_type"] == "code"]


def with_source(text: str, source: JsonValue, lines: list[str]) -> str:
    """`lines` keep their ends. Those that were there before are spelled as they were."""

    def spelled(line: str) -> str:
        return json.dumps(line, ensure_ascii=text.isascii())

    if isinstance(source.value, str):
        return text[: source.start] + spelled("".join(lines)) + text[source.stop :]
    old = list(_members(text, source.start))
    known = {line.value: text[line.start : line.stop] for line in old}
    gap = (
        text[old[0].stop : old[1].start] if old[1:] else "," + text[source.start + 1 : old[0].start]
    )
    body = gap.join(known.get(line) or spelled(line) for line in lines)
    return text[: old[0].start] + body + text[old[-1].stop :]
