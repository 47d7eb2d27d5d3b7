"""The TD error of each step: its reward, its discount, and what it bootstraps from."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from tdcheck.algorithms.methods import Target
from tdcheck.backups.ruling import Choice, Ruling, shown
from tdcheck.backups.vectors import change, combined, dot, is_near, is_same, ratio
from tdcheck.backups.walk import Walk
from tdcheck.checks.statistics import CONVINCING, Tally
from tdcheck.interpret.moves import share
from tdcheck.interpret.naming import idle_discount
from tdcheck.model.backups import Backup, Option, Sparse

FEWEST = 10


def check_form(ruling: Ruling, walk: Walk) -> None:
    """δ = R + γ·next − old, whatever the next value is of."""
    backups = walk.backups
    ahead = [backup for backup in backups if backup.ahead]
    paid = share(map(walk.is_paid, range(len(backups)))) == 1
    last = ahead[-1]
    if any(backup.is_obscure for backup in backups) or ruling.ledger.is_misread:
        ruling.puzzle("update", "its error depends on its weights in a way that is not linear")
    elif not all(math.isfinite(backup.error) for backup in backups):
        ruling.puzzle("update", "its weights came to hold NaN or infinity")
    elif not any(backup.features for backup in backups):
        if paid and all(map(_looks_one_way, ahead)):
            ruling.observe("old-value-not-subtracted", last, f"At one step {shown(last)}.")
        else:
            ruling.puzzle("update", f"at one step {shown(last)}, with no old value in it")
    elif not any(backup.reward_weights for backup in backups) and _is_unpaid(walk):
        ruling.observe("reward-missing", last, f"At one step {shown(last)}.")
    elif odd := [b for t, b in enumerate(backups) if not (_is_weighed(b) or walk.is_paid(t))]:
        _name_weights(ruling, walk, odd)
    elif walk.is_tabular and not is_near(weight := sum(last.features.values()), 1):
        if all(is_near(sum(backup.ahead.values()), weight) for backup in ahead) and weight < 1:
            ruling.observe("gamma-misplaced", last, f"The old value is weighted by {weight:g} too.")
        else:
            ruling.puzzle("update", f"its error weights the old value by {weight:.4g}")


def is_well_formed(walk: Walk) -> bool:
    """Whether each error is the world's reward and a next value, less an old one."""
    backups = enumerate(walk.backups)
    return all(b.features and not b.is_obscure and walk.is_paid(t) for t, b in backups)


def _looks_one_way(backup: Backup) -> bool:
    return bool(backup.pick) or len(backup.ahead) == 1


def _is_unpaid(walk: Walk) -> bool:
    return walk.world is not None and walk.world.tells_endings_apart


def _is_weighed(backup: Backup) -> bool:
    return not backup.reward or any(is_near(weight, 1) for weight in backup.reward_weights)


def _name_weights(ruling: Ruling, walk: Walk, odd: Sequence[Backup]) -> None:
    last = odd[-1]
    weights = {round(weight, 6) for backup in odd for weight in backup.reward_weights}
    is_uniform = len(weights) == 1 and all(backup.ahead for backup in odd[-1:])
    if is_uniform and walk.is_tabular and weights == {0.5} and len(last.direction) == 1:
        ruling.observe("old-value-subtracted-twice", last, "The old value counts double.")
    elif is_uniform and walk.is_tabular and is_near(sum(last.ahead.values()), *weights):
        ruling.observe("gamma-misplaced", last, f"The reward is weighted by {min(weights):g} too.")
    else:
        ruling.puzzle("update", f"at one step {shown(last)}, which does not weight the reward by 1")


def discount(backup: Backup, options: Sequence[Option], target: Target) -> float | None:
    """γ, if the backup bootstraps from the best of its options, or from an ε-greedy mean."""
    if not options:
        return None
    top = max(option.value for option in options)
    best = [option for option in options if is_near(option.value, top)]
    if target == "best":
        return next((k for option in best if (k := ratio(backup.ahead, option.features))), None)
    weights = [dot(backup.ahead, o.features) / (dot(o.features, o.features) or 1) for o in options]
    mean = combined(*((w, o.features) for w, o in zip(weights, options, strict=True)))
    rest = [w for w, option in zip(weights, options, strict=True) if option not in best]
    is_even = all(is_near(w, min(weights)) for w in rest) and min(weights) >= 0
    is_mean = is_even and (mean == backup.ahead or is_same(mean, backup.ahead))
    return sum(weights) if is_mean else None


def identify(ruling: Ruling, walk: Walk) -> float | None:
    """Sets the ruling's target, and gives the discount."""
    inner, backups = walk.inner, walk.backups
    # With no word from the world, an episode may end and the next start in the state reached.
    spare = 0 if walk.world and walk.world.flags else 0.02 * len(inner)
    targets: list[Target] = ["played" if walk.controls else "state", "best", "expected"]
    for target in targets[any(backup.pick for backup in backups) :]:
        found = [
            walk.played[t]
            if target in ("played", "state")
            else discount(backups[t], walk.options(backups[t]), target)
            for t in inner
        ]
        gammas = [gamma for gamma in found if gamma is not None]
        is_spared = spare and target == "played" and len(gammas) + _restarts(walk) >= len(found)
        if target == "best" and not _shows_greed(ruling.ledger.backups):
            if len(gammas) < len(found):
                continue
            ruling.miss("update", "its values were too alike to show what it bootstraps from")
            return None
        if gammas and (len(gammas) == len(found) or is_spared):
            ruling.target = target
            ruling.findings.note(*["expected-target"] * (target == "expected"))
            return _steady(ruling, gammas, backups[inner[-1]])
    _name_next_value(ruling, walk)
    return None


def _shows_greed(backups: Sequence[Backup]) -> bool:
    """Among equal values any action is a best one, so it takes a max, or many that differ."""
    ahead = [backup for backup in backups if backup.ahead]
    telling = sum(len({option.value for option in backup.options}) > 1 for backup in ahead)
    return telling >= 6 * FEWEST or share(bool(b.pick or b.choice) for b in ahead) > 0.95


def meant_discount(ruling: Ruling, walk: Walk, gamma: float) -> float:
    """Observes a discount that the code holds and leaves out of its error."""
    sizes = [max(backup.direction.values(), default=0.0) for backup in walk.backups[:1]]
    idle = idle_discount(ruling.ledger.held, sizes) if is_near(gamma, 1) else None
    if idle and abs(gamma - idle[1]) < abs(gamma - 1):  # such as 0.9999, which is near 1 too
        return gamma
    if idle:
        last = walk.backups[-1]
        unused = f"`{idle[0]}` is {idle[1]:g}, and never multiplies the next value."
        ruling.observe("gamma-missing", last, f"At one step {shown(last)}.", unused)
    return idle[1] if idle else gamma


def _restarts(walk: Walk) -> int:
    """The steps that lead on to another action of a state in which episodes start."""
    starts = {min(walk.backups[0].row, default=-1)}
    rows = (
        min(walk.backups[t + walk.lag].row, default=-2) for t in walk.inner if not walk.played[t]
    )
    return min(sum(row in starts for row in rows), int(0.02 * len(walk.inner)))


def _steady(ruling: Ruling, gammas: Sequence[float], backup: Backup) -> float | None:
    gamma = gammas[0]
    if not all(is_near(gamma, each) for each in gammas):
        ruling.puzzle("update", f"its discount varies, from {min(gammas):.4g} to {max(gammas):.4g}")
    elif not 0 < gamma <= 1 + 1e-6:
        ruling.puzzle("update", f"it weights the next value by {gamma:.4g}: {shown(backup)}")
    return None if ruling.is_closed else gamma


def _name_next_value(ruling: Ruling, walk: Walk) -> None:
    backups, inner = walk.backups, walk.inner
    strays = [t for t in inner if not walk.played[t]]
    last = backups[(strays or inner)[-1]]
    is_single = all(not backups[t].pick and (walk.played[t] or _valued(backups[t])) for t in inner)
    if all(backups[t].pick == "min" for t in inner) and leaning(choices(walk)) == "best":
        ruling.target = "best"
        return ruling.observe("min-for-max", last, f"At one step {shown(last)}.")
    if is_single and walk.has_rows and _is_drawn(walk, strays):
        ruling.target = "played"
        is_stale = walk.is_tabular and all(is_of_same_action(backups[t]) for t in inner)
        seen = f"In {len(strays)} of {len(inner)} steps it then played another action."
        return ruling.observe(
            "bootstraps-from-same-action" if is_stale else "next-action-redrawn", last, seen
        )
    cause = "it bootstraps from neither the action played next, nor the best, nor their mean"
    return ruling.puzzle("update", f"{cause}: {shown(last)}")


def _valued(backup: Backup) -> Option | None:
    return next((option for option in backup.options if ratio(backup.ahead, option.features)), None)


def _is_drawn(walk: Walk, strays: Sequence[int]) -> bool:
    """The best or worst of some actions would always be on one side of the one played."""
    pairs = [(_valued(walk.backups[t]), walk.reached[t]) for t in strays]
    gaps = [valued.value - played.value for valued, played in pairs if valued and played]
    above, below = sum(gap > 1e-9 for gap in gaps), sum(gap < -1e-9 for gap in gaps)
    # With features, the other actions are known only where it compared them. An episode's end
    # breaks the chain as often either way; a second draw does so only where it did not.
    links = [(t, link) for t, link in enumerate(walk.links) if link is not None]
    blind = {t: not link for t, link in links if not walk.backups[t].options}
    usual = max(0.02, 2 * share(not link for t, link in links if t not in blind))
    is_often = Tally(sum(blind.values()), len(blind)).above(usual) > CONVINCING
    within = sum(blind[t] for t in blind.keys() - walk.laps.keys() - walk.ends.keys())
    return above >= 3 and (is_often or below + within * bool(below and walk.laps) >= 3)


def column(backup: Backup) -> int:
    return next((i for i, cell in enumerate(backup.row) if cell in backup.features), -1)


def is_of_same_action(backup: Backup) -> bool:
    valued = None if backup.pick else _valued(backup)
    return valued is not None and backup.options.index(valued) == column(backup)


def choices(walk: Walk) -> list[Choice]:
    """A next action is chosen before the update; any other, by the values that it leaves."""
    backups, is_next = walk.backups, all(walk.played[t] for t in walk.inner)
    found: list[Choice] = []
    for t in walk.inner:
        if taken := walk.reached[t]:
            moved = {} if is_next else change(backups[t])
            options = walk.options(backups[t])
            before = [each.value for each in options]
            after = [each.value + dot(each.features, moved) for each in options]
            if np.array_equal(np.argsort(before), np.argsort(after)):  # it may choose first too
                found.append((after[options.index(taken)], after))
    is_by_rows = walk.is_tabular and not is_next and walk.has_rows
    is_by_rows &= all(backups[t + 1].row.keys() >= backups[t].ahead.keys() for t in walk.inner)
    is_by_rows &= all(len(backups[t + 1].row) == len(backups[t].options) for t in walk.inner)
    if is_by_rows:
        return [(b.value, list(b.row.values())) for b in backups if b.row]
    return found


def check_whose_row(ruling: Ruling, walk: Walk) -> None:
    """By the steps where two states differ in their best action, and it did not repeat its own."""
    if not (walk.is_tabular and walk.has_rows and ruling.target == "played"):
        return
    old, new, width = list[bool](), list[bool](), 2
    for t in walk.inner:
        backup, taken = walk.backups[t], walk.reached[t]
        here, there = [*backup.row.values()], [option.value for option in backup.options]
        if (
            taken
            and len(here) == len(there)
            and here.count(max(here)) == 1 == there.count(max(there))
        ):
            stale, best, width = here.index(max(here)), there.index(max(there)), len(here)
            if stale not in (best, column(backup)):
                old.append(backup.options.index(taken) == stale)
                new.append(backup.options.index(taken) == best)
    if Tally(sum(old), len(old)).above(0.5 if width > 2 else 0.6) > CONVINCING and share(new) < 0.3:
        seen = f"In {sum(old)} of {len(old)} steps, its next action was the best of the state left."
        ruling.observe("stale-state", walk.backups[-1], seen)


def leaning(choices: Sequence[Choice]) -> str:
    """Gives "best" or "worst", if it clearly plays such actions more often than by chance."""
    telling = [(value, row) for value, row in choices if max(row) > min(row)]
    for name, extreme in (("best", max), ("worst", min)):
        chances = [row.count(extreme(row)) / len(row) for _, row in telling]
        surplus = sum(value == extreme(row) for value, row in telling) - sum(chances)
        if surplus > 5 * math.sqrt(sum(p * (1 - p) for p in chances)) + 1:
            return name
    return ""


def _is_stuck(walk: Walk) -> bool:
    """Whether each episode has the features of one state only, while it looks ahead to many."""
    actions = max(1, *(len(backup.options) for backup in walk.backups))
    spans = [walk.backups[a + 1 : b + 1] for a, b in pairwise([-1, *sorted(walk.ends)])]

    def count(vectors: Iterable[Sparse]) -> int:
        return len({tuple(vector.items()) for vector in vectors})

    own = max(count(backup.features for backup in span) for span in spans)
    return own <= actions and 3 * actions < max(count(b.ahead for b in span) for span in spans)


def _keeps_its_action(walk: Walk, steps: Sequence[int]) -> bool:
    """With a block of dense weights for each action."""
    switches = [t for t in steps if walk.arrivals[t] and not walk.links[t]]
    backups = [walk.backups[t] for t in steps]
    is_kept = all(b.ahead.keys() == b.features.keys() and not b.pick for b in backups)
    return is_kept and len(switches) >= 3 * FEWEST


def name_broken_chain(ruling: Ruling, walk: Walk) -> None:
    """For a learner whose backups do not lead from one to the next."""
    backups = walk.backups
    ahead = [t for t, link in enumerate(walk.links) if link is not None and t not in walk.ends]
    is_sure = walk.world is not None and len(ahead) >= 3 * FEWEST
    if not is_sure:
        return

    def looks_at(t: int, other: Backup) -> bool:
        backup = backups[t]
        is_option = any(is_same(o.features, other.features) for o in walk.options(backup))
        return is_option or bool(ratio(backup.ahead, other.features))

    last = backups[ahead[-1]]
    stays = all(backups[t].row.keys() == backups[t + 1].row.keys() for t in ahead)
    states = {tuple(b.row or b.features.items()) for b in backups}
    if all(looks_at(t, backups[t]) for t in ahead) and len(states) > 2 + 6 * (not walk.is_tabular):
        seen = f"All {len(ahead)} updates looked ahead to the state that they corrected."
        ruling.observe("bootstraps-from-same-state", last, seen)
    elif _keeps_its_action(walk, ahead):
        seen = "It read the weights of the action just played, whichever it played next."
        ruling.observe("bootstraps-from-same-action", last, seen)
    elif walk.ends and (walk.has_rows and stays if walk.is_tabular else _is_stuck(walk)):
        seen = "All the updates of an episode went to one state."
        ruling.observe("state-not-advanced", last, seen)
