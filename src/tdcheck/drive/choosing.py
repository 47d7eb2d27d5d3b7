"""Picks the value table out of all that a trial run followed and returned."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, field
from typing import Any

from tdcheck.drive import names
from tdcheck.drive.layouts import Layout, layouts, placer_for
from tdcheck.drive.paths import search
from tdcheck.drive.rig import Rig
from tdcheck.drive.session import Session
from tdcheck.drive.syntax import base_of, targets, updates
from tdcheck.drive.tracks import Located, Track

Values = list[float | None]


@dataclass
class Found:
    watched: list[Located] = field(default_factory=list)
    returned: list[Located] = field(default_factory=list)  # paths from the result, or from a frame
    learns: bool = False  # some table took values that look like returns
    best: Candidate | None = None


@dataclass
class Candidate:
    track: Track
    layout: Layout
    values: Values
    changes: dict[int, list[float]]  # by look
    fit: float  # the share of the changed cells that the run had visited

    @property
    def name(self) -> str:
        return names.snake(self.track.path.name)

    @property
    def is_named(self) -> bool:
        return bool(names.VALUE_TABLE.search(self.name)) and not self.is_bookkeeping

    @property
    def is_bookkeeping(self) -> bool:
        return bool(names.BOOKKEEPING.search(self.name.replace("q_sum", "q")))

    @property
    def is_reward_like(self) -> bool:
        """Trial rewards are mostly negative and never round, unlike counts and probabilities."""
        return any(not v >= 0 and v % 1 != 0 for new in self.changes.values() for v in new)

    def extent(self, letter: str) -> int:
        return len({self.layout.part(key, letter) for key in self.track.cells})

    def located(self) -> Located:
        track, table = self.track, self.track.table
        first = next(iter(table), None) if isinstance(table, dict) else None
        joint = isinstance(first, tuple) and not hasattr(table[first], "__len__")
        rebinds = len(track.identities) > 1
        return Located(
            track.path, self.layout, rebinds, track.swaps, joint and self.layout.has_actions
        )


def _candidate(track: Track, session: Session) -> Candidate | None:
    if not track.is_table or track.grows or _is_ragged(track.table):
        return None
    states, actions = session.states, session.actions
    visited = set(session.visits)
    seen = {state for state, _ in visited} or set(session.probe.live)
    if session.model is not None:
        seen = set(range(len(states))) - set(session.probe.terminal)
        visited = set(itertools.product(seen, range(len(actions))))
    start = track.default.get((), 0.0) if track.default else 0.0
    moved = [(look, key, value) for look, key, value in track.writes if value not in (0.0, start)]
    if track.first_look == len(session.visits):  # it appeared only at the end
        moved = [(track.first_look, key, value) for key, value in track.cells.items() if value]
    keys = {key for _, key, _ in moved}
    best = None
    for layout in layouts(track.cells, states, actions):
        placer = placer_for(layout, states, actions)
        # A fraction is no way of naming a state, so it says nothing against a layout.
        places = [placer.place(key) for key in keys if float not in map(type, key)]
        if places.count(None) > len(places) / 2:
            continue
        width = len(actions) if layout.has_actions else 1
        cells = [divmod(p % (len(states) * width), width) for p in places if p is not None]
        hits = sum(c in visited if layout.has_actions else c[0] in seen for c in cells)
        fit = hits / len(places) if places else 1.0
        if best is not None and fit <= best.fit + 0.15:
            continue
        values = placer.flat(track.cells, track.default)
        is_sparse = isinstance(track.table, dict)
        if not is_sparse and any(values[s * width] is None for s in seen):
            continue
        changes: dict[int, list[float]] = {}
        for look, _, value in moved:
            changes.setdefault(look, []).append(value)
        best = Candidate(track, layout, values, changes, fit)
        if fit > 0.85:
            break
    return best


def _is_ragged(table: Any) -> bool:
    """Lists of returns differ in length, as the rows of a table do not."""
    rows = table.values() if isinstance(table, dict) else table if isinstance(table, list) else ()
    return len({len(row) for row in rows if isinstance(row, list)}) > 1


def _agree(one: Values, other: Values) -> bool:
    return len(one) == len(other) and all(
        a is None or b is None or math.isclose(a, b, rel_tol=1e-3, abs_tol=0.051) or a != a
        for a, b in zip(one, other, strict=True)
    )


def _summaries(members: list[Values]) -> list[Values]:
    """What code may return for the table, or pair, that it learned."""
    if len(members) == 1:
        return members
    total: Values = [(a or 0.0) + (b or 0.0) for a, b in zip(*members, strict=True)]
    return [*members, members[0] + members[1], total, [(v or 0.0) / 2 for v in total]]


def _members(chosen: list[Candidate]) -> list[Values]:
    if len(chosen) == 1 and chosen[0].layout.members:
        values = chosen[0].values
        return [values[: len(values) // 2], values[len(values) // 2 :]]
    return [candidate.values for candidate in chosen]


def _is_pair(one: Candidate, other: Candidate, results: list[Candidate]) -> bool:
    """Two tables that take turns, or that are named as a pair whatever happens to them."""
    if one.layout != other.layout or not one.layout.has_actions or one.layout.members:
        return False
    if other.is_bookkeeping or other.track.first_look != one.track.first_look:
        return False
    if one.changes and other.is_reward_like and not one.changes.keys() & other.changes.keys():
        return True
    (*container, _), (*other_container, _) = one.track.path.steps, other.track.path.steps
    if container and container == other_container and one.name == other.name:
        return True
    halved: Values = [(value or 0.0) / 2 for value in one.values]
    if not other.changes and any(_agree(halved, c.values) and c.changes for c in results):
        return True
    return {names.setting_role(one.name), names.setting_role(other.name)} in (
        {"q_pair"},
        {"q", "q_pair"},
    )


def _take_turns(chosen: list[Candidate]) -> bool:
    looks = [set(candidate.changes) for candidate in chosen]
    return len(looks) == 2 and min(map(len, looks)) > 1 and not looks[0] & looks[1]


def _distinct(candidates: list[Candidate]) -> list[Candidate]:
    """One path to each object: the steadiest, and then the first found."""
    kept: dict[int, Candidate] = {}
    for candidate in sorted(
        candidates,
        key=lambda c: (
            len(c.track.identities),
            c.track.swaps,
            c.track.first_look,
            len(c.track.path.steps),
        ),
    ):
        first = kept.setdefault(id(candidate.track.table), candidate)
        if candidate.is_named and not first.is_named and len(candidate.track.identities) == 1:
            kept[id(candidate.track.table)] = candidate
    return list(kept.values())


def _is_plausible(candidate: Candidate) -> bool:
    if candidate.layout.members and candidate.changes:
        halves = _members([candidate])
        if any(any(half) and all((v or 0) >= 0 for v in half) for half in halves):
            return False  # values beside counts, not a pair
    return candidate.is_named or (candidate.is_reward_like and candidate.fit > 0.85)


def result_tracks(result: object, look: int) -> list[Track]:
    tracks = []
    for path, table in search({"result": result}, "held"):
        if all(kind != "cell" for kind, _ in path.steps):  # a returned policy may close over one
            tracks.append(track := Track(path, {}))
            track.look(look, table)
    return tracks


def choose(session: Session, tracks: list[Track], result: object) -> Found:
    last = len(session.visits)
    followed = _distinct([c for t in tracks if (c := _candidate(t, session))])
    given = [c for t in result_tracks(result, last) if (c := _candidate(t, session))]
    aliases = {id(c.track.table): c for c in followed}
    results = [
        c
        for c in given
        if _is_plausible(alias := aliases.get(id(c.track.table), c))
        or (c.is_reward_like and not alias.is_bookkeeping and len(given) == 1)
    ]

    def is_returned(chosen: list[Candidate]) -> bool:
        summaries = _summaries(_members(chosen))
        return any(_agree(summary, c.values) for summary in summaries for c in results)

    def merit(chosen: list[Candidate]) -> tuple[object, ...]:
        first = chosen[0]
        return (
            any(c.is_reward_like for c in chosen) and not first.is_bookkeeping,
            len(_members(chosen)),
            _take_turns(chosen),
            first.layout.has_actions and first.is_named,
            is_returned(chosen),
            first.is_named,
            len(first.changes),
            not names.COPY.search(first.name),
        )

    live = [c for c in followed if c.track.first_look < last or not last]
    plausible = [c for c in live if _is_plausible(c) or (c.changes and is_returned([c]))]
    options = [[c] for c in plausible]
    options += [
        [a, b]
        for a, b in itertools.permutations(live, 2)
        if a in plausible and _is_pair(a, b, results)
    ]
    options = [o for o in options if is_returned(o) or not o[0].is_bookkeeping]
    chosen = max(options, key=merit, default=[])
    chosen.sort(key=followed.index)
    if chosen and not is_returned(chosen) and _holds_sums(chosen[0], results, followed):
        chosen = []
    late = [c for c in followed if c.is_named and c.is_reward_like and set(c.changes) == {last}]
    if last > 1 and (results or late) and not any(set(c.changes) - {last} for c in chosen):
        # Filled in after the last episode, so there was nothing to watch.
        chosen = [] if any(c.changes for c in results + late) else chosen
    if session.model is not None and not results:  # a planner that keeps its values
        late = [c for c in followed if c.is_named and c.is_reward_like]
        chosen, late = [], sorted(late, key=lambda c: bool(names.COPY.search(c.name)))
    if chosen:
        results = [c for c in results if c.layout.has_actions == chosen[0].layout.has_actions]
        summaries = _summaries(_members(chosen))
        agreeing = [c for c in results if any(_agree(s, c.values) for s in summaries)]
        results = agreeing or [c for c in results if c.is_reward_like or c.is_named]
    elif not results:
        results = late
    results.sort(key=lambda c: (not c.is_reward_like, not c.layout.has_actions, not c.is_named))
    returned = results[:1]
    if len(chosen) != 1 or chosen[0].layout.members:
        pairs = itertools.combinations(results, 2)
        halves = _members(chosen)
        returned = next(
            ([a, b] for a, b in pairs if [a.values, b.values] in (halves, halves[::-1])), returned
        )
    return Found(
        [c.located() for c in chosen],
        [c.located() for c in returned],
        any(c.is_reward_like for c in chosen + returned),
        next(iter(chosen + returned), None),
    )


def last_resort(rig: Rig, tracks: list[Track], result: object) -> Found:
    """Wrong code may learn nothing like a return. Then its table is known by its place alone."""
    session, nodes = rig.session, rig.shape.code.syntax.nodes
    size = len(session.states)

    def is_values(candidate: Candidate) -> bool:
        values, table = [v for v in candidate.values if v], candidate.track.table
        is_policy = all(v % 1 == 0 for v in values) or math.isclose(sum(values), size)
        is_whole = isinstance(table, dict) or candidate.extent("s") == size
        return is_whole and not (values and is_policy and rig.acts and "policy" not in rig.sets)

    given = result_tracks(result, len(session.visits))
    if isinstance(result, dict) and not result and session.visits:
        layout = Layout("s" * session.states.width)
        found = Candidate(given[0], layout, [None] * size, {}, 1.0)
        return Found(returned=[found.located()], best=found)
    results = [c for t in given if (c := _candidate(t, session)) and is_values(c)]
    if len(results) == 1 and (results[0].track.table is result or "policy" in rig.sets):
        return Found(returned=[results[0].located()], best=results[0])
    written = {base_of(target) for node in nodes if updates(node) for target in targets(node)}
    named = (t for t in tracks if t.path.name in written or names.setting_role(t.path.name) == "q")
    followed = [c for t in named if (c := _candidate(t, session))]
    followed = [c for c in _distinct(followed) if is_values(c) and not c.is_bookkeeping]
    if len(followed) == 1 and session.model is None:
        return Found(watched=[followed[0].located()], best=followed[0])
    return Found()


def _holds_sums(table: Candidate, results: list[Candidate], others: list[Candidate]) -> bool:
    """Whether a table holds totals that are divided by counts to give the values."""
    for mean in results + [c for c in others if c is not table and c.is_reward_like]:
        if len(mean.values) == len(table.values):
            ratios = [t / m for t, m in zip(table.values, mean.values, strict=True) if t and m]
            if any(r > 1.5 for r in ratios) and all(abs(r % 1 - 0.5) > 0.499 for r in ratios):
                return True
    return False
