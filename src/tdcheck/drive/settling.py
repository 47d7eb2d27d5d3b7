"""Turns the best trial into a settled way of driving the code, or says why there is none."""

from __future__ import annotations

import ast
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tdcheck.drive.binding import FILLERS
from tdcheck.drive.planners import unpacks_outcomes
from tdcheck.drive.remedies import override_for
from tdcheck.drive.rig import Shape
from tdcheck.drive.syntax import steps
from tdcheck.drive.trials import Pins, Trial, Trials
from tdcheck.model.run import Undrivable


def settle(shape: Shape) -> Trial:
    trials = Trials(shape)
    best = trials.search()
    if best.attempt.ending == "cut" and not best.found.watched:
        trials.shrinks = True
        best = max(best, trials.search(), key=lambda trial: trial.merit)
    if best.attempt.ending in ("crashed", "hung") and not (best.found.best or shape.is_stated):
        best = _find_table_gently(trials, best)
    _refuse_if_unfilled(best)
    _refuse_if_undriven(best)
    if best.works:
        _refuse_if_invention_matters(trials, best)
        best = _pin_sizes(trials, best)
        best = _pin_terminal_rows(trials, best)
        _find_least_epsilon(trials, best)
    return best


def _find_table_gently(trials: Trials, failed: Trial) -> Trial:
    """Code that fails on some probes only must still show its table on the others."""
    probe = failed.attempt.rig.probe
    even = ((1 / probe.n_actions,) * probe.n_actions,) * probe.n_states
    gentle: dict[str, Any] = {"seed": 21, "live": failed.pins.live or (0, 1, 2), "policy": even}
    with suppress(Undrivable):
        other = trials.run(failed.reading, failed.pins, **gentle)
        if other.works:
            return other
    return failed


def _refuse_if_unfilled(best: Trial) -> None:
    """Code that has no line to step the env, or to read the model, cannot be wrong about them."""
    rig = best.attempt.rig
    nodes = rig.shape.code.syntax.nodes
    if best.attempt.ending == "undriven" or not nodes:
        return
    if rig.shape.kind == "planner":
        if rig.sweeps and not rig.sweeps() and not any(map(unpacks_outcomes, nodes)):
            raise Undrivable("it never reads the model; it may be unfilled, or have one built in")
        if rig.shape.assumes.absorbing_ends and any(map(_takes_first_outcome, nodes)):
            raise Undrivable("it takes each action to have one outcome, as its own env may")
    elif rig.shape.drives_itself and not rig.session.visits and not any(map(steps, nodes)):
        raise Undrivable("it never steps an env; it may be unfilled, or have its dynamics built in")


def _takes_first_outcome(node: ast.AST) -> bool:
    return isinstance(node, ast.Assign) and bool(
        re.search(r"\bP\[.*\]\[.*\]\[0\]$", ast.unparse(node.value))
    )


def _refuse_if_undriven(best: Trial) -> None:
    outcome, rig = best.attempt, best.attempt.rig
    if outcome.ending == "undriven" and outcome.crash:
        place = f", at line {outcome.crash.line}" * bool(outcome.crash.line)
        raise Undrivable(outcome.crash.message + place, override_for(rig.invented))
    if rig.invented and not outcome.ran:
        raise Undrivable(f"we cannot tell what `{rig.invented[0]}` is", override_for(rig.invented))
    if not outcome.ran:
        return
    if rig.shape.kind == "online" and not rig.session.visits:
        if len(rig.session.calls) >= rig.probe.episodes and not rig.invented:
            return  # it began every episode, so it was driven
        if not (rig.session.budgeted and best.works):
            raise Undrivable("it never stepped our env")
    if not best.works:
        raise Undrivable("it ran, but we found no table of values")
    if rig.repeated and any(t.rebinds and t.path.scope == "local" for t in best.found.watched):
        raise Undrivable("it plays one episode, and keeps no table from one call to the next")


def _refuse_if_invention_matters(trials: Trials, best: Trial) -> None:
    invented = best.attempt.rig.invented
    pick = best.reading.picks.get("filler", 0)
    if listed := [name for name in invented if name in trials.shape.usage.collections]:
        raise Undrivable(f"we cannot tell what `{listed[0]}` holds", override_for(invented))
    if invented and isinstance(FILLERS[pick], int):
        other = trials.run(best.reading.but("filler", 1 - pick))
        tables = [trial.found.best and trial.found.best.values for trial in (best, other)]
        if (
            tables[0] != tables[1]
            or other.attempt.rig.session.calls != best.attempt.rig.session.calls
        ):
            raise Undrivable(f"we cannot tell what `{invented[0]}` is", override_for(invented))


def _extents(trial: Trial) -> tuple[int | None, int | None]:
    """The table's numbers of states and actions, where its size is fixed when it is made."""
    table = trial.found.best
    if table is None:
        return None, None
    is_sparse = isinstance(table.track.table, dict)
    rows = table.track.table.values() if is_sparse else [()]
    is_full = table.layout.has_actions and not any(isinstance(row, dict | float) for row in rows)
    plain = table.layout.parts.count("s") == 1 or table.layout.columns
    return (
        table.extent("s") if plain and not is_sparse else None,
        table.extent("a") if is_full else None,
    )


def _pin_sizes(trials: Trials, best: Trial) -> Trial:
    """Run with other sizes, to see whether the table and the actions follow them."""
    pins = best.pins
    if pins.n_actions is None or pins.n_states is None:
        other = trials.run(best.reading, replace(pins, n_states=pins.n_states or 8), n_actions=3)
        (states, actions), (other_states, other_actions) = _extents(best), _extents(other)
        if pins.n_states is None and states is not None and states == other_states:
            pins = replace(pins, n_states=states)
        if pins.n_actions is None and actions is not None and actions == other_actions:
            pins = replace(pins, n_actions=actions)
        elif pins.n_actions is None and not other.works and 4 in trials.shape.code.numbers:
            pins = replace(pins, n_actions=4)
    if best.reading.own is None and (width := _extents(best)[1]) and pins.n_actions:
        pins = replace(pins, n_actions=max(width, pins.n_actions))
    return _with_pins(trials, best, pins)


def _with_pins(trials: Trials, best: Trial, pins: Pins) -> Trial:
    if pins == best.pins:
        return best
    pinned = trials.run(best.reading, pins)
    return pinned if pinned.works else best


def _pin_terminal_rows(trials: Trials, best: Trial) -> Trial:
    """A table that starts at zero in only some rows says which states it takes to be terminal."""
    table, session = best.found.best, best.attempt.rig.session
    if table is None or best.reading.own or best.attempt.rig.given or not best.found.watched:
        return best
    rows: dict[int, bool] = {}
    for key, value in table.track.initial.items():
        if (state := session.states.index.get(table.layout.part(key, "s"))) is not None:
            rows[state] = rows.get(state, False) or value != 0
    zeroed = tuple(state for state, is_set in sorted(rows.items()) if not is_set)
    if not zeroed or len(zeroed) > len(rows) / 2:
        return best
    live = tuple(state for state in sorted(rows) if state not in zeroed)[:4]
    pins = replace(best.pins, n_states=len(session.states), live=live, terminal=zeroed)
    return _with_pins(trials, best, pins)


def _find_least_epsilon(trials: Trials, best: Trial) -> None:
    rig = best.attempt.rig
    if "epsilon" in rig.sets | rig.guessed:
        refuses = not trials.run(best.reading, best.pins, epsilon=0.0, episodes=1).attempt.ran
        best.reading.picks["least ε"] = int(refuses)
