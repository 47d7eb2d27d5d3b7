"""Picks the value table out of all that a trial run followed and returned."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tdcheck.drive.calling import DrivenCall
from tdcheck.drive.guessing import names
from tdcheck.drive.guessing.syntax import base_of, targets, updates
from tdcheck.drive.session import Session
from tdcheck.drive.tables.cells import default_cells
from tdcheck.drive.tables.layouts import KeyLayout, layouts, placer_for
from tdcheck.drive.tables.policies import read_policy
from tdcheck.drive.tables.routes import search
from tdcheck.drive.tables.watching import WATCHED, Located, TableLog

Values = list[float | None]
RESULT = "result"  # the name at which routes into the result begin


@dataclass(frozen=True, eq=False)
class Contender:
    track: TableLog
    layout: KeyLayout
    values: Values
    looks: frozenset[int]  # at which it had changed
    fit: float  # the share of the changed cells that the run had visited
    # Trial rewards are mostly negative and never round, unlike counts and probabilities.
    is_reward_like: bool

    @property
    def name(self) -> str:
        return names.snake(self.track.route.name).replace("q_sum", "q")

    @property
    def is_named(self) -> bool:
        return names.names_values(self.name) or self.track.route.steps[0][1] == WATCHED

    @property
    def is_bookkeeping(self) -> bool:
        return bool(names.BOOKKEEPING.search(self.name))

    @property
    def members(self) -> list[Values]:
        half = len(self.values) // 2
        return [self.values[:half], self.values[half:]] if self.layout.members else [self.values]

    @property
    def is_plausible(self) -> bool:
        if self.layout.members and any(
            any(m) and min(v or 0 for v in m) >= 0 for m in self.members
        ):
            return self.is_named and not self.is_reward_like  # or else values beside counts
        return self.is_named or (self.is_reward_like and self.fit > 0.85)

    def extent(self, letter: str) -> int:
        return len({self.layout.part(key, letter) for key in self.track.cells})

    def located(self) -> Located:
        track, table = self.track, self.track.table
        first = next(iter(table), None) if isinstance(table, dict) else None
        is_joint = isinstance(first, tuple) and not hasattr(table[first], "__len__")
        is_joint &= self.layout.has_actions
        return Located(track.route, self.layout, track.rebindings > 0, track.swaps, is_joint)


@dataclass(frozen=True)
class FoundTables:
    watched: tuple[Contender, ...] = ()
    returned: tuple[Contender, ...] = ()  # in the result, or in a variable once it has ended
    summary: Contender | None = None  # in the result: one number a state, where actions are watched
    rival: Contender | None = None  # another table that it learns as it goes

    @property
    def best(self) -> Contender | None:
        return next(iter(self.watched + self.returned), None)

    @property
    def learns(self) -> bool:
        return any(table.is_reward_like for table in self.watched + self.returned)


def _candidate(track: TableLog, session: Session) -> Contender | None:
    table, states, actions = track.table, session.states, session.actions
    rows = table.values() if isinstance(table, dict) else table if isinstance(table, list) else ()
    if not track.is_table or len({len(row) for row in rows if isinstance(row, list)}) > 1:
        return None  # lists of returns differ in length, as the rows of a table do not
    visited = set(session.visits)
    if session.probe.model:
        live = set(range(len(states))) - set(session.probe.terminal)
        visited = set(itertools.product(live, range(len(actions))))
    seen, default = {s for s, _ in visited} or set(session.probe.live), default_cells(table)
    moved = [write for write in track.writes if write[2] not in (0.0, (default or {}).get(()))]
    if track.first_look == len(session.visits):  # it appeared only at the end
        moved = [(track.first_look, key, value) for key, value in track.cells.items() if value]
    top = 1 if session.probe.model else math.inf  # a trial model's rewards are all above 1
    is_reward_like = any(not 0 <= value <= top and value % 1 != 0 for _, _, value in moved)
    # A fraction is no way of naming a state, so it says nothing against a layout.
    keys = {key for _, key, _ in moved if float not in map(type, key)}
    best = None
    for layout in layouts(track.cells, states, actions):
        placer, width = placer_for(layout, states, actions), len(actions) ** layout.has_actions
        places = [place for place in map(placer.place, keys) if place is not None]
        cells = [divmod(place % (len(states) * width), width) for place in places]
        hits = sum(cell in visited if layout.has_actions else cell[0] in seen for cell in cells)
        fit, values = hits / len(keys) if keys else 1.0, placer.flat(track.cells, default)
        is_whole = isinstance(table, dict) or all(values[s * width] is not None for s in seen)
        if is_whole and len(places) >= len(keys) / 2 and (best is None or fit > best.fit + 0.15):
            looks = frozenset(look for look, _, _ in moved)
            best = Contender(track, layout, values, looks, fit, is_reward_like)
    return best


def _candidates(tracks: Iterable[TableLog], session: Session) -> list[Contender]:
    """One for each object: by its steadiest route, or else by the one that names it as values."""
    kept: dict[int, Contender] = {}
    found = [candidate for track in tracks if (candidate := _candidate(track, session))]
    for candidate in sorted(
        found,
        key=lambda c: (
            c.track.rebindings,
            not c.is_named,
            c.track.first_look,
            len(c.track.route.steps),
        ),
    ):
        kept.setdefault(id(candidate.track.table), candidate)
    return [candidate for candidate in found if candidate in kept.values()]


def _agree(one: Values, other: Values) -> bool:
    return len(one) == len(other) and all(
        a is None or b is None or math.isclose(a, b, rel_tol=1e-3, abs_tol=0.051) or a != a
        for a, b in zip(one, other, strict=True)
    )


def _summarises(result: Contender, chosen: Iterable[Contender]) -> bool:
    """Whether a result is the table that was learned, or one made from the pair."""
    forms = [member for candidate in chosen for member in candidate.members]
    if len(forms) == 2:
        total: Values = [(a or 0.0) + (b or 0.0) for a, b in zip(*forms, strict=True)]
        forms += [forms[0] + forms[1], total, [(value or 0.0) / 2 for value in total]]
    return any(_agree(form, result.values) for form in forms)


def _truncates(result: Contender, table: Contender) -> bool:
    """Whole numbers are taken for counts, unless they are the values without their fractions."""
    whole: Values = [value and math.modf(value)[1] for value in table.values]
    return any(value and value < 0 for value in whole) and _agree(whole, result.values)


def _is_pair(one: Contender, other: Contender) -> bool:
    """Two tables that take turns, or that are kept as a pair whatever happens to them."""
    is_alike = one.layout == other.layout and one.track.first_look == other.track.first_look
    if not is_alike or not one.layout.has_actions or one.layout.members or other.is_bookkeeping:
        return False
    *container, _ = one.track.route.steps
    are_kept_together = (
        container and one.name == other.name and other.track.route.steps[:-1] == (*container,)
    )
    roles = {names.setting_role(one.name), names.setting_role(other.name)}
    take_turns = one.looks and other.is_reward_like and not one.looks & other.looks
    return bool(take_turns or are_kept_together) or roles in ({"q_pair"}, {"q", "q_pair"})


def _holds_sums(table: Contender, means: list[Contender]) -> bool:
    """Whether a table holds totals that are divided by counts to give the values."""
    for mean in (mean for mean in means if len(mean.values) == len(table.values)):
        ratios = [t / m for t, m in zip(table.values, mean.values, strict=True) if t and m]
        are_counts = any(r > 1.5 for r in ratios) and all(abs(r % 1 - 0.5) > 0.499 for r in ratios)
        if are_counts and len({*map(round, ratios)}) > 1:  # one divisor for all is no count
            return True
    return False


def _watched(followed: list[Contender], results: list[Contender], last: int) -> list[Contender]:
    def is_returned(chosen: list[Contender]) -> bool:
        return any(_summarises(result, chosen) for result in results)

    def merit(chosen: list[Contender]) -> tuple[object, ...]:
        first, looks = chosen[0], [candidate.looks for candidate in chosen]
        return (
            any(c.is_reward_like for c in chosen) and not first.is_bookkeeping,
            sum(len(candidate.members) for candidate in chosen),
            len(looks) == 2 and min(map(len, looks)) > 1 and not looks[0] & looks[1],
            first.layout.has_actions and first.is_named,
            is_returned(chosen),
            first.is_named,
            len(first.looks),
            not names.COPY.search(first.name),
        )

    live = [c for c in followed if c.track.first_look < last or not last]
    options = [[c] for c in live if c.is_plausible or (c.looks and is_returned([c]))]
    options += [[a, b] for (a,) in options for b in live if a is not b and _is_pair(a, b)]
    options = [option for option in options if is_returned(option) or not option[0].is_bookkeeping]
    chosen = sorted(max(options, key=merit, default=[]), key=followed.index)
    means = results + [c for c in followed if c.is_reward_like and c not in chosen]
    return [] if chosen and not is_returned(chosen) and _holds_sums(chosen[0], means) else chosen


def find_tables(call: DrivenCall, tracks: Iterable[TableLog], result: Any) -> FoundTables:
    session, last = call.session, len(call.session.visits)
    followed, given = _candidates(tracks, session), list[Contender]()
    for route, table in search({RESULT: result}):
        if all(kind != "cell" for kind, _ in route.steps):  # a returned policy may close over one
            (track := TableLog(route)).look(last, table)
            if isinstance(table, dict) and not table:  # it has learned nothing
                track.cells = {(0,) * session.states.width: 0.0}
            given += filter(None, [_candidate(track, session)])
    known = {id(c.track.table): c for c in followed}
    aliases = {c: known.get(id(c.track.table), c) for c in given}
    is_sole = len(given) == 1
    results = [
        c
        for c, a in aliases.items()
        if a.is_plausible or (is_sole and c.is_reward_like and not a.is_bookkeeping)
    ]
    # Wrong code may return nothing like its values, which are then known by their place alone.
    others = [c for c, a in aliases.items() if not a.is_bookkeeping and _may_be_values(c, call)]
    if (contract := call.way.context.contract) and contract.result:
        places = (*contract.result, *[f"{RESULT}[0]"] * (RESULT in contract.result))
        placed = [c for c in given if str(c.track.route) in places]  # more may follow
        # With a policy in their place, the values are looked for as if no place were stated.
        if not any(_is_chosen_actions(c, session) for c in placed):
            results = others = placed
    chosen = [] if call.model else _watched(followed, results, last)
    late = [c for c in followed if c.is_named and c.is_reward_like and c.looks == {last}]
    if any(c.looks for c in results + late) and not any(c.looks - {last} for c in chosen):
        chosen = []  # filled in after the last episode, so there was nothing to watch
    is_part = (
        chosen
        and not chosen[0].layout.has_actions
        and not any(_summarises(c, chosen) for c in given)
    )
    if is_part and any(c.layout.has_actions and c.is_reward_like for c in given):
        # It returns action values, so one number a state is only something that they are made of.
        chosen, results = [], [c for c in given if c.layout.has_actions and c.is_reward_like]
    if not (chosen or results or late):
        chosen, results = ([], others) if len(others) == 1 else (_written(followed, call), [])
    summary = None
    if chosen:
        offered = results + others + [c for c in given if _truncates(c, chosen[0])]
        alike = [c for c in offered if c.layout.has_actions == chosen[0].layout.has_actions]
        summary = next((c for c in offered if c not in alike and not c.layout.has_actions), None)
        results = [c for c in alike if _summarises(c, chosen)] or alike
    results = results or sorted(late * (not chosen), key=lambda c: bool(names.COPY.search(c.name)))
    results.sort(key=lambda c: (not c.is_reward_like, not c.layout.has_actions, not c.is_named))
    halves = [member for candidate in chosen for member in candidate.members]
    pairs = (p for p in itertools.permutations(results, 2) if [c.values for c in p] == halves)
    rival = next((c for c in followed if chosen and _is_rival(c, chosen)), None)
    return FoundTables(tuple(chosen), next(pairs, tuple(results[:1])), summary, rival)


def _is_rival(other: Contender, chosen: list[Contender]) -> bool:
    """Then the values may be made of both, as of a state's value and its advantages."""
    is_learned = other.is_reward_like and len(other.looks) > 2 and not other.is_bookkeeping
    is_copy = names.COPY.search(other.name) or _summarises(other, chosen)
    return bool(is_learned and other.track.rebindings <= 0 and not is_copy and other not in chosen)


def _is_chosen_actions(candidate: Contender, session: Session) -> bool:
    is_varied = len(set(candidate.values)) > 1 and not candidate.is_reward_like
    return is_varied and bool(read_policy(candidate.track.table, session))


def _may_be_values(candidate: Contender, call: DrivenCall) -> bool:
    table, values = candidate.track.table, [value for value in candidate.values if value]
    is_whole = isinstance(table, dict) or candidate.extent("s") == len(call.session.states)
    are_counts = all(value % 1 == 0 for value in values) and "policy" not in call.log.roles()
    is_policy = candidate.layout.has_actions and read_policy(table, call.session)
    return is_whole and not (values and (are_counts or is_policy))


def _written(followed: list[Contender], call: DrivenCall) -> list[Contender]:
    """The only table that the code seems to update, even if it learns nothing like a return."""
    written = {
        base_of(t) for line in filter(updates, call.way.code.syntax.nodes) for t in targets(line)
    }
    named = (c for c in followed if c.track.route.name in written and not c.is_bookkeeping)
    found = [candidate for candidate in named if _may_be_values(candidate, call)]
    return found if len(found) == 1 and not call.model else []
