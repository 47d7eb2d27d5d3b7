"""Judges a learner that moves along its features, or along a trace of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tdcheck.backups import endings, misfits
from tdcheck.backups.directions import Directions, TraceFit
from tdcheck.backups.errors import FEWEST
from tdcheck.backups.ruling import Ruling, shown
from tdcheck.backups.signs import idle_step_size, is_named_off_policy
from tdcheck.backups.vectors import (
    change,
    combined,
    dot,
    is_near,
    largest,
    ratio,
)
from tdcheck.backups.walk import Walk
from tdcheck.interpret.moves import share
from tdcheck.model.backups import Backup
from tdcheck.reference.rules import watkins_decay


def step_sizes(backups: Sequence[Backup]) -> list[float] | None:
    """If each update is along the features alone."""
    found = [ratio(b.direction, b.features) for b in backups if b.features or b.direction]
    return None if None in found else [alpha for alpha in found if alpha]


def check_step_sizes(ruling: Ruling, walk: Walk, alphas: Sequence[float]) -> None:
    last = walk.backups[-1]
    if max(alphas) < 0:
        seen = f"With {shown(last)}, it moved the value by {alphas[-1]:.4g}·δ."
        ruling.observe("error-sign", last, seen)
    elif min(alphas) < 0 or (walk.is_tabular and max(alphas) > 1 + 1e-6):
        ruling.puzzle("update", f"its step size ranges from {min(alphas):.4g} to {max(alphas):.4g}")
    elif (
        walk.is_tabular and is_near(min(alphas), 1) and (idle := idle_step_size(ruling.ledger.held))
    ):
        ruling.puzzle("update", f"its step size is 1, though `{idle}` is not")
    ruling.step_sizes, ruling.findings.inferred["alpha"] = alphas, round(alphas[0], 6)
    if not is_near(min(alphas), max(alphas)):
        ruling.findings.note("alpha-schedule")


def check(ruling: Ruling, walk: Walk, gamma: float) -> None:
    backups = walk.backups
    last_steps = endings.boundaries(ruling, walk)
    if len(again := [backup for backup in backups if backup.is_recomputed]) >= FEWEST:
        seen = f"In {len(again)} steps, later weights got another error than the first did."
        ruling.observe("error-recomputed", again[-1], seen)
    if (alphas := step_sizes(backups)) and _is_own_trace(ruling, walk, alphas, gamma):
        ruling.memory = "trace"
        seen = "Its step size at each visit is α times that entry's own trace."
        return ruling.observe("trace-not-applied", backups[-1], seen)
    if alphas:
        check_step_sizes(ruling, walk, alphas)
        return _check_remainders(ruling, walk, None)
    if _names_gradient(ruling, walk):
        return None
    ruling.memory = "trace"
    directions = Directions(
        walk, {*last_steps, *walk.ends, *(t for t, x in enumerate(walk.links) if not x)}
    )
    if (fit := directions.fit()) is None:
        return misfits.name(ruling, walk, directions, gamma)
    if sum(how == "kept" for how in fit.carried.values()) < 2:  # then any decay would fit
        return ruling.puzzle("update", "some of its updates are not along its features")
    ruling.findings.note(f"{fit.rule.kind}-traces", *sorted(fit.variants))
    ruling.findings.inferred["lambda"] = round(fit.rule.decay / gamma, 6)
    check_step_sizes(ruling, walk, fit.alphas)
    misfits.check_decay(ruling, fit.rule.decay, gamma)
    _check_order(ruling, fit)
    _check_remainders(ruling, walk, fit)
    if not again:
        _check_cuts(ruling, walk, fit)
    kept = [t for t in last_steps if fit.carried.get(t + 1) == "kept"]
    breaks = last_steps | {t for t, link in enumerate(walk.links) if link is False}
    kinds = {walk.ends.get(t) for t in kept}
    cleared = {walk.ends.get(t) for t in last_steps if fit.carried.get(t + 1) == "cleared"}
    # One end is enough if it valued no future, and its loop began anew.
    is_sure = not walk.is_tabular and any(t in walk.laps and not backups[t].ahead for t in kept)
    if (len(kept) >= 2 or is_sure) and (
        kinds - cleared or (ruling.target == "best" and None not in kinds)
    ):
        ruling.observe(
            "trace-not-cleared", backups[kept[0] + 1], misfits.NOT_CLEARED.format(len(kept))
        )
    elif share(fit.carried[t + 1] == "kept" for t in breaks if t + 1 in fit.carried) > 0.2:
        ruling.puzzle("terminal", "its trace went on where an episode seems to have ended")
    return None


def _is_own_trace(ruling: Ruling, walk: Walk, alphas: Sequence[float], gamma: float) -> bool:
    """Whether the step sizes are those of an accumulating trace, read at the entry just visited."""
    if not walk.is_tabular or len(alphas) != len(walk.backups) or is_near(min(alphas), max(alphas)):
        return False
    ends = endings.boundaries(ruling, walk) | walk.ends.keys()

    def fits(decay: float, is_cleared: bool) -> bool:
        marks: dict[int, tuple[int, float]] = {}
        for t, backup in enumerate(walk.backups):
            then, trace = marks.get(cell := min(backup.features), (t, 0.0))
            marks[cell] = t, 1 + trace * decay ** (t - then)
            if not is_near(alphas[t], alphas[0] * marks[cell][1]):
                return False
            marks = {} if is_cleared and t in ends else marks
        return True

    held = {value for value in ruling.ledger.held.values() if 0 < value <= 1}
    return any(fits(gamma * lam, is_cleared) for lam in held for is_cleared in (True, False))


def _names_gradient(ruling: Ruling, walk: Walk) -> bool:
    backups = [walk.backups[t] for t in walk.inner]
    last = backups[-1]
    full = ((b.direction, combined((1, b.features), (-1, b.ahead))) for b in backups)
    if all(ratio(u, along) or largest(along) < 1e-9 for u, along in full):
        ruling.observe("full-gradient", last, "Each update was along x − γ·x′.")
    elif all(_is_along_next(backup) for backup in backups):
        fault = "wrong-entry" if walk.is_tabular else "gradient-of-next-state"
        ruling.observe(fault, last, "Each update went to the state that the step reached.")
    elif not walk.is_tabular and _ignores_features(backups):
        ruling.observe("features-left-out", last, "Each update moved all its weights alike.")
    return ruling.is_closed


def _ignores_features(backups: Sequence[Backup]) -> bool:
    """It moves whole blocks of weights alike, one for each action at most, whatever the state."""
    blocks = {frozenset(backup.direction) for backup in backups}
    are_apart = sum(map(len, blocks)) == len(frozenset().union(*blocks))
    is_telling = any(ratio(b.direction, b.features) is None for b in backups)
    return (
        are_apart
        and is_telling
        and all(
            b.direction.keys() >= b.features.keys() and len(set(b.direction.values())) == 1
            for b in backups
        )
    )


def _is_along_next(backup: Backup) -> bool:
    ahead = (backup.ahead, *(option.features for option in backup.options))
    return any(ratio(backup.direction, each) for each in ahead)


def _check_order(ruling: Ruling, fit: TraceFit) -> None:
    """A trace that fades between being marked and being used only seems to shrink α."""
    held, alpha, decay = ruling.ledger.held.values(), fit.alphas[0], fit.rule.decay
    shares = [alpha * parts for parts in range(1, 65)]  # it may be divided among tilings
    is_held = any(is_near(each, value) for each in shares for value in held if 0 < value < 1)
    is_steady = is_near(min(fit.alphas), max(fit.alphas))
    if is_steady and not is_held and any(is_near(alpha / decay, v) for v in held if 0 < v < 1):
        seen = f"The step just taken gets {decay:.4g}·α of its own error, not α."
        ruling.observe("trace-faded-early", ruling.ledger.backups[-1], seen)


def _check_remainders(ruling: Ruling, walk: Walk, fit: TraceFit | None) -> None:
    """Only true online methods change the weights by more than α·δ·z."""
    backups = walk.backups
    if "error-recomputed" in (fault.id for fault in ruling.findings.faults):
        return None
    if not any(backup.remainder for backup in backups):
        return _check_values_follow(ruling, walk)
    if fit and fit.rule.kind != "dutch":
        return ruling.puzzle("update", "it corrects as true online methods do, with no dutch trace")
    rounding = 1e-5 * max(abs(backup.value) for backup in backups) + 1e-9
    alphas = dict(
        zip(reversed(range(len(backups))), reversed(fit.alphas if fit else []), strict=False)
    )
    for t in walk.inner:
        before, now = backups[t], backups[t + 1]
        alpha = alphas.get(t + 1) or ratio(now.direction, now.features)
        if (gamma := walk.played[t]) and alpha:
            # V − V_old, as it is and as the code read it; the two usual forms differ in that.
            drift, read = dot(now.features, change(before)), now.value - before.value_ahead / gamma
            right = combined((read, now.direction), (-alpha * drift, now.features))
            slack = 1e-4 * largest(change(now)) + rounding
            if largest(combined((1.0, right), (-1.0, now.remainder))) > slack:
                return ruling.puzzle("update", f"with {shown(now)}, it did not add just α·δ·z")
    ruling.memory = "true-online"
    return None


def _check_values_follow(ruling: Ruling, walk: Walk) -> None:
    """Each value read is the one that the update before it left."""
    backups, strays, changed = walk.backups, 0, 0
    for t in walk.inner:
        before, now, option = backups[t], backups[t + walk.lag], walk.reached[t]
        earlier = option.value if option else before.value_ahead / (walk.played[t] or 1.0)
        moved = dot(now.features, change(before))
        strays += abs(earlier + moved - now.value) > 1e-4 * (abs(earlier) + abs(moved)) + 1e-7
        changed += not is_near(earlier, now.value) and bool(walk.played[t])
    if strays > 2 and not changed and ruling.target in ("state", "played"):
        ruling.findings.note("value-carried-over")
    elif strays > 2:
        ruling.puzzle("update", "it reads other values than its last update left")


def _check_cuts(ruling: Ruling, walk: Walk, fit: TraceFit) -> None:
    carried = {t: c for t in walk.inner if (c := fit.carried.get(t + 1, "either")) != "either"}
    cut = [t for t, how in carried.items() if how == "cleared"]
    if ruling.target != "best" and not cut:
        return
    # Whether the action after each step was greedy: by the values before the update, and after it.
    greedy = {t: found for t in walk.inner if (found := _is_greedy(walk, t))}
    explored = [t for t in carried if greedy.get(t) == {False}]
    last = walk.backups[(cut or walk.inner)[-1]]
    missed = [t for t in explored if carried[t] == "kept"]
    sure = [t for t in carried if greedy.get(t) == {True}]
    # Where the world says when episodes end, no cut is one of those.
    is_by_chance = bool(walk.world and walk.ends) and len({*sure} & {*cut}) >= 3
    is_by_chance &= len(missed) >= max(FEWEST, len(explored) / 3)
    if ruling.target != "best":
        is_as_watkins = not missed and len({*sure} & {*cut}) < 0.1 * len(sure)
        # Any other method may shorten its λ as it likes.
        is_meant_to_be = is_named_off_policy(ruling.ledger.places[0])
        if len(explored) >= FEWEST and is_as_watkins and is_meant_to_be:
            seen = f"It did so before all {len(explored)} actions that were not greedy."
            ruling.observe("trace-cut-on-policy", last, seen)
        elif cut and (walk.ends or len(cut) > 0.02 * len(carried)):
            ruling.puzzle("update", "it clears its trace within episodes, though it is on-policy")
    elif not cut:
        ruling.findings.note(*["naive-traces"] * bool(missed))
    elif not missed:
        return
    elif len(missed) == len(explored) >= 3 and all(carried[t] == "cleared" for t in sure):
        seen = f"It kept its trace before all {len(missed)} actions that were not greedy."
        ruling.observe("trace-cut-inverted", last, seen)
    elif len(missed) >= 2 and _is_cut_late(walk, carried, greedy):
        seen = f"{len(missed)} times the error of an exploring action reached the steps before it."
        ruling.observe("trace-cut-late", last, seen)
    elif (
        len(missed) >= 3
        and len(cut) >= FEWEST
        and (_is_cut_across_states(walk, carried) or is_by_chance)
    ):
        seen = f"It kept its trace before {len(missed)} actions that were not greedy."
        ruling.observe("trace-cut-mismatched", last, seen)
    else:
        ruling.puzzle("update", "it cuts its trace, but not before each action that is not greedy")


def _is_greedy(walk: Walk, t: int) -> set[bool]:
    backup, taken = walk.backups[t], walk.reached[t]
    if taken is None:
        return set()
    moved, action = change(backup), backup.options.index(taken)
    before = [option.value for option in backup.options]
    after = [option.value + dot(option.features, moved) for option in backup.options]
    found = {bool(watkins_decay(row, action, 1.0)) for row in (before, after)}
    return found | {True for row in (before, after) if is_near(row[action], max(row))}


def _is_cut_across_states(walk: Walk, carried: Mapping[int, str]) -> bool:
    """Whether it goes on only where the action played has the place of the next state's best."""
    agreements = []
    for t, how in carried.items():
        backup = walk.backups[t]
        values, places = [o.value for o in backup.options], [*backup.row]
        if len(places) == len(values) > 1 and values.count(max(values)) == 1:
            is_alike = places[values.index(max(values))] in backup.features
            agreements.append(is_alike == (how == "kept"))
    return len(agreements) >= 2 * FEWEST and all(agreements)


def _is_cut_late(walk: Walk, carried: Mapping[int, str], greedy: dict[int, set[bool]]) -> bool:
    late = [t for t in carried if greedy.get(t - 1) == {False}]
    usual = [t for t in carried if greedy.get(t - 1) == {True} and carried[t] == "kept"]
    return len(late) >= 3 and all(carried[t] == "cleared" for t in late) and len(usual) >= 3
