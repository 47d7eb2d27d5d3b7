"""What a run's busiest calls returned and its lists were given, as columns of plain data."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tdcheck.model.own_run import Stream
from tdcheck.observe.journal import Item
from tdcheck.observe.memory import NUMBERS
from tdcheck.observe.numbering import Symbols
from tdcheck.observe.recorder import Recorder

_MOST_STREAMS = 24


def streams(recorder: Recorder, symbols: Symbols) -> Iterator[Stream]:
    for log in (recorder.returned, recorder.appended):
        growing = (site for site in log if site not in recorder.notes.starts)
        sites = {id(log[site]): site for site in growing}.values()
        busiest = sorted(sites, key=lambda site: -len(log[site]))[:_MOST_STREAMS]
        for site in busiest:
            if len(log[site]) >= 4:
                yield _stream(recorder, site, log[site], log is recorder.appended, symbols)


def _stream(
    recorder: Recorder, site: int, items: list[Item], is_appended: bool, symbols: Symbols
) -> Stream:
    width = min(len(item.columns) for item in items)
    columns = [[item.columns[index] for item in items] for index in range(width)]
    return Stream(
        place=recorder.places[site],
        is_appended=is_appended,
        times=[item.time for item in items],
        positions=[item.position for item in items],
        numbers=[[_number(each) for each in column] for column in columns],
        symbols=[[symbols.of(each) for each in column] for column in columns],
        given=[symbols.of(item.given)[0] for item in items],
        timed_out=[index for index, item in enumerate(items) if item.is_timed_out],
        flags=[
            index
            for index, column in enumerate(columns)
            if all(isinstance(each, bool | np.bool_) for each in column)
        ],
    )


def _number(value: Any) -> float:
    return float(value) if type(value) in NUMBERS and abs(value) < 1e300 else math.nan
