"""The faults of a trace that no right rule gives. Each aspect of it is judged by itself."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise

import numpy as np

from tdcheck.backups import endings
from tdcheck.backups.directions import MISMARKINGS, Directions
from tdcheck.backups.errors import FEWEST
from tdcheck.backups.ruling import Ruling
from tdcheck.backups.signs import held_lambda
from tdcheck.backups.vectors import combined, dense, dot, is_near, is_same, numbering, ratio
from tdcheck.backups.walk import Walk
from tdcheck.model.backups import Backup, Ledger

NOT_CLEARED = "{} episodes began with what was left of the last one's trace."
_RECENT = 50  # steps
_SAMPLE = 300


def name(ruling: Ruling, walk: Walk, directions: Directions, gamma: float) -> None:
    last = walk.backups[walk.inner[-1]]
    if directions.fit(delay=1):
        ruling.observe("trace-marked-late", last, "Each error went to the steps before its own.")
    elif directions.fit(delay=-1):
        ruling.observe("trace-marks-next-step", last, "Each error went to the step after it too.")
    elif fit := directions.fit(kinds=_mismarkings(walk)):
        ruling.observe(fit.rule.kind, last, "That rule gives each of its updates.")
    elif walk.is_tabular and directions.fits_but_for_repeats():
        twice = next(backup for backup in walk.backups if backup.repeats)
        ruling.observe("trace-applied-twice", twice, "It is right until a pair is visited again.")
    elif unmarked := _unmarked_last_steps(walk):
        seen = f"At {len(unmarked)} last steps, the trace was still that of the step before."
        ruling.observe("trace-misses-last-step", unmarked[-1], seen)
    elif len(missed := list(_missed_steps(walk.backups))) >= FEWEST:
        seen = f"{len(missed)} errors moved other weights, and none of those that they were about."
        ruling.observe("trace-misses-step", missed[-1], seen)
    elif _moves_all_actions(walk):
        ruling.observe("whole-row-updated", last, "Each error went to all the actions alike.")
    else:
        ruling.puzzle("update", "its updates are along neither its features nor a trace of them")
        check_clearing(ruling, walk.backups, endings.boundaries(ruling, walk))
        _check_fading(ruling, walk, gamma)


def _mismarkings(walk: Walk) -> list[str]:
    """Only a true online method needs its dutch trace to be exact."""
    is_true_online = any(backup.remainder for backup in walk.backups)
    return [kind for kind in MISMARKINGS if is_true_online or kind != "dutch-trace-wrong"]


def check_clearing(ruling: Ruling, backups: Sequence[Backup], last_steps: Iterable[int]) -> None:
    """Whatever else it does, an episode's first error may not reach the episode before."""
    firsts = [t + 1 for t in sorted(last_steps) if t + 1 < len(backups)]
    kept = [t for t in firsts if _carries_on(backups[max(0, t - _RECENT) : t], backups[t])]
    if len(kept) >= max(3, 0.6 * len(firsts)):
        ruling.observe("trace-not-cleared", backups[kept[0]], NOT_CLEARED.format(len(kept)))


def _unmarked_last_steps(walk: Walk) -> list[Backup]:
    """Those with no next value, if each keeps the direction before it and all else is a trace."""
    backups = walk.backups
    ends = [t for t in range(1, len(backups)) if backups[t - 1].ahead and not backups[t].ahead]
    is_kept = all(ratio(backups[t].direction, backups[t - 1].direction) for t in ends)
    if len(ends) < 2 or not is_kept:
        return []
    others = Walk([backup for backup in backups if backup.ahead])
    breaks = {t for t, link in enumerate(others.links) if not link}
    return [backups[t] for t in ends] if Directions(others, breaks).fit() else []


def _missed_steps(backups: Sequence[Backup]) -> Iterator[Backup]:
    """A step size of 1/N may be 0 at a first visit, so only later ones count."""
    met = set[int]()
    for backup in backups:
        is_known = backup.features and met.issuperset(backup.features) and not backup.remainder
        if is_known and backup.direction and backup.direction.keys().isdisjoint(backup.features):
            yield backup
        met.update(backup.features)


def _carries_on(earlier: Sequence[Backup], first: Backup) -> bool:
    """Whether its error reaches back in proportion to the last trace that these weights had."""
    shared = (b for b in reversed(earlier) if not b.direction.keys().isdisjoint(first.direction))
    if (last := next(shared, None)) is None or ratio(first.direction, first.features):
        return False
    if len(cells := last.direction.keys() - first.features.keys()) > 1:
        before, after = ({c: b.direction.get(c, 0.0) for c in cells} for b in (last, first))
        return ratio(after, before) is not None
    vectors = first.direction, last.direction, first.features
    new, *parts = dense(vectors, numbering(vectors))
    trace, own = np.linalg.lstsq(np.transpose(parts), new, None)[0].tolist()
    fitted = combined((trace, last.direction), (own, first.features))
    return len(new) > 3 and min(trace, own) > 0 and is_same(fitted, first.direction)


def check_decay(ruling: Ruling, decay: float, gamma: float) -> None:
    last = ruling.ledger.backups[-1]
    seen = f"Its trace fades by {decay:.4g} at each step, with γ = {gamma:.4g}"
    named = held_lambda(ruling.ledger.held)
    if named and 0 < named[1] <= 1 and not is_near(decay, gamma * named[1]):
        # Many a variable holds 1, so for that it takes a name that could be λ's.
        others = [v for n, v in ruling.ledger.held.items() if v < 1 or n.lstrip("_")[:1] in "lL"]
        is_explained = any(is_near(decay, gamma * value) for value in others)
        wrong = (named[1], gamma, 1.0, gamma + named[1], 1 + gamma * named[1])
        if not is_explained and any(is_near(decay, each) for each in wrong):
            ruling.observe("trace-decay-wrong", last, f"{seen} and `{named[0]}` = {named[1]:g}.")
        elif not is_explained:
            ruling.puzzle("update", f"{seen.lower()} and `{named[0]}` = {named[1]:g}")
    elif decay > gamma * 1.0001:
        ruling.observe("trace-decay-wrong", last, f"{seen}: that makes λ more than 1.")


def with_errors_of_their_own(ledger: Ledger) -> Backup | None:
    """One, if each target goes to many entries, with step sizes that fade as a trace does."""
    named = held_lambda(ledger.held)
    if not (named and 0 < named[1] < 1):
        return None
    moved = [b for b in ledger.backups if b.direction and b.direction.keys() == b.features.keys()]
    groups = [[*group] for _, group in groupby(moved, lambda b: (b.reward, b.ahead))]
    sizes = [combined(*((1.0, backup.direction) for backup in group)) for group in groups]
    decays = [value * named[1] for value in (1.0, *ledger.held.values()) if 0 < value <= 1]
    fading = [
        any(is_near(new[cell] / old[cell], decay) for decay in decays)
        for old, new in pairwise(sizes)
        for cell in old.keys() & new.keys()
    ]
    return groups[-1][0] if sum(fading) > max(3 * FEWEST, len(fading) / 3) else None


def _fadings(walk: Walk) -> list[float]:
    """At each step, the one factor by which the entries away from it faded, if there is one."""
    found = []
    for t in walk.inner[:_SAMPLE]:
        before, now = walk.backups[t : t + 2]
        near = {*before.features, *before.row, *now.features, *now.row}
        old = {cell: each for cell, each in before.direction.items() if cell not in near}
        new = {cell: now.direction.get(cell, 0.0) for cell in old}
        if len(old) > 1 and (factor := ratio(new, old)):
            found.append(factor)
    return found


def _check_fading(ruling: Ruling, walk: Walk, gamma: float) -> None:
    """However it marks its trace."""
    factors, named = _fadings(walk), held_lambda(ruling.ledger.held)
    counts = Counter(round(factor, 5) for factor in factors)
    # A step size that changes from step to step would give many.
    if len(factors) < 3 * FEWEST or len(counts) > 2 or not named:
        return
    for decay, count in counts.items():
        if count >= FEWEST and not ruling.findings.faults:
            check_decay(ruling, decay, gamma)
    # Marks that spread, as to a board's mirror images, would reach new entries at any step.
    steps = (walk.backups[t : t + 2] for t in walk.inner)
    if not all(now.direction.keys() <= {*old.direction, *now.features} for old, now in steps):
        return
    blank = walk.backups[0]
    firsts = [
        walk.backups[t + 1] for t in endings.boundaries(ruling, walk) if walk.backups[t + 1 :]
    ]
    if len(firsts) > 2 and all(len(b.direction) > 4 * len(b.features) for b in (blank, *firsts)):
        seen = f"The first error of each of {len(firsts) + 1} episodes reached entries not visited."
        ruling.observe("trace-not-cleared", firsts[0], seen)


def _moves_all_actions(walk: Walk) -> bool:
    """Whether each update moves the values of a state's actions alike."""
    steps = [(walk.options(walk.backups[t]), walk.backups[t + 1]) for t in walk.inner]
    moves = [
        [dot(backup.direction, option.features) for option in options]
        for options, backup in steps
        if len({min(option.features, default=0) for option in options}) == len(options) > 1
        if any(is_same(option.features, backup.features) for option in options)
    ]
    is_control = any(backup.pick or backup.choice for backup in walk.backups)
    is_alike = all(min(each) > 0 and is_near(min(each), max(each)) for each in moves)
    return is_control and is_alike and len(moves) >= 3 * FEWEST
