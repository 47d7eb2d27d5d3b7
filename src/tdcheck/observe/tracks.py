"""Sorts the recorded stores into tracks, one for each learner."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain, islice, pairwise

from tdcheck.model.own_run import Place, Track
from tdcheck.observe.choices import (
    choices,
    ranked_at,
    until_second_improvement,
)
from tdcheck.observe.formulas import Formulas
from tdcheck.observe.graph import Container, Key, Operation
from tdcheck.observe.journal import SiteLog, StoredValue
from tdcheck.observe.mishaps import place
from tdcheck.observe.numbering import Numbering, Symbols, row_of
from tdcheck.observe.planners import (
    Rounds,
    array_rounds,
    built_rounds,
    doubtful_stop,
    last_rounds,
    layer_of,
    loop_run,
    stopping_test,
    with_circumstances,
    without,
)
from tdcheck.observe.recorder import Recorder
from tdcheck.observe.writes import joined, pass_over, read_writes, rounded

_FEWEST_WRITES = 6
_MOST_TRACKS = 16
_MOST_TABLES = 40
_MOST_ARRAYS = 4
_MOST_TERMS = 64  # in a write that is not part of a sweep
_MOST_WORK_A_BACKUP = 600
_LONG_AGO = 100  # ticks of the recorder's clock; leaving all loops at once takes far fewer


def tracks(recorder: Recorder, symbols: Symbols, *, finished: bool) -> list[Track]:
    logs, errand = recorder.logs, recorder.errand
    learned = {c for log in logs.values() if log.learns for c in log.containers}
    groups = [
        g for sites in _clusters(recorder, learned) for g in _learners(recorder, sites, learned)
    ]
    groups = [group for group in groups if len(group) >= _FEWEST_WRITES]
    groups = [group for group in groups if not recorder.batches.sums_errors(group[-1].site)]
    own = [g for g in groups if errand.adopts or _involves(recorder, g, errand.subject)]
    if any(_learns(recorder, group) for group in own):
        own = [group for group in own if _learns(recorder, group) or not _is_log(group)]
    own.sort(key=lambda group: (not _learns(recorder, group), -len({s.key for s in group})))
    found: list[tuple[Track, float, set[int]]] = []
    for group in own:
        # A backup's partial sums are rewritten far more often than the table that they feed.
        sites, rewrites = {store.site for store in group}, _rewrites(group)
        is_scratch = any(rewrites > 1.9 * rate and sites & fed for _, rate, fed in found)
        if len(found) < _MOST_TRACKS and not is_scratch:
            track, fed = _track(recorder, group, learned, symbols, finished)
            # A table that never reads itself, such as a copy to print, is made from the result.
            is_backup = any(term.is_estimate for write in track.writes for term in write.terms)
            found.append((track, rewrites, {container.site for container in fed if is_backup}))
    summed = list(recorder.batches.tracks(recorder.places, symbols))
    computed = () if learned or summed else chain(array_rounds(recorder), built_rounds(recorder))
    whole = [
        _track(recorder, rounds.last, set(rounds.tables), symbols, finished, (log, rounds))[0]
        for log, rounds in islice(computed, _MOST_ARRAYS)
        if errand.adopts or recorder.places[rounds.last[0].site].file == errand.subject
    ]
    beside = chain(summed, recorder.series.tracks(recorder.places))
    whole += [
        t for t in beside if t.writes and (errand.adopts or t.places[0].file == errand.subject)
    ]
    return [track for track, *_ in found] + whole


def _learns(recorder: Recorder, stores: Sequence[StoredValue]) -> bool:
    return any(recorder.logs[site].learns for site in {store.site for store in stores})


def _is_log(stores: Sequence[StoredValue]) -> bool:
    """It counts up through its entries and never comes back, as a score for each episode does."""
    keys = [store.key for store in stores]
    is_numbered = all(len(key) == 1 and type(key[0]) is int for key in keys)
    return is_numbered and all(before <= after for before, after in pairwise(keys))


def _rewrites(stores: Sequence[StoredValue]) -> float:
    return len(stores) / len({store.key for store in stores})


def _clusters(recorder: Recorder, learned: set[Container]) -> list[set[int]]:
    """The sites that store to the same containers, or learn from each other's."""
    clusters: list[tuple[set[int], set[Container]]] = []
    for site, log in recorder.logs.items():
        sites, containers = {site}, set(log.containers)
        if log.learns:
            containers |= _sources(log.stores, learned)
        for other in [c for c in clusters if not c[1].isdisjoint(containers)]:
            clusters.remove(other)
            sites, containers = sites | other[0], containers | other[1]
        clusters.append((sites, containers))
    return [sites for sites, _ in clusters]


def _learners(
    recorder: Recorder, sites: set[int], learned: set[Container]
) -> Iterable[list[StoredValue]]:
    """A site that reads other entries leads. The rest, such as a terminal update, go with it."""
    logs = recorder.logs
    stores = sorted((s for site in sites for s in logs[site].stores), key=lambda store: store.time)
    tables = learned | {store.container for store in stores}
    followers = _followers(stores)
    stores, sites = [store for store in stores if store.site not in followers], sites - followers
    learners = {site for site in sites if logs[site].learns}
    if learners:
        stores = _without_counts(stores)
    leads = {site for site in learners if _sources(logs[site].stores, tables)}
    leads = leads or learners or sites
    home = partial(_home, recorder.places, is_by_loop=bool(learners))
    homes = [home(store) for store in stores if store.site in leads]
    take_turns = sum(a != b for a, b in pairwise(homes)) > len(homes) / 10
    is_cut = any(logs[site].is_cut for site in leads)
    kinds = _kinds([store for store in stores if store.site in leads], learned) if learners else {}
    groups: defaultdict[tuple[object, int], list[StoredValue]] = defaultdict(list)
    latest: dict[Container, tuple[object, int]] = {}
    last_lead = {store.container: store.time for store in stores if store.site in leads}
    for store in stores:
        if store.site in leads and (store.container in kinds or not learners):
            key = "" if take_turns else home(store)
            latest[store.container] = key, kinds.get(store.container, 0)
        elif is_cut and store.time > last_lead.get(store.container, 0):
            continue
        if store.container in latest:
            groups[latest[store.container]].append(store)
    return groups.values()


def _followers(stores: Sequence[StoredValue]) -> set[int]:
    """The sites that keep a moving average of what was just put in another table."""
    shares: defaultdict[int, set[float]] = defaultdict(set)
    moved: Counter[int] = Counter()
    for led, store in pairwise(stores[:400]):
        is_after = store.key == led.key and store.container is not led.container
        if not is_after:
            shares[store.site].add(math.nan)
        elif abs(gap := led.new - store.old) > 1e-6:
            shares[store.site].add(round((store.new - store.old) / gap, 4))
            moved[store.site] += led.new != led.old
    steady = (site for site, seen in shares.items() if len(seen) == 1 and 0 < min(seen) < 1)
    return {site for site in steady if moved[site] >= _FEWEST_WRITES}


def _note_fixed_fields(stores: Sequence[StoredValue]) -> None:
    """A record may keep its state's reward beside its values. That is no part of the table."""
    written = {store.key[-1] for store in stores if store.node}
    sample = [s for s in stores[:: len(stores) // 12 + 1] if s.node and len(s.key) > 1]
    rows: defaultdict[tuple[Container, object], list[Key]] = defaultdict(list)
    read: dict[Key, int] = {}
    for store in sample:
        read.clear()
        formulas = Formulas({store.container}, lambda _, key: read.setdefault(key, len(read)))
        terms = formulas.terms(store.node)[0] if store.node else ()
        terms = (*terms, *(t for term in terms for option in term.options for t in option))
        keys = [*read]
        if any(key != store.key and key[-1] in written for key in keys):
            singles = (keys[t.cells[0]] for t in terms if len(t.cells) == 1 and not t.pick)
            for field, key in {key[-1]: key for key in singles if key[-1] not in written}.items():
                rows[store.container, field].append(key)
    for (container, field), keys in rows.items():
        if len(keys) > 0.7 * len(sample) and len(set(keys)) > 2:
            container.counts.add(field)


def _home(places: Sequence[Place], store: StoredValue, *, is_by_loop: bool) -> object:
    """Its function. At a file's top level, each loop that trains is a learner of its own."""
    laps = [*store.lap.outwards()] if store.lap and is_by_loop else []
    return places[store.site].function or (laps[-1].site if laps else "")


def _without_counts(stores: Sequence[StoredValue]) -> list[StoredValue]:
    """A record may keep its visits beside its value. That field is no part of the table."""
    counts = {(s.container, s.key[-1]) for s in stores if s.new == s.old + 1 > _FEWEST_WRITES}
    changed = (s for s in stores if not (math.isnan(s.old) or s.new in (s.old + 1, s.old)))
    counts -= {(s.container, s.key[-1]) for s in changed}
    for container, field in counts:
        container.counts.add(field)
    return [store for store in stores if store.key[-1] not in store.container.counts]


def _kinds(stores: Sequence[StoredValue], learned: set[Container]) -> dict[Container, int]:
    """Tables that get the same formula are runs of one learner. Of pairs, the first run will do."""
    by_table: defaultdict[Container, list[StoredValue]] = defaultdict(list)
    for store in stores:
        by_table[store.container].append(store)
    if len(by_table) > _MOST_TABLES:
        return dict.fromkeys(by_table, 0)
    kinds: dict[Container, int] = {}
    for table, own in by_table.items():
        partners = [other for other in _sources(own, learned) - {table} if other in by_table]
        if len(partners) > 1:  # they are parts of one table, such as an array for each action
            return dict.fromkeys(by_table, 0)
        formula = _formula(own)
        if known := [kinds[partner] for partner in partners if partner in kinds]:
            kinds[table] = known[0]
        elif not partners or formula not in kinds.values():
            kinds |= dict.fromkeys([table, *partners], formula)
    return kinds


def _formula(stores: Sequence[StoredValue]) -> int:
    """The sites that computed most of them, as one number."""
    formulas = Counter(store.node.sites for store in stores[:400] if store.node)
    return hash(formulas.most_common(1)[0][0]) if formulas else 0


def _sources(stores: Sequence[StoredValue], tables: set[Container]) -> set[Container]:
    """The tables whose other entries a few of these stores read."""
    found: set[Container] = set()
    for store in stores[:: -max(1, len(stores) // 8)]:
        read: dict[tuple[Container, Key], int] = {}
        if store.node:
            Formulas(tables, lambda *cell, read=read: read.setdefault(cell, 0), depth=0).terms(
                store.node
            )
        found |= {container for container, _ in read.keys() - {(store.container, store.key)}}
    return found


def _involves(recorder: Recorder, stores: Sequence[StoredValue], file: str) -> bool:
    """Whether the file holds the store, a function that led to it, or an update's arithmetic."""
    places = recorder.places
    if any(places[store.site].file == file for store in stores):
        return True
    last = stores[-1]
    callers = recorder.logs[last.site].opening(last.container).callers
    if any(called == file and name != "<module>" for called, _, name in callers):
        return True
    node = last.node
    while isinstance(node, Operation) and node.options and "winner" in node.options:
        node = node.options["winner"]
    if not (isinstance(node, Operation) and places[node.site].file == file):
        return False
    # A planner's driver may store the backups that the file computes.
    terms, _ = Formulas({store.container for store in stores}, lambda *cell: 0).terms(node)
    return recorder.logs[last.site].learns or any(term.is_estimate for term in terms)


def _track(
    recorder: Recorder,
    stores: list[StoredValue],
    learned: set[Container],
    symbols: Symbols,
    finished: bool,
    computed: tuple[SiteLog, Rounds] | None = None,
) -> tuple[Track, set[Container]]:
    """Also gives the containers that its values passed through. `computed` is for whole arrays."""
    sites = [site for site, _ in Counter(store.site for store in stores).most_common()]
    if not computed:  # the line that fills new rows may store more often than the update
        sites.sort(key=lambda site: not recorder.logs[site].learns)
    logs = [computed[0]] if computed else [recorder.logs[site] for site in sites]
    containers = {store.container for store in stores}
    learns = any(log.learns for log in logs)
    is_whole = finished or (not learns and _has_moved_on(recorder, stores[-1]))
    is_whole &= not any(log.is_cut for log in logs)
    layer = None if learns or computed else layer_of(stores)
    if layer is not None:
        stores = [store._replace(key=without(store.key, layer)) for store in stores]
    test = stopping_test(recorder, stores) if is_whole and not learns else None
    rounds = computed[1] if computed else None
    until = math.inf
    if not (learns or computed):
        swept, until = (stores, until) if is_whole else until_second_improvement(recorder, stores)
        rounds = last_rounds(swept, is_cut=not is_whole, has_stopped=bool(test))
        if rounds and _is_by_chance(rounds, stores, containers | learned):
            rounds = None
    if rounds is None and len(stores) > 2 * recorder.errand.writes:
        pass_over(stores[2 * recorder.errand.writes :])
        stores, is_whole = stores[: 2 * recorder.errand.writes], False
    if rounds is None and not learns and _is_sprawling(stores[-1], containers | learned):
        stores = stores[:_FEWEST_WRITES]
    if not computed:
        _note_fixed_fields(stores)
    numbering = Numbering(is_one_table=rounds is not None)
    containers |= {store.container for store in rounds.first} if rounds else set()
    formulas = Formulas(containers | learned, lambda c, k: numbering.cell(c, without(k, layer)))
    writes = list(
        read_writes(recorder, rounds.last if rounds else stores, sites, formulas, numbering)
    )
    fed_by = set(formulas.passed_through)
    # A scratch row reads like a sweep, but leads back through all the sweeps that there were.
    is_row = len(writes) <= 16 and formulas.work > _MOST_WORK_A_BACKUP * len(writes)
    plan = None if is_row else rounds
    later, earlier = choices(recorder, formulas, plan.last, until) if plan else ([], [])
    opening = list(read_writes(recorder, plan.first, sites, formulas, numbering)) if plan else []
    doubtful = doubtful_stop(recorder, stores, test) if plan and test else []
    stopped = list(read_writes(recorder, doubtful, sites, formulas, numbering))
    before = {write.cell: write.old for write in reversed(writes)}
    first = stores[0].container
    # A planner is judged by its last sweeps, and an earlier call may have had other settings.
    opening_log = logs[0].opening(rounds.last[-1].container if rounds else first)
    arithmetic = stores[-1].node.sites if stores[-1].node else 0
    rows = [row_of(first.live, prefix) for prefix in {store.key[:-1] for store in stores[:200]}]
    track = Track(
        places=[recorder.places[site] for site in sites],
        callers=[place(*caller) for caller in opening_log.callers],
        helpers=[each for site, each in enumerate(recorder.places) if arithmetic >> site & 1],
        writes=list(joined(rounded(writes) if learns else writes, learns, sweeps=bool(rounds))),
        first_sweep=list(joined(opening, learns, sweeps=True)),
        choices=later,
        earlier_choices=earlier,
        sweep_count=rounds.sweeps if rounds else 0,
        doubtful_sweep=list(joined(stopped, learns, sweeps=True)),
        is_layered=layer is not None,
        is_abridged=bool(recorder.errand.abridged),
        entries=numbering.entries(symbols, before),
        laps=list(map(loop_run, numbering.laps)),
        held=opening_log.held,
        unused=[n for n, v in opening_log.held.items() if 0.5 <= v < 1 and v not in recorder.used],
        formula=_formula(stores),
        sweeps=rounds is not None,
        is_whole=is_whole,
        ranked_at=ranked_at(recorder, stores),
        shares_rows=len(rows) > 2 and rows[0] is not None and all(row is rows[0] for row in rows),
    )
    return with_circumstances(track, recorder, rounds, test, symbols) if rounds else track, fed_by


def _has_moved_on(recorder: Recorder, last: StoredValue) -> bool:
    """Whether all the loops around a store had ended by themselves before the run was cut short."""
    ended = max((lap.ended for lap in last.lap.outwards()), default=0) if last.lap else 0
    is_long_ago = 0 < ended < recorder.memory.time - _LONG_AGO
    return is_long_ago and not (recorder.pace.first_hurry or recorder.errand.hurries)


def _is_by_chance(rounds: Rounds, stores: Sequence[StoredValue], tables: set[Container]) -> bool:
    """In a small world two episodes may visit the same states.

    Returns read no other entry, and steps read only the row that is written next.
    """
    keys = [store.key for store in stores]
    if len(set(pairwise(keys))) <= 1.5 * len(set(keys)):
        return False
    read: dict[Key, int] = {}
    formulas = Formulas(tables, lambda _, key: read.setdefault(key, len(read)))
    others, strays = 0, 0
    for store, after in [*pairwise(rounds.last)][:: len(rounds.last) // 8 + 1]:
        read.clear()
        if store.node and formulas.terms(store.node) and (ahead := read.keys() - {store.key}):
            others += 1
            is_moving = len(after.key) > 1 and after.key != store.key
            strays += not (is_moving and all(key[:-1] == after.key[:-1] for key in ahead))
    return strays <= others / 4


def _is_sprawling(store: StoredValue, tables: set[Container]) -> bool:
    terms = Formulas(tables, lambda container, key: 0).terms(store.node)[0] if store.node else ()
    return len(terms) > _MOST_TERMS or any(term.obscure for term in terms)
