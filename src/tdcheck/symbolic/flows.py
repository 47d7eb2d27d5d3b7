"""Faults in where an update's next value and its actions come from."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tdcheck.algorithms.one_step import (
    ARGMAX_FOR_MAX,
    NEXT_ACTION_REDRAWN,
    NEXT_ACTION_STALE,
    Q_LEARNING,
    SARSA,
)
from tdcheck.checks.catalogue import FAULTS, Fault
from tdcheck.symbolic.symbols import Symbol, constant, within
from tdcheck.symbolic.updates import Update, is_estimate, plain, ranked_row
from tdcheck.symbolic.walking import Walk

_SAME_STATE = next(fault for fault in Q_LEARNING.faults if fault.id == "bootstraps-from-same-state")
_BEST = ("max", "amax", "nanmax")
_ORDERINGS = ("Lt", "LtE", "Gt", "GtE")
_UNIFORM = ("random", "rand", "uniform", "random_sample")
# By how much the last argument exceeds the largest number drawn.
_BOUNDS = {"random.randint": 0, "random.randrange": 1}
_BOUNDS |= {f"numpy.random.{verb}": 1 for verb in ("randint", "integers")}


class Step(NamedTuple):
    """The two ends of a TD error."""

    update: Update
    own: tuple[Symbol, ...]  # the key of the value that it is the error of
    ahead: Symbol


def step_of(update: Update, *, is_right: bool) -> Step | None:
    """`is_right`: its formula is that of a one-step method. Else it may move along a trace."""
    if is_right:
        return Step(update, update.store.cell[1:], update.estimates[0])
    if len(update.estimates) != 2 or not update.olds:
        return None
    draws = random.Random(0)
    point = {each: draws.uniform(0.1, 0.9) for each in update.leaves if each.number is None}
    slopes = {e: update.at(point | {e: point[e] + 1}) - update.at(point) for e in update.estimates}
    own, ahead = sorted(slopes, key=slopes.__getitem__)
    is_error = own.keys and 0 < slopes[ahead] <= -slopes[own] + 1e-9
    return Step(update, own.keys, ahead) if is_error else None


def flow_faults(steps: Sequence[Step], walks: Sequence[Walk]) -> Iterator[tuple[Fault, Step, str]]:
    """Each with what shows it."""
    for step in steps:
        row = ranked_row(step.ahead)
        if row is not step.ahead and not is_estimate(step.ahead, step.update.table):
            yield ARGMAX_FOR_MAX, step, "its next value is an argmax"
        elif _repeats_action(step) and _ranks_actions(step, walks):
            yield NEXT_ACTION_STALE, step, "both entries have the same action"
        elif _looks_back(step):
            yield (
                FAULTS["stale-state"],
                step,
                "its next action is chosen for the state that it left",
            )
        elif _redraws(step):
            yield NEXT_ACTION_REDRAWN, step, "nothing keeps the next action that it draws"
        # A step into a wall may have a line of its own.
        elif all(map(_stays, steps)) and _moves_on(step):
            yield _SAME_STATE, step, "its maximum is over the row that it writes to"
        if missed := _unexplored(step, walks):
            yield FAULTS["action-never-explored"], step, f"its random action is never the {missed}"


def algorithm_of(step: Step) -> str | None:
    """If it is a one-step method, and its next value is plainly that of one."""
    keys, ahead = _next_entry(step), step.ahead
    if step.own != step.update.store.cell[1:] or keys == step.own:
        return None
    if keys:
        return (SARSA if ranked_row(keys[-1]) is keys[-1] else Q_LEARNING).name
    is_best = ahead.verb in _BEST and is_estimate(ahead, step.update.table) and not _stays(step)
    return Q_LEARNING.name if is_best else None


def _next_entry(step: Step) -> tuple[Symbol, ...]:
    """Its key, if it is a single entry, which is its own maximum."""
    ahead = step.ahead
    ahead = plain(ahead.operands[0]) if ahead.verb in _BEST and len(ahead.operands) == 1 else ahead
    return ahead.keys if len(ahead.keys) == len(step.own) > 1 else ()


def _repeats_action(step: Step) -> bool:
    keys, action = _next_entry(step), step.own[-1:]
    is_varied = bool(keys) and action[0].kind not in ("constant", "slice")
    return is_varied and keys[-1:] == action and keys != step.own


def _ranks_actions(step: Step, walks: Sequence[Walk]) -> bool:
    """Whether the last part of its keys is an action, and not a part of the state."""

    def keys(value: Symbol) -> tuple[Symbol, ...]:
        return value.keys if value.keys and step.update.is_of_its_table(value) else ()

    for test in (each for walk in walks for each in walk.notes.rankings):
        if test.kind == "comparison" and test.parts[0] in _ORDERINGS:
            left, right = map(keys, test.operands)
            if len(left) == len(step.own) and left[:-1] == right[:-1] and left != right:
                return True
        elif len(keys(ranked_row(test))) == len(step.own) - 1:
            return True
    return False


def _stays(step: Step) -> bool:
    ahead, state = step.ahead, step.own[:-1]
    is_best = ahead.verb in _BEST and len(ahead.operands) == 1
    return is_best and bool(state) and plain(ahead.operands[0]).keys == state


def _moves_on(step: Step) -> bool:
    """Whether its rows are states, which an action changes, and not the players of a game."""
    sources, action = step.update.walk.sources, step.own[-1]
    parts = within(*step.own[:-1], parts_of=lambda each: each.operands * (each is not action))
    after = [sources.get(each, [each])[0] for each in parts if each is not action]
    return action.kind != "constant" and action in within(*after)


def _exploring(value: Symbol) -> Iterator[tuple[Symbol, Symbol]]:
    """Each random action in it that a coin may choose, with the other side of that coin."""
    for each in within(value, parts_of=_sides):
        if each.kind == "choice" and is_coin(each.parts[0]):
            sides = [_bare(side) for side in each.parts[1:]]
            for drawn, other in (sides, sides[::-1]):
                is_blind = not any(part.kind == "entry" for part in within(drawn))
                if drawn.kind == "draw" and is_blind:
                    yield drawn, other


def _sides(value: Symbol) -> list[Symbol]:
    return value.operands[1:] if value.kind == "choice" else value.operands * (value.verb == "int")


def _bare(value: Symbol) -> Symbol:
    return value.operands[0] if value.verb == "int" and value.operands else value


def is_coin(test: Symbol) -> bool:
    """Whether it compares a uniform draw with a number that is not known to decide it."""
    test = test.operands[0] if test.kind == "not" else test
    if test.kind != "comparison" or test.parts[0] not in _ORDERINGS:
        return False
    is_drawn = any(each.kind == "draw" and each.verb in _UNIFORM for each in test.operands)
    return is_drawn and not any(each.number in (0, 1) for each in test.operands)


def _looks_back(step: Step) -> bool:
    """Whether all that its next action is drawn by lies in the row of the state that it left."""
    keys, state, update = _next_entry(step), step.own[:-1], step.update

    def is_read(value: Symbol) -> bool:
        return bool(value.cell) and update.is_of_its_table(value)

    parts = list(within(*keys[-1:], parts_of=lambda each: each.operands * (not is_read(each))))
    read = list(filter(is_read, parts))
    is_left = bool(read) and all(each.keys[: len(state)] == state != keys[:-1] for each in read)
    is_drawn = any(each.kind == "draw" for each in parts)
    # What follows from the action played is a part of the next state.
    return is_left and is_drawn and {step.own[-1], *keys[:-1]}.isdisjoint(parts)


def _redraws(step: Step) -> bool:
    keys, walk, table = _next_entry(step), step.update.walk, step.update.table
    drawn = {each for each, _ in _exploring(keys[-1])} if keys else set()
    if not drawn:
        return False
    # A step that is replayed has no next action to keep.
    is_played = step.own[-1] in walk.arguments or any(_exploring(step.own[-1]))

    def parts_of(value: Symbol) -> list[Symbol]:
        return [] if value.cell[:1] == (table,) else value.operands

    return is_played and drawn.isdisjoint(within(*walk.notes.kept, *step.own, parts_of=parts_of))


def sole_chooser(update: Update, walks: Sequence[Walk]) -> Walk | None:
    """The one method of its class whose result may be drawn at random."""
    owner = update.walk.start.rpartition(".")[0]
    methods = (walk for walk in walks if owner and walk.start.rpartition(".")[0] == owner)
    drawing = [
        w for w in methods if any(e.kind == "draw" for e in within(w.result, parts_of=_sides))
    ]
    return drawing[0] if len(drawing) == 1 else None


def _unexplored(step: Step, walks: Sequence[Walk]) -> str:
    """Which action it never draws, if its table has one more than it draws from."""
    update, played = step.update, step.own[-1:]
    # An action may have been chosen before its loop, a turn earlier, or by a caller.
    actions = [*played, *(each for one in played for each in update.walk.sources.get(one, ()))]
    if update.walk.arguments.intersection(played):
        owner = update.walk.start.rpartition(".")[0]
        actions += [w.result for w in walks if owner and w.start.rpartition(".")[0] == owner]
    for drawn, other in (pair for action in actions for pair in _exploring(action)):
        row, bounds = ranked_row(other), _bounds(drawn)
        is_whole = row is not other and row.keys and all(key.kind != "slice" for key in row.keys)
        is_own = is_whole and update.names(row.parts[0]) & update.names(update.table)
        if is_own and drawn.parts[0] in _BOUNDS and bounds and (width := _width(row.parts[0])):
            first = bounds[0] if len(bounds) == 2 else constant(0)
            base, beyond = _offset(bounds[-1])
            spare = width[1] - (beyond - _BOUNDS[drawn.parts[0]] + 1)
            # A table that is one wider than some number may have a column that is never used.
            is_comparable = len(bounds) < 3 and base is width[0] and not (base and width[1])
            if is_comparable and (first.number, spare) in ((0, 1), (1, 0)):
                return "last" if spare else "first"
    return ""


def _width(table: Symbol) -> tuple[Symbol | None, float] | None:
    is_array = table.kind in ("call", "draw") and table.parts[0].startswith("numpy.")
    given = [each.parts[1] if each.kind == "keyword" else each for each in table.operands]
    shapes = [each for each in given if each.kind == "tuple" and each.parts]
    return _offset(shapes[0].parts[-1]) if is_array and len(shapes) == 1 else None


def _bounds(drawn: Symbol) -> list[Symbol]:
    named = dict(each.parts for each in drawn.operands if each.kind == "keyword")
    placed = [each for each in drawn.operands if each.kind != "keyword"]
    return placed + [named[name] for name in ("low", "high") if name in named]


def _offset(value: Symbol) -> tuple[Symbol | None, float]:
    """`n - 1` as n and −1."""
    if value.number is not None:
        return None, value.number
    if value.kind == "arithmetic" and value.parts[0] in ("Add", "Sub") and value.parts[2].number:
        base, more = _offset(value.parts[1])
        return base, more + value.parts[2].number * (1 if value.parts[0] == "Add" else -1)
    return value, 0
