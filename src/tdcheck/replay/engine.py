"""Replay a trace through a rule and compare with the code's table, entry by entry.

Hidden choices are searched depth first. A branch is dropped as soon as an entry's last write
before a look disagrees with that look, so a watched table leaves almost nothing to search.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

from msgspec import Struct, structs

from tdcheck.replay.agenda import DueUpdate, Item, Opening, Stray, agenda
from tdcheck.replay.rule import Choice, Rule, Update
from tdcheck.replay.schedules import CLOCKS, SHARP, Falling, Measurement
from tdcheck.replay.tables import Cell, Table, copied
from tdcheck.replay.trace import Situation, Trace

SEARCH_LIMIT = 30_000
SAMPLE = 250
Bounds = tuple[float, float]
Timetable = Callable[[int, int], float]


class Mismatch(NamedTuple):
    cell: Cell
    actual: float
    expected: float
    look: int
    update: Update | None = None  # None when no update called for the write
    choice: Choice = Choice(0.0)
    rate: float = 0.0
    table: Table | None = None  # as it was before the update


class Effect(Struct, frozen=True):
    choice: Choice
    new: float
    rate: float
    error: float = 0.0  # against the look; NaN when it cannot be compared
    alpha: Bounds | None = None
    epsilon: Bounds | None = None


@dataclass
class Replay:
    """One line of play through the trace."""

    table: Table
    alphas: Falling
    epsilons: Falling
    frozen: Table | None = None
    counts: dict[Cell, float] = field(default_factory=dict)
    carried: float = 1.0
    made: list[tuple[Update, Effect]] = field(default_factory=list)
    mismatch: Mismatch | None = None
    exhausted: bool = False
    bad_schedule: bool = False

    @property
    def matches(self) -> bool:
        """Enough for a rule that other traces have settled; this one may not show its schedule."""
        return not (self.mismatch or self.exhausted)

    @property
    def holds(self) -> bool:
        return self.matches and not self.bad_schedule

    def copy(self) -> Replay:
        return replace(
            self,
            table=copied(self.table),
            alphas=self.alphas.copy(),
            epsilons=self.epsilons.copy(),
            counts=self.counts.copy(),
            made=self.made.copy(),
        )

    def compared(self) -> Counter[Situation]:
        """How many updates of each kind moved an entry and were held against a look."""
        return Counter(
            update.situation
            for update, effect in self.made
            if effect.rate and effect.new and not math.isnan(effect.error)
        )


def replay(
    rule: Rule,
    trace: Trace,
    *,
    ignore: frozenset[Situation] = frozenset(),
    forgive: bool = False,
    since: int = 0,
    limit: int = SEARCH_LIMIT,
) -> Replay:
    """`ignore` takes some updates on trust. `forgive` goes on past mismatches.

    It then keeps the first mismatch from the look `since` on. `limit` bounds the search.
    """
    result = _Search(rule, trace, ignore, forgive, since=since).run(limit)
    if not result.holds or forgive:
        return result
    if any(math.isnan(effect.error) for _, effect in result.made):
        result = _replay_on_timetable(result, rule, trace, ignore)
    for parameter, schedule, measured in (
        ("alpha", rule.step_size, result.alphas),
        ("epsilon", rule.exploration, result.epsilons),
    ):
        if schedule.startswith("falling"):
            given = getattr(rule, parameter) is None
            starts_right = not given or measured.starts_at(getattr(trace.probe, parameter))
            result.bad_schedule |= not (starts_right and measured.is_schedule())
    # Updates saved up for an episode's end show little, so only a clock makes their sizes tight.
    is_loose = rule.step_size == "falling-per-entry" and not trace.learns_within_episodes
    if is_loose and result.alphas.falls:
        result.bad_schedule |= result.alphas.contradicts_every_clock()
    if rule.step_size == "unordered":
        result.bad_schedule |= not result.alphas.keeps_time()
    result.bad_schedule |= not rule.credible(trace, result.alphas.values, result.epsilons.values)
    return result


def first_errors(rule: Rule, trace: Trace) -> list[float]:
    """How far off each of the first updates is. They are enough to rank rules, or to fit one."""
    search = _Search(rule, trace, frozenset(), forgive=True, first=SAMPLE)
    return [effect.error for _, effect in search.run().made]


def _replay_on_timetable(
    first: Replay, rule: Rule, trace: Trace, ignore: frozenset[Situation]
) -> Replay:
    """An entry written twice between looks hides its step sizes; others may reveal them."""
    verdict = first
    for clock in CLOCKS:
        if known := first.alphas.timetable(clock):

            def timetable(episode: int, visit: int) -> float:
                return known.get(clock(episode, visit), math.nan)  # noqa: B023 (used at once)

            verdict = _Search(rule, trace, ignore, False, timetable).run()
            if verdict.holds:
                return replace(verdict, alphas=first.alphas)
    return verdict


class _Search:
    def __init__(
        self,
        rule: Rule,
        trace: Trace,
        ignore: frozenset[Situation],
        forgive: bool,
        timetable: Timetable | None = None,
        first: int | None = None,
        since: int = 0,
    ) -> None:
        self.since = since
        self.rule, self.trace, self.ignore, self.forgive = rule, trace, ignore, forgive
        self.timetable = timetable
        # A step size that was measured is only as exact as the values it was measured from.
        self.tolerance = trace.table.tolerance * (4 if timetable else 1)
        self.alpha = rule.value("alpha", trace)
        self.epsilon = rule.value("epsilon", trace)
        self._upcoming: Iterator[Item] = islice(agenda(rule, trace, ignore), first)
        self._items: list[Item] = []

    def run(self, limit: int = SEARCH_LIMIT) -> Replay:
        rule, initial = self.rule, self.trace.table.initial
        start = Replay(
            copied(initial * (rule.layers // len(initial))),
            Falling(self.alpha, rule.step_size == "falling-per-entry"),
            Falling(self.epsilon, rule.exploration == "falling-per-entry"),
        )
        branches = [(0, start)]
        furthest, reached, budget = start, -1, limit + len(self.trace.steps) * 4
        while branches:
            position, line = branches.pop()
            while (item := self._item(position)) is not None:
                if (budget := budget - 1) < 0:
                    line.exhausted = True
                    self.trace.exhausted.add(rule)
                    return line
                position += 1
                self.trace.replayed += 1
                for task, effect in self._advance(line, item):
                    branches.append((position, self._apply(line.copy(), task, effect)))
                if self._chosen:
                    self._apply(line, *self._chosen)
                if line.mismatch and not self.forgive:
                    break
            else:
                return line
            if position > reached:
                furthest, reached = line, position
        return furthest

    def _item(self, position: int) -> Item | None:
        if position == len(self._items) and (item := next(self._upcoming, None)) is not None:
            self._items.append(item)
        return self._items[position] if position < len(self._items) else None

    def _advance(self, line: Replay, item: Item) -> list[tuple[DueUpdate, Effect]]:
        """Pick the effect of the next item, and return the others that also agree with the look."""
        self._chosen: tuple[DueUpdate, Effect] | None = None
        if isinstance(item, Opening):
            for layer, state, column in item.zeroed:
                line.table[layer][state][column] = 0.0
            line.frozen = copied(line.table) if self.rule.frozen else None
            return []
        if isinstance(item, Stray):
            layer, state, column = item.cell
            old, line.table[layer][state][column] = line.table[layer][state][column], item.value
            if (
                not item.excused
                and abs(item.value - old) > self.tolerance
                and item.look >= self.since
            ):
                line.mismatch = line.mismatch or Mismatch(item.cell, item.value, old, item.look)
            return []
        effects = self._effects(line, item)
        if len(effects) == 1 and not abs(effects[0].error) > self.tolerance:  # nearly always
            self._chosen = item, effects[0]
            return []
        agreeing = [effect for effect in effects if not abs(effect.error) > self.tolerance]
        if not agreeing:
            agreeing = [min(effects, key=lambda e: (bool(e.choice.warning), abs(e.error)))]
            if item.look >= self.since:
                line.mismatch = line.mismatch or self._mismatch(line, item, agreeing[0])
        self._chosen = item, agreeing[0]
        return [] if self.forgive else [(item, effect) for effect in agreeing[1:]]

    def _effects(self, line: Replay, task: DueUpdate) -> list[Effect]:
        update = task.update
        if update.situation in self.ignore:
            return [Effect(Choice(math.nan), math.nan, math.nan, math.nan)]
        table = line.frozen or line.table
        if self.rule.exploration == "constant":
            choices = self.rule.choices(update, self.trace, table, self.epsilon, line.carried)
            return [self._effect(line, task, choice, 0.0) for choice in dict.fromkeys(choices)]
        # Targets are linear in ε.
        lows = self.rule.choices(update, self.trace, table, 0.0, line.carried)
        highs = self.rule.choices(update, self.trace, table, 1.0, line.carried)
        ends = zip(lows, highs, strict=True)
        return [self._effect(line, task, low, high.target - low.target) for low, high in ends]

    def _rate(self, line: Replay, update: Update, choice: Choice) -> float | None:
        if not choice.weight:
            return 0.0
        if self.rule.step_size == "constant" and not self.rule.warm_start:
            return self.alpha * choice.weight
        count = line.counts.get((choice.layer, update.state, update.column), 0.0)
        if self.rule.warm_start:
            return self.rule.warm_start(self.alpha, count + choice.weight) * choice.weight
        if self.rule.step_size == "average":
            return choice.weight / (self.rule.prior_count + count + choice.weight)
        return self.timetable(update.episode.start, int(count)) if self.timetable else None

    def _effect(self, line: Replay, task: DueUpdate, choice: Choice, slope: float) -> Effect:
        update, move = task.update, self.rule.move
        state, column, layers = update.state, update.column, line.table
        old, target = layers[choice.layer][state][column], choice.target
        if line.frozen and self.rule.frozen == "errors":
            target += old - line.frozen[choice.layer][state][column]
        rate = self._rate(line, update, choice)
        slope = slope if abs(slope) > 1e-12 and choice.weight else 0.0
        solved = rate is None or bool(slope)
        new = math.nan if rate is None or slope else move(old, target, rate) if rate else old
        if task.seen is None or math.isnan(old + target + (rate or 0.0)):
            return Effect(choice, new, math.nan if rate is None else rate, math.nan)
        if len(task.seen) < len(layers):
            total = layers[0][state][column] + layers[1][state][column]
            error = self.rule.pair_scale * (total - old + new) - task.seen[0]
            return Effect(choice, new, rate or 0.0, error)
        seen = task.seen[choice.layer]
        effect = (
            self._solve(line, update, structs.replace(choice, target=target), slope, rate, seen)
            if solved
            else Effect(choice, new, rate or 0.0, new - seen)
        )
        other = 1 - choice.layer
        if (
            len(layers) == 2
            and abs(layers[other][state][column] - task.seen[other]) > self.tolerance
        ):
            return structs.replace(effect, error=1e6 + abs(effect.error))  # the other table moved
        return effect

    def _solve(
        self,
        line: Replay,
        update: Update,
        choice: Choice,
        slope: float,
        rate: float | None,
        seen: float,
    ) -> Effect:
        """Find the α or ε, no higher than its schedule allows, that comes closest to the look."""
        move, slack = self.rule.move, self.tolerance
        cell = choice.layer, update.state, update.column
        old = line.table[choice.layer][update.state][update.column]
        top = line.epsilons.ceiling(self.trace.steps[update.last].next_state) if slope else 0.0
        if rate is not None:
            greedy = move(old, choice.target, rate)
            gain = move(old, choice.target + slope, rate) - greedy
            if abs(gain) < slack:
                return Effect(choice, greedy, rate, greedy - seen)
            epsilon, margin = min(max((seen - greedy) / gain, 0.0), top), slack / abs(gain)
            new = greedy + epsilon * gain
            return Effect(choice, new, rate, new - seen, None, (epsilon - margin, epsilon + margin))
        base, ceiling = move(old, choice.target, 0.0), line.alphas.ceiling(cell)
        sign = math.copysign(1.0, seen - base)
        least, most = sorted(
            sign * (move(old, choice.target + e * slope, choice.weight) - base) for e in (0.0, top)
        )
        change = abs(seen - base)
        # Standing still is a schedule that has run out only if it was seen to fall first.
        if change <= slack and line.alphas.falls:
            return Effect(choice, seen, 0.0, 0.0, (0.0, 2 * slack / max(least, -most, slack)))
        if change <= slack or change - slack > ceiling * most:
            new = base + sign * most * ceiling
            return Effect(choice, new, ceiling, new - seen)
        bounds = (change - slack) / most, (change + slack) / max(least, slack)
        return Effect(choice, seen, change / most, math.nan if slope else 0.0, bounds)

    def _apply(self, line: Replay, task: DueUpdate, effect: Effect) -> Replay:
        update, choice = task.update, effect.choice
        cell = choice.layer, update.state, update.column
        count = line.counts.get(cell, 0.0)
        if bounds := effect.alpha or effect.epsilon:  # one write measures only one of them
            schedule = line.alphas if effect.alpha else line.epsilons
            key = cell if effect.alpha else self.trace.steps[update.last].next_state
            if effect.epsilon or self.rule.step_size != "unordered":
                schedule.lower(key, bounds[1])
            if (margin := (bounds[1] - bounds[0]) / 2) < SHARP * bounds[1]:
                when = len(line.made), key, update.episode.start, int(count)
                schedule.measured.append(Measurement(sum(bounds) / 2, margin, *when))
        line.table[choice.layer][update.state][update.column] = effect.new
        if task.seen and len(task.seen) == len(line.table):
            for layer, value in enumerate(task.seen):
                line.table[layer][update.state][update.column] = value
        line.counts[cell] = count + choice.weight
        line.carried = choice.carried
        line.made.append((update, effect))
        return line

    def _mismatch(self, line: Replay, task: DueUpdate, effect: Effect) -> Mismatch:
        update, choice = task.update, effect.choice
        assert task.seen is not None
        paired = len(task.seen) == len(line.table)
        actual = task.seen[choice.layer] if paired else task.seen[0]
        expected = effect.new if paired else actual + effect.error
        cell = choice.layer, update.state, update.column
        return Mismatch(
            cell, actual, expected, task.look, update, choice, effect.rate, copied(line.table)
        )
