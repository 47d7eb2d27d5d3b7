"""Judges a learner that also plans: each planned backup must come from steps that it has taken."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import pairwise
from statistics import fmean, median
from typing import NamedTuple

from tdcheck.backups import errors
from tdcheck.backups.ruling import Ruling, shown
from tdcheck.backups.vectors import is_near
from tdcheck.backups.walk import Walk
from tdcheck.model.backups import Backup
from tdcheck.model.own_run import Stream
from tdcheck.reference.rules import move_toward, reward_with_bonus

_LONGEST_PERIOD = 201
_SAMPLE = 200
_SWAPPED = "In several states it planned one action with the outcome that another had had."


class Planned(NamedTuple):
    backup: Backup
    tried: Sequence[Backup]  # the real steps from its pair so far
    last: Backup  # the last real step of all
    now: int  # in real steps
    elapsed: int  # since its pair was tried
    arrivals: Sequence[Backup]  # the real steps that led to its state
    departures: Sequence[Backup]  # and those that left it
    has_ended: bool  # its pair's last real step valued no future, and the next began elsewhere


def real_steps(backups: Sequence[Backup], streams: Sequence[Stream]) -> list[int] | None:
    """The backups that follow the world's steps, if those between them are many."""
    best, most = None, 0.0
    for real in _partitions(backups, streams):
        walk = Walk([backups[t] for t in real[:_SAMPLE]])
        if errors.FEWEST <= len(real) < 0.95 * len(backups) and walk.strength > 0.7:
            moves = len({min(backup.row, default=0) for backup in walk.backups}) > 2
            if moves and (score := walk.strength + 0.3 * len(real) / len(backups)) > most:
                best, most = real, score
    return best


def after_answers(backups: Sequence[Backup], streams: Sequence[Stream]) -> Iterator[list[int]]:
    """For each stream, the first backups after its answers."""
    for stream in streams:
        answers = [bisect_right(stream.times, backup.time) for backup in backups]
        yield [t for t, i in enumerate(answers) if i > (answers[t - 1] if t else 0)]


def _partitions(backups: Sequence[Backup], streams: Sequence[Stream]) -> Iterator[list[int]]:
    yield from after_answers(backups, streams)
    for place in {backup.place for backup in backups}:
        yield [t for t, backup in enumerate(backups) if backup.place == place]
    for period in range(2, min(_LONGEST_PERIOD, len(backups) // errors.FEWEST) + 1):
        if Walk(backups[::period][:12]).strength > 0.6:
            yield list(range(0, len(backups), period))


def follows_its_plans(backups: Sequence[Backup], streams: Sequence[Stream]) -> Backup | None:
    """A real step, if they all start where the planning before them left off."""
    for real in after_answers(backups, streams):
        steps = [(backups[a], backups[b - 1], backups[b]) for a, b in pairwise(real) if b > a + 1]
        strays = [(plan, new) for old, plan, new in steps if not _reaches(old, new)]
        followed = [new for plan, new in strays if _reaches(plan, new)]
        is_usual = len(followed) > max(3 * errors.FEWEST, 0.8 * len(strays), len(steps) / 3)
        if is_usual and _repeats_earlier(backups, real):
            return followed[-1]
    return None


def of_another_entry(backups: Sequence[Backup], real: Sequence[int]) -> Backup | None:
    """A planned update, if most move another entry than they read, and one is the real step's."""
    planned = [each for each in _planned(backups, real) if each.backup.features]
    odd = [e for e in planned if e.backup.direction.keys() != e.backup.features.keys()]
    is_mixed = all(_pair(e.last) in (*e.backup.features, *e.backup.direction) for e in odd)
    # A trace would move the real step's entry too.
    is_apart = all(backups[t].direction.keys() == backups[t].features.keys() for t in real)
    is_usual = len(odd) > max(3 * errors.FEWEST, len(planned) / 3)
    return odd[-1].backup if is_mixed and is_apart and is_usual else None


def _reaches(one: Backup, other: Backup) -> bool:
    return any(_pair(other) in option.features for option in one.options)


def _repeats_earlier(backups: Sequence[Backup], real: Sequence[int]) -> bool:
    """Whether the backups between the real ones are of steps taken before, drawn in no order."""
    planned = list(_planned(backups, real))
    are_known = all(any(_repeats(p.backup, step) for step in p.tried) for p in planned)
    return are_known and Walk([each.backup for each in planned]).strength < 0.7


def _pair(backup: Backup) -> int:
    return min(backup.features, default=-1)


def _state(backup: Backup) -> int:
    return min(backup.row, default=-1)


def _next_state(backup: Backup) -> int | None:
    return min((c for o in backup.options for c in o.features), default=None)


def _leads_as(planned: Backup, real: Backup) -> bool:
    if planned.ahead and real.ahead:
        cells = {cell for option in real.options for cell in option.features}
        return any(not cells.isdisjoint(option.features) for option in planned.options)
    # Only one of the two may mask the end, if the value there is 0 anyway.
    return not (planned.value_ahead or (real.ahead and real.value_ahead))


def _repeats(planned: Backup, real: Backup) -> bool:
    return is_near(planned.reward, real.reward) and _leads_as(planned, real)


def _stays(planned: Backup) -> bool:
    return _reaches(planned, planned)


def _planned(backups: Sequence[Backup], real: Sequence[int]) -> Iterator[Planned]:
    tried: defaultdict[int, tuple[Backup, ...]] = defaultdict(tuple)
    arrivals: defaultdict[int | None, tuple[Backup, ...]] = defaultdict(tuple)
    departures: defaultdict[int, tuple[Backup, ...]] = defaultdict(tuple)
    times, now, last = dict[int, int](), 0, None
    is_real, sequels = set(real), dict[int, int]()
    following = {t: _state(backups[later]) for t, later in pairwise(real)}
    for t, backup in enumerate(backups):
        pair = _pair(backup)
        if t in is_real:
            now, last = now + 1, backup
            tried[pair] += (backup,)
            arrivals[_next_state(backup)] += (backup,)
            departures[_state(backup)] += (backup,)
            times[pair], sequels[pair] = now, following.get(t, -1)
        elif last:
            elapsed = now - times.get(pair, 0)
            is_left = sequels.get(pair) not in (_next_state(backup), None)
            has_ended = is_left and not tried[pair][-1].ahead
            met = arrivals[_state(backup)], departures[_state(backup)]
            yield Planned(backup, tried[pair], last, now, elapsed, *met, has_ended)


def check(ruling: Ruling, real: Sequence[int], gamma: float) -> None:
    backups = ruling.ledger.backups
    planned = list(_planned(backups, real))
    for each in (each.backup for each in planned if each.backup.ahead):
        if not is_near(found := errors.discount(each, each.options, "best") or 0.0, gamma):
            if is_near(found, 1) and all(
                p.backup.place not in _places(backups, real) for p in planned
            ):
                return ruling.observe("gamma-missing", each, f"In planning {shown(each)}.")
            if all(errors.is_of_same_action(p.backup) for p in planned if p.backup.ahead):
                return ruling.observe(
                    "bootstraps-from-same-action", each, f"In planning {shown(each)}."
                )
            return ruling.puzzle("update", f"in planning {shown(each)}, unlike its real steps")
    known = [each for each in planned if each.tried]
    untried = [each for each in planned if not each.tried]
    if _check_tried(ruling, known, untried) and untried:
        _check_untried(ruling, untried)
    if not ruling.is_closed:
        _check_breadth(ruling, real)
    if not ruling.is_closed:
        _check_draws(ruling, real)
    return None


def _check_draws(ruling: Ruling, real: Sequence[int]) -> None:
    backups = ruling.ledger.backups
    rounds = [backups[start + 1 : end] for start, end in pairwise(real) if end - start > 3]
    pairs = [{*map(_pair, planned)} for planned in rounds]
    is_drawn = len({min(each) for each in pairs}) > errors.FEWEST
    if is_drawn and len(rounds) > 3 * errors.FEWEST and all(len(each) == 1 for each in pairs):
        seen = f"After each of {len(rounds)} real steps, all its planned updates were of one pair."
        ruling.findings.warn("plans-one-pair", evidence=[seen])


def _check_breadth(ruling: Ruling, real: Sequence[int]) -> None:
    """Right code may plan its last step again, or its best actions, so those tell nothing."""
    backups, is_real, telling = ruling.ledger.backups, set(real), list[Backup]()
    latest, tried, here = dict[int, int](), defaultdict[int, set[int]](set), -1
    for t, backup in enumerate(backups):
        state, pair = _state(backup), _pair(backup)
        if t in is_real:
            latest[here := state] = pair
            tried[state].add(pair)
        elif latest.get(state) != pair:
            return
        elif state != here and any(
            backup.row.get(other, -math.inf) >= backup.value for other in tried[state] - {pair}
        ):
            telling.append(backup)
    if len(telling) > 5 * errors.FEWEST and len({*map(_state, telling)}) > 2:
        seen = f"All {len(backups) - len(real)} planned updates were of a state's latest action."
        ruling.observe("model-forgets", telling[-1], seen)


def _places(backups: Sequence[Backup], real: Sequence[int]) -> set[int]:
    return {backups[t].place for t in real}


def _check_tried(ruling: Ruling, known: Sequence[Planned], untried: Sequence[Planned]) -> bool:
    strays = [each for each in known if not _repeats(each.backup, each.tried[-1])]
    if not strays:
        return True
    stray = strays[-1]
    seen = f"It planned with {shown(stray.backup)}, where that pair's last real step had "
    seen += f"{shown(stray.tried[-1])}."
    if len(strays) >= 30 and all(_repeats(each.backup, each.tried[0]) for each in known):
        ruling.observe("stale-model", stray.backup, seen)
    elif all(any(_repeats(each.backup, step) for step in each.tried[::-1]) for each in strays):
        ruling.memory = "steps"
    elif any(all(_is_averaged(each, mean) for each in known) for mean in _means(ruling)):
        ruling.findings.note("averaged-model")
    elif (len(strays) >= 3 and any(all(map(mixes, known)) for mixes in _MIX_UPS)) or (
        len(strays) >= 3 * errors.FEWEST and all(map(_has_real_action, (*known, *untried)))
    ):
        ruling.observe("plans-with-real-step", stray.backup, seen)
    elif len(strays) >= 3 and _are_misfiled((*known, *untried)):
        ruling.observe("model-wrong-entry", stray.backup, seen)
    elif len(strays) >= 3 * errors.FEWEST and all(map(_keeps_its_state, known)):
        ruling.observe("bootstraps-from-same-state", stray.backup, seen)
    elif swapped := _of_other_actions((*known, *untried)):
        ruling.observe("model-wrong-action", swapped, _SWAPPED)
    elif all(is_near(e.backup.reward, e.tried[-1].reward) and e.has_ended for e in strays):
        ruling.observe("terminal-value-not-zero", stray.backup, seen)
    elif all(_leads_as(each.backup, each.tried[-1]) for each in known):
        _check_bonus(ruling, known, seen)
    else:
        ruling.puzzle("update", f"{seen[0].lower()}{seen[1:-1]}")
    return not ruling.is_closed


Mean = Callable[[Sequence[float]], float]


def _means(ruling: Ruling) -> Iterator[Mean]:
    """Of a pair's rewards: their mean, or one that favours the latest."""
    yield fmean
    for size in {each for each in ruling.ledger.held.values() if 0 < each < 1}:
        step = partial(move_toward, step_size=size)
        yield from (partial(reduce, step), lambda paid, step=step: reduce(step, paid, 0.0))


def _is_averaged(each: Planned, mean: Mean) -> bool:
    """Whether it leads where its pair has led, for the pair's mean reward, or that outcome's."""
    alike = [step for step in each.tried if _leads_as(each.backup, step)]
    means = (mean([step.reward for step in steps]) for steps in (each.tried, alike))
    return bool(alike) and any(is_near(each.backup.reward, paid) for paid in means)


def _are_misfiled(planned: Sequence[Planned]) -> bool:
    """Steps that are filed where they led give pairs that were never tried there."""
    ahead = [each for each in planned if each.backup.ahead]
    are_arrivals = all(
        _stays(e.backup) and any(_repeats(e.backup, s) for s in e.arrivals) for e in ahead
    )
    return are_arrivals and not all(each.tried for each in ahead)


def _keeps_its_state(each: Planned) -> bool:
    backup, real = each.backup, each.tried[-1]
    return is_near(backup.reward, real.reward) and (_stays(backup) if real.ahead else True)


def _has_real_action(each: Planned) -> bool:
    """With the outcome of any action of its state."""
    is_alike = errors.column(each.backup) == errors.column(each.last)
    return is_alike and any(_repeats(each.backup, step) for step in each.departures)


def _of_other_actions(planned: Sequence[Planned]) -> Backup | None:
    """One, if all that go where their pair never led go where another action of the state did."""
    moving = (each for each in planned if each.backup.ahead and not _stays(each.backup))
    odd = [e for e in moving if not any(_leads_as(e.backup, step) for step in e.tried)]
    is_so = all(any(s.ahead and _leads_as(e.backup, s) for s in e.departures) for e in odd)
    # A model of where a state leads, whatever is done there, would do so for every action.
    columns = {list(e.backup.row).index(_pair(e.backup)) for e in odd if e.backup.row}
    is_usual = len({_state(each.backup) for each in odd}) > 3
    return odd[-1].backup if is_so and is_usual and len(columns) == 1 else None


_MIX_UPS: tuple[Callable[[Planned], bool], ...] = (
    lambda p: is_near(p.backup.reward, p.last.reward) and _leads_as(p.backup, p.tried[-1]),
    lambda p: is_near(p.backup.reward, p.tried[-1].reward) and _leads_as(p.backup, p.last),
    lambda p: (
        is_near(p.backup.reward, p.tried[-1].reward)
        and bool(p.backup.ahead) == bool(p.last.ahead)
        and (not (p.backup.ahead and p.tried[-1].ahead) or _leads_as(p.backup, p.tried[-1]))
    ),
)


def _check_bonus(ruling: Ruling, known: Sequence[Planned], seen: str) -> None:
    def pays(elapsed: Callable[[Planned], float]) -> float | None:
        """κ, for a clock that may tick before or after the step."""
        for offset in (0, 1, -1):
            times = [max(0, elapsed(each) + offset) for each in known]
            extras = [each.backup.reward - each.tried[-1].reward for each in known]
            kappa = median(
                [e / math.sqrt(t) for e, t in zip(extras, times, strict=True) if t] or [0]
            )
            right = (reward_with_bonus(0.0, kappa, int(t)) for t in times)
            if kappa > 0 and all(map(is_near, extras, right)):
                return kappa
        return None

    ruling.memory, last = "clock", known[-1].backup
    if kappa := pays(lambda each: each.elapsed):
        ruling.findings.inferred["kappa"] = round(kappa, 9)
    elif pays(lambda each: each.now) or pays(lambda each: each.now - each.elapsed):
        ruling.observe("stale-clock", last, seen)
    elif any(pays(lambda each, o=o: (each.elapsed + o) ** 2) for o in (0, 1)):  # type: ignore[misc]
        ruling.observe("bonus-not-rooted", last, seen)
    else:
        ruling.puzzle("update", f"{seen[0].lower()}{seen[1:-1]}")


def _check_untried(ruling: Ruling, untried: Sequence[Planned]) -> None:
    kappa, last = ruling.findings.inferred.get("kappa", 0.0), untried[-1].backup

    def is_idle(each: Planned) -> bool:
        most = reward_with_bonus(0.0, kappa * 1.001, each.now + 2)
        return 0 <= each.backup.reward <= most

    states = {_state(each.backup) for each in untried}
    reached = {_next_state(each.backup) for each in untried}
    if all(_stays(each.backup) and is_idle(each) for each in untried):
        ruling.findings.note("untried-pairs-stay")
    elif len(states) >= 3 and len(reached - {None}) == 1 and all(map(is_idle, untried)):
        seen = f"{len(untried)} planned updates, in {len(states)} states, were of such pairs."
        ruling.observe("plans-untried-pairs", last, seen)
    elif len(states) >= 3 and _are_misfiled(untried):
        ruling.observe("model-wrong-entry", last, "Each planned step led back to its own state.")
    elif swapped := _of_other_actions(untried):
        ruling.observe("model-wrong-action", swapped, _SWAPPED)
    else:
        ruling.puzzle("update", f"it planned a pair that it had not tried: {shown(last)}")
