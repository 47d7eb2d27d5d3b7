"""Finds a planner's last sweeps, whether it stores entry by entry or computes whole arrays."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from tdcheck.model.own_run import LoopRun, Track
from tdcheck.observe.choices import improving_loop, sweeping_sites
from tdcheck.observe.graph import Block, Container, Key, Node, Operation, Read, site_of
from tdcheck.observe.journal import LEAST, Product, SiteLog, StoredValue, Test
from tdcheck.observe.loops import Lap
from tdcheck.observe.memory import NUMBERS, Memory
from tdcheck.observe.mishaps import place
from tdcheck.observe.numbering import Symbols
from tdcheck.observe.recorder import Recorder

Model = dict[Any, list[Any]]  # the outcomes of each state
_FEWEST_ENTRIES = 4
_MOST_LATE_TESTS = 3  # by one line, over the last two sweeps and an unfinished one
_LONGEST_CYCLE = 200  # nodes between one sweep's array and the next


class Rounds(NamedTuple):
    last: list[StoredValue]
    first: list[StoredValue]
    sweeps: int
    tables: frozenset[Container] = frozenset()  # that earlier sweeps made


def with_circumstances(
    track: Track, recorder: Recorder, rounds: Rounds, test: Test | None, symbols: Symbols
) -> Track:
    """Adds how its sweeps came to end, where it chose, and what its model says of ends."""
    unmet = None if track.is_whole or not rounds.first else _unmet_test(recorder, rounds)
    outer = improving_loop(recorder, rounds.last, track.choices) if track.is_whole else None
    models = [*filter(None, map(_outcomes, recorder.memory.roots()))]
    ending = test if track.is_whole else _ended_before(recorder, rounds)
    return replace(
        track,
        choosers={c.path: recorder.places[c.path] for c in track.choices if c.path >= 0},
        sweeping=sweeping_sites(recorder, rounds.last),
        pairwise={site_of(choice) for _, choice in recorder.choices if isinstance(choice, list)},
        outrun=recorder.outrun,
        threshold=test.bound if test else 0.0,
        tested_at=place(*ending.line) if ending else None,
        unmet_at=place(*unmet.line) if unmet else None,
        improving=(recorder.places[outer.site], loop_run(outer)) if outer else None,
        floored=_floored(recorder, rounds.last),
        live_ends={(symbols.of(state), symbols.of(to)) for state, to in _live_ends(models)},
        live_states=set(map(symbols.of, _live_states(models))),
    )


def loop_run(lap: Lap) -> LoopRun:
    return LoopRun(lap.site, lap.turns, lap.is_exhausted, lap.can_end_early)


def stopping_test(
    recorder: Recorder, stores: Sequence[StoredValue], until: float = np.inf
) -> Test | None:
    """The test that found something to be small after the last store.

    A test for convergence is made once for each sweep, unlike one for ties or for each entry.
    """
    tests = [
        t for t in recorder.notes.tests if t.bound > LEAST and stores[0].time <= t.time < until
    ]
    later = [test for test in tests if test.time >= stores[-1].time]
    if not (later and later[0].is_met) or sum(t.bound == later[0].bound for t in later) > 1:
        return None
    runs = [key for key, _ in groupby(store.key for store in stores)]
    sweeps, made = runs.count(runs[-1]), sum(test.bound == later[0].bound for test in tests)
    return later[0] if 0.5 * sweeps < made <= sweeps + 1 else None


def _ended_before(recorder: Recorder, rounds: Rounds) -> Test | None:
    """In a run that was cut short, the test that had ended its first sweeps."""
    if not (rounds.first and (start := rounds.first[0]).lap and start.site in recorder.logs):
        return None
    stores = recorder.logs[start.site].stores
    for lap in start.lap.outwards():
        held = [store for store in stores if store.time < lap.ended]
        if len({store.key for store in held}) <= len(held) / 2:  # this loop repeats the sweep
            return stopping_test(recorder, held, lap.ended) if len(held) < len(stores) else None
    return None


def doubtful_stop(
    recorder: Recorder, stores: Sequence[StoredValue], test: Test
) -> list[StoredValue]:
    """An earlier sweep that the same test let through, though it stored quite new values."""
    times = [store.time for store in stores]
    made = [each for each in recorder.notes.tests if each.line == test.line and each.bound > LEAST]
    ends = [bisect_right(times, each.time) for each in made]
    before: dict[Key, float] = {}
    most: tuple[float, list[StoredValue]] = 2 * test.bound, []
    for each, start, end in zip(made[:-1], [0, *ends], ends, strict=False):
        after = {store.key: store.new for store in stores[start:end]}
        change = max((abs(new - before.get(key, 0.0)) for key, new in after.items()), default=0.0)
        is_passed = each.is_met and each.bound == test.bound
        if is_passed and change > most[0] and len(after) >= max(len(before), _FEWEST_ENTRIES):
            most = change, list(stores[start:end])
        before = after
    return most[1]


def _unmet_test(recorder: Recorder, rounds: Rounds) -> Test | None:
    """A test for convergence that still failed after a sweep that changed nothing."""
    half = len(rounds.last) // 2
    earlier, later = rounds.last[:half], rounds.last[half:]
    if {s.key: s.new for s in earlier} != {s.key: s.new for s in later}:
        return None
    tests = [test for test in recorder.notes.tests if test.time >= earlier[0].time]
    made = Counter(test.line for test in tests)
    last = [t for t in tests if t.time >= later[-1].time and 1 < made[t.line] <= _MOST_LATE_TESTS]
    return None if any(test.is_met for test in last) else next(iter(last), None)


def layer_of(stores: Sequence[StoredValue]) -> int | None:
    """The part of their keys that counts the sweeps, in a table that keeps every sweep."""
    if len({len(store.key) for store in stores}) > 1 or len(stores[0].key) < 2:
        return None
    for part in (0, len(stores[0].key) - 1):
        layers = [
            (layer, {without(store.key, part) for store in same})
            for layer, same in groupby(stores, key=lambda store: store.key[part])
        ]
        is_once = len({layer for layer, _ in layers}) == len(layers) > 2
        if is_once and len(layers[1][1]) > 1 and layers[1][1] == layers[-2][1]:
            return part
    return None


def without(key: Key, part: int | None) -> Key:
    return key if part is None else key[:part] + key[part + 1 :]


def _floored(recorder: Recorder, stores: Sequence[StoredValue]) -> list[int]:
    """When it stored 0 for negative backups, if it holds each entry's backups against 0."""
    ends = [store.time for store in stores]
    lost: defaultdict[int, list[bool]] = defaultdict(list)
    for test in recorder.notes.tests:
        if test.bound <= LEAST and ends[0] <= test.time < ends[-1]:
            lost[bisect_right(ends, test.time)].append(test.is_met)
    zeros = [i for i, each in lost.items() if 0 <= stores[i].new <= LEAST and all(each)]
    # One backup held against 0 may be a choice between going on and giving up.
    is_running = len(lost) > 0.6 * len(stores) and any(len(lost[i]) > 1 for i in zeros)
    return [stores[index].time for index in zeros] if is_running else []


def _live_ends(models: Sequence[Model]) -> set[tuple[Any, Any]]:
    """By models such as gymnasium's, the steps that always end an episode in a live state.

    It may have solved several, and which one its last sweep used is not known. So all must agree.
    """
    ending: set[tuple[Any, Any]] = set()
    harmless: set[tuple[Any, Any]] = set()
    for model in models:
        for state, outcomes in model.items():
            for _, reached, _, ends in outcomes:
                is_live = ends and any(
                    to != reached and not stops for _, to, _, stops in model.get(reached, ())
                )
                (ending if is_live else harmless).add((state, reached))
    return ending - harmless


def _live_states(models: Sequence[Model]) -> set[Any]:
    """Those from which steps lead on, and at which none ends, by all such models."""
    going, ending = set(), set()
    for model in models:
        for state, outcomes in model.items():
            going |= {state for _, reached, _, _ in outcomes if reached != state}
            ending |= {reached for _, reached, _, ends in outcomes if ends}
    return going - ending if ending else set()


def _outcomes(model: Any) -> Model:
    """Those of all of each state's actions, if it is `P[state][action]`."""
    found = {}
    for state, actions in _items(model):
        outcomes = [each for _, listed in _items(actions) for _, each in _items(listed)]
        if not (outcomes and all(map(_is_outcome, outcomes))):
            return {}
        found[state] = outcomes
    return found


def _items(holder: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(holder, dict):
        return holder.items()
    return enumerate(holder) if isinstance(holder, list) else ()


def _is_outcome(item: Any) -> bool:
    if not (isinstance(item, tuple) and len(item) == 4 and type(item[3]) in (bool, np.bool_)):
        return False
    return type(item[0]) in NUMBERS and 0 <= item[0] <= 1 and isinstance(item[1], Hashable)


def last_rounds(stores: Sequence[StoredValue], *, is_cut: bool, has_stopped: bool) -> Rounds | None:
    """The last two sweeps, if they go over the same entries once each, or its only one."""
    runs = [list(run) for _, run in groupby(stores, key=lambda store: store.key)]
    keys = [run[0].key for run in runs]
    if has_stopped and len(set(keys)) == len(keys) > 2:
        return Rounds(list(stores), [], 1)
    size = len(set(keys[len(keys) // 2 :]))
    # It may have solved problems of several sizes.
    starts = [index for index, key in enumerate(keys) if key == keys[0]]
    bounds = [*starts, len(keys)][-4:]
    alike = [
        (middle - start, stop)
        for start, middle, stop in zip(bounds, bounds[1:], bounds[2:], strict=False)
        if keys[start:middle] == keys[middle:stop] and (is_cut or stop == len(keys))
    ]
    if alike and 2 < alike[-1][0] == len(set(keys[alike[-1][1] - alike[-1][0] : alike[-1][1]])):
        size, stop = alike[-1]
        del keys[stop:], runs[stop:]
    elif is_cut and len(keys) > 2 * size and keys[size - 1] in keys[-size:]:
        while keys[-1] != keys[size - 1]:  # an unfinished sweep may be under a new policy
            del keys[-1], runs[-1]
    last, before = keys[-size:], keys[-2 * size : -size]
    if size < 2 or len(set(last)) < size or set(before) != set(last):
        return None
    return Rounds([*chain(*runs[-2 * size :])], [*chain(*runs[:size])], len(runs) // size)


def array_rounds(recorder: Recorder) -> Iterator[tuple[SiteLog, Rounds]]:
    """Arrays that are computed from their own forerunners, or solved for."""
    taken: set[int] = set()
    # Every line of a cycle feeds on itself. The one that makes the values is small, and last.
    ranked = sorted(
        recorder.notes.products.items(),
        key=lambda each: (each[1].latest[-1].node.value.size, -each[1].latest[-1].time),
    )
    for site, (log, first, latest, made) in ranked:
        if solved := list(_solved(latest[-1])):
            yield log, Rounds(solved, list(_solved(first)), made)
        elif site not in taken and len(latest) > 1 and latest[-1].node.name != "Mult":
            before, last = latest
            is_alike = before.node.value.shape == last.node.value.shape
            if is_alike and (cycle := _cycle(last.node, before.container)):
                taken |= cycle
                yield log, Rounds(list(_elements(last)), [], made, frozenset({before.container}))


def built_rounds(recorder: Recorder) -> Iterator[tuple[SiteLog, Rounds]]:
    """Lists and dicts that are made anew from their own forerunners, whole or row by row."""
    memory = recorder.memory
    grids = [each for each in memory.roots() if _is_grid(each)][-2:]
    for site, (log, latest, made) in recorder.notes.tables.items():
        (before, _), (last, time) = latest[0], latest[-1]
        if made < 2 or len(last) != len(before):
            continue
        tries = [(before, last, made)]
        if len(grids) == 2 and len(grids[0]) == len(grids[1]) < made:
            tries.append((grids[0], grids[1], made // len(grids[1])))
        for earlier, later, sweeps in tries:
            table, forerunner = memory.address(later)[0], memory.address(earlier)[0]
            entries = list(_entries(memory, later)) if table.site < 0 else []
            nodes = [node for *_, node in entries if isinstance(node, Operation)]
            sample = nodes[:: len(nodes) // 2] if len(nodes) >= _FEWEST_ENTRIES else []
            if sample and all(_cycle(node, forerunner) for node in sample):
                stores = [StoredValue(site, table, k, np.nan, v, n, time, 0) for k, v, n in entries]
                yield log, Rounds(stores, [], sweeps, frozenset({forerunner}))
                grids = []
                break


def _is_grid(holder: Any) -> bool:
    rows = [row for _, row in islice(_items(holder), 2)]
    cells = [cell for row in rows for _, cell in islice(_items(row), 1)]
    return len(cells) == 2 and all(type(cell) in NUMBERS for cell in cells)


def _entries(memory: Memory, holder: Any) -> Iterator[tuple[Key, Any, Node | None]]:
    if block := memory.block(holder):
        yield from zip(block.keys(), block.value, block.inners, strict=True)
    elif _is_grid(holder):
        for name, row in _items(holder):
            numbers = ((part, each) for part, each in _items(row) if type(each) in NUMBERS)
            yield from (((name, part), each, memory.node(each)) for part, each in numbers)


def _cycle(start: Operation, goal: Container) -> set[int]:
    """The sites that computed it, if it was computed from `goal`."""
    pending: list[object] = [start]
    sites: set[int] = set()
    is_closed = False
    for node in pending:
        if len(pending) > _LONGEST_CYCLE:
            break
        if isinstance(node, Operation):
            sites.add(node.site)
            pending += [each for each in node.operands if isinstance(each, Node)]
        elif isinstance(node, Block | Read) and node.container is goal:
            is_closed = True
        elif isinstance(node, Block | Read) and node.container and node.container.site < 0:
            pending += _makers(node.container, node.time)
            pending += node.inners[:2] if isinstance(node, Block) else [node.inner]
    return sites if is_closed else set()


def _makers(container: Container, time: int) -> list[Node | None]:
    histories: list[Sequence[tuple[int, Node | None]]] = [container.origins]
    histories += list(container.stores.values())[:1]
    return [node for each in histories for _, node in [e for e in each if e[0] < time][-1:]]


def _store(product: Product, key: tuple[int, ...], node: Operation) -> StoredValue:
    return StoredValue(
        product.node.site, product.container, key, np.nan, node.value, node, product.time, 0
    )


def _elements(product: Product) -> Iterator[StoredValue]:
    whole = product.node
    for key, value in np.ndenumerate(whole.value):
        yield _store(product, key, Operation(value, "part", [whole], whole.site, {"index": key}))


def _solved(product: Product) -> Iterator[StoredValue]:
    """(I − γP)·V = R is the sweep V = R + γP·V. Any other system gives nothing."""
    node, site = product.node, product.node.site
    if len(node.operands) != 2:
        return
    left, right = node.operands
    if node.name in ("MatMult", "dot", "matmul") and isinstance(left, Block) and left.container:
        inverse = next(iter(_makers(left.container, left.time)), None)
        left = (
            inverse.operands[0] if isinstance(inverse, Operation) and inverse.name == "inv" else 0
        )
    elif node.name != "solve":
        return
    matrix, paid = (np.asarray(getattr(each, "value", each), float) for each in (left, right))
    if matrix.shape != (paid.size, paid.size):
        return
    sign = np.sign(matrix.trace())
    weights, values = np.eye(paid.size) - sign * matrix, node.value.ravel()
    gamma, keys = weights.sum(axis=1).max(), list(np.ndindex(node.value.shape))
    if weights.min() < -1e-6 or gamma <= 0:
        return
    for key, row, reward, value in zip(keys, weights, sign * paid.ravel(), values, strict=True):
        reached = np.flatnonzero(row > 0)
        cells = [keys[index] for index in reached].copy
        block = Block(values[reached], product.container, (), cells, product.time)
        mean = Operation(0.0, "dot", [row[reached] / gamma, block], site)
        ahead = Operation(0.0, "Mult", [gamma, mean], site)
        yield _store(product, key, Operation(float(value), "Add", [reward, ahead], site))
