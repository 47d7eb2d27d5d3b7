"""The comparisons that a planner makes among backups, around the sweeps that are judged."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from tdcheck.model.own_run import Place, Term
from tdcheck.observe.formulas import Formulas
from tdcheck.observe.graph import Node, Operation, site_of
from tdcheck.observe.journal import StoredValue
from tdcheck.observe.loops import Lap
from tdcheck.observe.recorder import Recorder

_MOST_CHOICES = 3000
_LEAST_WORK, _MOST_WORK = 8000, 120_000
_MOST_SIZE = 500_000
_FEWEST_STATES = 3


def until_second_improvement(
    recorder: Recorder, stores: list[StoredValue]
) -> tuple[list[StoredValue], float]:
    """A run that was cut short may end in another problem's first policy, so look at its start.

    Also gives the time at which the stores that are left out begin.
    """
    times = [store.time for store in stores]
    gaps: defaultdict[int, Counter[int]] = defaultdict(Counter)  # by site, between two stores
    for time, choice in recorder.choices:
        if times[0] < time < times[-1]:
            gaps[site_of(choice)][bisect_right(times, time)] += 1
    states = len({store.key for store in stores})
    for counts in gaps.values():
        if len(counts) > 1 and min(counts.values()) >= max(_FEWEST_STATES, states / 4):
            first, second = sorted(counts)[:2]
            if first > states:
                return stores[:second], times[second]
    return stores, math.inf


def choices(
    recorder: Recorder, formulas: Formulas, rounds: Sequence[StoredValue], until: float
) -> tuple[list[Term], list[Term]]:
    """Those after and within the last sweep, and those of other lines before it."""
    start, end = rounds[len(rounds) // 2].time, rounds[-1].time
    after = [choice for time, choice in recorder.choices if end <= time < until][:_MOST_CHOICES]
    within = [choice for time, choice in recorder.choices if start <= time < end]
    busy = sweeping_sites(recorder, rounds)
    begun = rounds[len(rounds) // 2 - 1].time  # its first store comes after a choice too
    within += [c for time, c in recorder.choices if begun <= time < start and site_of(c) in busy]
    before = [c for time, c in recorder.choices if time < start and site_of(c) not in busy]
    # Each element of a whole array is a backup, though all are read at once.
    allowance = min(16 * formulas.work + 16 * len(rounds) + _LEAST_WORK, _MOST_WORK)

    def read(made: Iterable[Node | list[Node]]) -> Iterator[Term]:
        done, size, count = formulas.work, formulas.size, 0
        for choice in islice(made, _MOST_CHOICES):
            picks = [term for term in formulas.terms(as_node(choice))[0] if term.pick]
            yield from (replace(pick, path=site_of(choice)) for pick in picks if _is_flat(pick))
            count += len(picks) - 1
            is_spent = formulas.work > done + allowance or formulas.size > size + _MOST_SIZE
            if is_spent or count > len(rounds):
                return

    after.sort(key=lambda choice: site_of(choice) in busy)
    return list(read(after + within)), list(read(reversed(before)))


def _is_flat(term: Term) -> bool:
    """A running maximum, as of the changes in a sweep, may be nested too deep to send."""
    return not any(each.options for option in term.options for each in option)


def sweeping_sites(recorder: Recorder, rounds: Sequence[StoredValue]) -> set[int]:
    """Those that choose within the last sweep."""
    start, end = rounds[len(rounds) // 2].time, rounds[-1].time
    return {site_of(choice) for time, choice in recorder.choices if start <= time < end}


def improving_loop(
    recorder: Recorder, rounds: Sequence[StoredValue], made: Sequence[Term]
) -> Lap | None:
    """The innermost that held both the last sweep and the first comparison of another line."""
    end = rounds[-1].time
    sites = {choice.path for choice in made} - sweeping_sites(recorder, rounds)
    times = (time for time, c in recorder.choices if time >= end and site_of(c) in sites)
    improved = next(times, math.inf)
    laps = (
        lap for lap in recorder.loops.latest.values() if lap.began < end and improved < lap.ended
    )
    return max(laps, key=lambda lap: (lap.began, -lap.ended), default=None)


def as_node(choice: Node | list[Node]) -> Node:
    return Operation(0.0, "max", choice, 0) if isinstance(choice, list) else choice


def ranked_at(recorder: Recorder, stores: Sequence[StoredValue]) -> Place | None:
    """Where it last took an argmax, if that was of this table and after these stores."""
    time, choice = recorder.choices[-1] if recorder.choices else (0, None)
    if not (isinstance(choice, Operation) and choice.name == "argmax" and time > stores[-1].time):
        return None
    is_own = getattr(choice.operands[0], "container", None) is stores[-1].container
    return recorder.places[choice.site] if is_own else None
