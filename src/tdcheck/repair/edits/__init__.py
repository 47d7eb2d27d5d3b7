"""The edits worth trying for each fault, the likeliest first."""

from __future__ import annotations

import ast
from itertools import chain, islice, zip_longest

from tdcheck.repair.edits import (
    acting,
    crashes,
    endings,
    general,
    next_values,
    on_policy,
    returns,
    traces,
    updates,
)
from tdcheck.repair.edits.general import Changes, Editor, calling
from tdcheck.repair.index import Splice
from tdcheck.repair.suspects import Suspects

MOST_OF_A_KIND = 8
_GREATEST = calling(min="max", argmin="argmax", idxmin="idxmax", amin="amax")
_OFF_BY_ONE = (
    general.stray_ones,
    general.exponents,
    general.bounds,
    general.indexes,
    general.widened,
)

_EDITORS: dict[str, tuple[Editor, ...]] = {
    "gamma-missing": (updates.discounted, general.passed_on, updates.given_values),
    "gamma-misplaced": (updates.maximum_closed, updates.discount_moved, general.exponents),
    "gamma-not-multiplied": (updates.discount_multiplied,),
    "alpha-gamma-swapped": (updates.rates_swapped,),
    "parameter-ignored": (general.passed_on, updates.given_values, updates.discounted),
    "zero-taken-for-missing action-zero-falsy": (general.none_for_false,),
    "old-value-not-subtracted terminal-error-incomplete": (
        updates.old_subtracted,
        updates.rewritten,
    ),
    "old-value-subtracted-twice": (updates.old_not_subtracted, updates.rewritten),
    "old-value-dropped old-value-added-twice": (general.accumulating, updates.rewritten),
    "alpha-misplaced parentheses-misplaced wrong-weights": (updates.rewritten,),
    "terminal-step-size-missing": (endings.last_value_learned, updates.rewritten),
    "whole-row-updated": (updates.one_entry,),
    "error-sign bootstrap-subtracted": (general.operators, updates.rewritten),
    "reward-missing": (updates.reward_added,),
    "first-update-reward-only": (updates.first_update_like_the_rest,),
    "zero-reward-skipped": (updates.whatever_the_reward,),
    "shared-rows": (updates.own_rows,),
    "integer-table integer-returns no-learning": (updates.floats,),
    "wrong-result": (updates.table_returned,),
    "min-for-max worst-action worst-policy wrong-policy": (_GREATEST, general.flipped),
    "argmax-for-max": (calling(argmax="max", idxmax="max"),),
    "max-starts-at-zero negative-rows": (general.from_minus_infinity,),
    "bootstraps-from-same-state argmax-at-same-state weights-from-same-state": (
        next_values.advanced,
    ),
    "bootstraps-from-same-action": (
        next_values.whole_row_of_max,
        next_values.advanced,
        next_values.whole_row,
    ),
    "other-algorithm": (next_values.played_entry, next_values.whole_row),
    "initial-values-ignored": (updates.given_table,),
    "one-table-behaviour": (next_values.both_tables,),
    "max-omits-action": (
        next_values.row_for_its_entries,
        returns.unsliced,
        general.stray_ones,
        general.bounds,
    ),
    "wrong-old-value": (next_values.old_entry_read,),
    "next-state-half-updated max-over-states": (next_values.next_row_read,),
    "total-for-reward": (updates.reward_for_total,),
    "terminal-mask-inverted": (endings.mask_inverted,),
    "last-step-only": (updates.into_the_loop,),
    "immediate-reward-only": (returns.return_accumulated, returns.later_rewards_added),
    "rewards-shifted": (returns.return_advanced_first,),
    "rewards-undiscounted": (updates.discounted,),
    "probabilities-missing": (returns.outcomes_weighted,),
    "trace-not-cleared": (traces.cleared,),
    "trace-decay-wrong": (traces.decayed_by_both,),
    "trace-applied-twice": (general.each_once,),
    "whole-number-coin normal-coin": (acting.fraction_drawn,),
    "wrong-entry": (next_values.not_advanced,),
    "greedy-weight-misplaced": (_GREATEST, next_values.advanced),
    "state-not-advanced next-state-not-reached": (next_values.state_advanced,),
    "max-of-other-table max-of-same-table tables-swapped": (
        next_values.other_table,
        next_values.another_alias,
    ),
    "plain-mean ties-overweighted": (next_values.expectation,),
    "epsilon-not-divided greedy-weight-wrong probabilities-not-normalised": (
        next_values.epsilon_divided,
        general.inverted_equality,
        general.accumulating,
    ),
    "next-action-redrawn": (
        on_policy.action_kept,
        on_policy.chosen_action_read,
        on_policy.action_promised,
    ),
    "terminal-value-not-zero": (endings.flag_passed, endings.masked, endings.zero_start),
    "terminated-ignored bootstraps-across-reset wrong-terminal": (
        endings.masked,
        endings.last_value_learned,
        updates.rewritten,
    ),
    "truncation-as-termination last-action-not-chosen": (endings.terminated_only,),
    "terminal-update-skipped": (
        endings.mask_narrowed,
        endings.left_after_updating,
        endings.last_update_added,
        endings.last_value_learned,
    ),
    "terminal-reward-dropped terminal-reward-twice": (endings.last_reward_kept,),
    "exploration-inverted": (acting.coin_flipped,),
    "action-never-explored invalid-action": (
        acting.every_action_drawn,
        acting.drawn_at_random,
        acting.number_of_actions_drawn,
    ),
    "uneven-exploration no-exploration fixed-action": (
        acting.drawn_at_random,
        acting.epsilon_unscaled,
        acting.coin_added,
    ),
    "explores-too-much explores-too-little": (acting.epsilon_unscaled, acting.coin_flipped),
    "not-greedy": (acting.all_equal, acting.coin_flipped, general.from_minus_infinity, _GREATEST),
    "ties-misplayed": (acting.tied_action, acting.all_equal),
    "stale-state stale-action": (
        on_policy.chosen_for_next,
        next_values.advanced,
        acting.action_advanced,
        next_values.state_advanced,
    ),
    "reseeded-exploration": (acting.seeded_once,),
    "unfair-coin episode-count step-skipped": (general.bounds, general.widened),
    "return-forwards exponents-reversed": (returns.backwards,),
    "returns-reversed": (returns.turned_around,),
    "repeated-visits-unrewarded": (returns.before_the_test,),
    "visits-keyed-by-state": (returns.visits_by_pair,),
    "last-visit": (returns.first_visits,),
    "buffer-not-cleared return-not-reset": (returns.cleared,),
    "long-episodes-cut": (returns.unsliced,),
    "ratio-wrong": (returns.inverted,),
    "count-off-by-one": (general.stray_ones, calling(ones="zeros")),
    "bootstrap-power": (returns.discounted_by_n, general.exponents),
    "exponents-off-by-one": (general.exponents,),
    "window-shifted window-short n-off-by-one bootstrap-step": _OFF_BY_ONE,
    "tail-not-flushed ratio-window": _OFF_BY_ONE,
    "short-episodes-skipped": (returns.window_flushed, *_OFF_BY_ONE),
    "stops-early": (returns.largest_change, general.flipped),
    "negative-values": (general.from_minus_infinity, returns.largest_change),
    "duplicates-overwritten first-outcome-only": (general.accumulating,),
    "reward-not-weighted": (returns.weighted,),
    "crash": (crashes.for_the_message,),
}
EDITORS = {fault: editors for faults, editors in _EDITORS.items() for fault in faults.split()}
# Never for a named fault: such an edit may pass by making the rest agree with the slip.
BLIND = (
    *(next_values.advanced, general.operators, general.accumulating, _GREATEST),
    *(updates.discounted, general.stray_ones, updates.rewritten),
)


def changes_for(fault: str, code: Suspects) -> Changes:
    """Those to code that does not lead to the fault come last."""
    far = []
    for change in (each for editor in EDITORS.get(fault, ()) for each in _with_twins(code, editor)):
        if is_near(change, code):
            yield change
        else:
            far.append(change)
    yield from far
    if fault == "wrong-update":
        yield from filter(None, chain(*zip_longest(*(_with_twins(code, each) for each in BLIND))))


def place_of(change: list[Splice], code: Suspects) -> ast.stmt | None:
    return code.index.at(change[0].piece.path, change[0].line)


def is_near(change: list[Splice], code: Suspects) -> bool:
    """It changes what leads to the fault, or something else in the same loop or function."""
    index, place = code.index, place_of(change, code)
    homes = [index.around(each, ast.For, ast.While, ast.FunctionDef) for each in code.seeds[:1]]
    is_beside = place is not None and any(home in homes for home in index.ancestors(place))
    return place in code.distance or is_beside


def _with_twins(code: Suspects, editor: Editor) -> Changes:
    distinct = dict.fromkeys(map(tuple, islice(editor(code), 4 * MOST_OF_A_KIND)))
    changes = [list(change) for change in distinct if change]
    for change in changes[:MOST_OF_A_KIND]:
        yield change
        if twins := [other for other in changes if _are_twins(code, change, other)]:
            yield list(chain(change, *twins))


def _are_twins(code: Suspects, change: list[Splice], other: list[Splice]) -> bool:
    """The same change to a like statement of the same function, as in Double Q's two branches."""
    index = code.index
    first, second = place_of(change, code), place_of(other, code)
    if not (first and second) or first is second or len(change) != len(other):
        return False

    def likeness(statement: ast.stmt, splice: Splice) -> object:
        nodes = [node for node in ast.walk(statement) if isinstance(node, ast.expr)]
        before = sum(index.span(node)[1] <= splice.start for node in nodes)
        kinds = [type(node) for node in nodes]
        return index.function(statement), kinds, before, splice.text[:2], len(splice.text.split())

    return likeness(first, change[0]) == likeness(second, other[0])
