"""Judges a bandit: how each estimate moves, and which arm is pulled."""

from __future__ import annotations

import math
import re
from collections import ChainMap, Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, product, takewhile
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from tdcheck.backups.errors import FEWEST, leaning
from tdcheck.backups.ruling import Ruling, shown
from tdcheck.backups.vectors import TOLERANCE, is_near
from tdcheck.checks.statistics import CONVINCING, Tally
from tdcheck.drive.guessing.names import setting_role
from tdcheck.interpret.moves import share
from tdcheck.model.backups import Backup
from tdcheck.reference.rules import Vector, preference_step, softmax, upper_bound

NOT_AVERAGED = "estimate-not-averaged"
_EXPONENTIAL_WEIGHTS = re.compile(r"exp_?[34]|hedge", re.IGNORECASE)


class Pull(NamedTuple):
    backup: Backup
    arm: int
    values: list[float]  # of all the arms, before it
    counts: list[int]
    times: list[int]  # how many pulls there had been when each arm was last updated

    @property
    def alpha(self) -> float:
        return sum(self.backup.direction.values())


def first_bandit(backups: Sequence[Backup]) -> list[Backup]:
    """The backups of one row of estimates, if those are compared between one and the next."""
    if not all(len(b.direction) == 1 and b.row.keys() >= b.direction.keys() for b in backups):
        return []
    own = [backup for backup in backups if min(backup.row) == min(backups[0].row)]
    # A table may hold a bandit in each row. So may Monte Carlo's, but it learns from returns.
    if len(own) < len(backups) and not all(backup.is_heard for backup in backups):
        return []
    sizes = Counter(len(backup.choice) for backup in own if len(backup.choice) > 1)
    if not sizes or len({backup.reward for backup in own}) < 2:
        return []
    ((arms, compared),) = sizes.most_common(1)
    turns = zip(own, own[arms:], strict=False)
    is_varied = len({min(backup.direction) for backup in own[:arms]}) == arms
    if own[0].is_total and is_varied and all(a.features == b.features for a, b in turns):
        return []  # all the arms get something in turn, as when their true means drift
    pulled = list(dict.fromkeys(min(backup.direction) for backup in own))[:arms]
    if len(own[0].row) > arms == len(pulled):  # other objects have the attribute too
        own = [replace(b, row={c: v for c, v in b.row.items() if c in pulled}) for b in own]
    elif grown := next((t for t, b in enumerate(own) if len(b.row) == arms), 0):
        first = dict(ChainMap(*(b.row for b in own[: grown + 1])))  # arms enter as they are met
        own[:grown] = [replace(b, row=first | b.row) for b in own[:grown]]
    is_whole = len(own[0].row) == arms and compared >= FEWEST
    return list(takewhile(lambda b: b.row.keys() >= b.direction.keys(), own)) if is_whole else []


def _pulls(backups: Sequence[Backup], prior: int = 0) -> Iterator[Pull]:
    """Until the estimates are set anew, as for another run. Counts may start at `prior`."""
    cells = list(backups[0].row)
    counts, times, left = [0] * len(cells), [0] * len(cells), list(backups[0].row.values())
    for t, backup in enumerate(backups, 1):
        values = list(backup.row.values())
        if list(backup.row) != cells:
            return
        changed = [a for a, pair in enumerate(zip(values, left, strict=True)) if not is_near(*pair)]
        if any(counts[arm] for arm in changed):
            return
        for arm in changed:  # its first reward was simply stored
            counts[arm], times[arm] = 1, t
        arm = cells.index(min(backup.direction))
        means = [total / (n + prior or 1) for total, n in zip(values, counts, strict=True)]
        yield (pull := Pull(backup, arm, means if backup.is_total else values, counts[:], times[:]))
        counts[arm], times[arm], left = counts[arm] + 1, t, values[:]
        left[arm] += pull.alpha * backup.error + sum(backup.remainder.values())


def check(ruling: Ruling, backups: Sequence[Backup]) -> None:
    ruling.target = "reward"
    if ruling.ledger.truncates and not backups[0].is_total:
        return ruling.observe("integer-table", backups[-1], "Its estimates are whole numbers.")
    pulls = list(_pulls(backups))
    if len(pulls) < 2 * FEWEST:
        return ruling.miss("update", f"it pulled only {len(pulls)} times before it started anew")
    if pulls[0].backup.is_total:
        pulls = _check_sums(ruling, pulls)
    else:
        _check_estimates(ruling, pulls)
    for run in (pulls, [*_pulls(backups[len(pulls) :] or backups)]):
        if not ruling.is_closed and (carried := _counts_carried_over(run)):
            seen = f"Its estimates were all {run[0].values[0]:g}, and its counts {carried}."
            ruling.observe("counts-not-reset", run[-1].backup, seen)
    if not ruling.is_closed:
        _check_choices(ruling, pulls)
    if ruling.is_decided and ruling.target == "reward" and not pulls[0].backup.is_total:
        _check_every_arm(ruling, backups)
    if ruling.is_decided and ruling.target == "reward" and not ruling.is_closed:
        _check_rate(ruling, pulls)
    return None


def _check_sums(ruling: Ruling, pulls: list[Pull]) -> list[Pull]:
    """Gives the pulls with the means that its choices go by."""
    backups = [pull.backup for pull in pulls]
    by_sums = [pull._replace(values=[*pull.backup.row.values()]) for pull in pulls]
    for each, variants in ((pulls, ()), ([*_pulls(backups, prior=1)], ("prior-count",))):
        _check_choices(trial := Ruling(ruling.ledger), each)
        if not trial.is_puzzling:
            ruling.findings.note("sample-averages", *variants)
            return each
    _check_choices(trial := Ruling(ruling.ledger), by_sums)
    is_ranked = trial.is_decided and not trial.is_closed and _is_chosen_by(by_sums, trial.target)
    # Sums may be ranked only for a report, and what is added may be a step that was not followed.
    telling = [
        sums.arm == best
        for sums, means in zip(by_sums, pulls, strict=True)
        if (best := np.argmax(sums.values)) != np.argmax(means.values)
    ]
    is_followed = trial.target or (len(telling) >= FEWEST and share(telling) > 0.5)
    if is_ranked and is_followed and all(backup.is_heard for backup in backups):
        ruling.observe(NOT_AVERAGED, backups[-1], f"It compared the sums {by_sums[-1].values}.")
    return pulls


def _is_chosen_by(pulls: Sequence[Pull], bound: str | None = None) -> bool:
    """Whether it mostly pulls the arm with the highest of these numbers, or of their bounds."""
    chosen = [pull for pull in pulls if len(pull.backup.choice) == len(pull.values)]
    is_compared = bound or share(p.backup.choice == tuple(p.values) for p in chosen) > 0.9
    is_followed = share(p.backup.choice[p.arm] == max(p.backup.choice) for p in chosen) > 0.6
    return bool(is_compared) and is_followed and len(chosen) > max(3 * FEWEST, len(pulls) / 2)


def _is_no_average(pulls: Sequence[Pull]) -> bool:
    """The weights of the old estimate and the reward add up to 1, or at least to a fixed scale."""
    backups = [pull.backup for pull in pulls]
    if not all(b.is_scaled and b.features.keys() == b.direction.keys() for b in backups):
        return False
    scales = [b.reward_weights[0] / sum(b.features.values()) for b in backups]
    is_varied = max(scales) > 3 * min(scales) > 0 or max(pull.alpha for pull in pulls) > FEWEST
    return is_varied and _is_chosen_by(pulls)


def _check_rate(ruling: Ruling, pulls: Sequence[Pull]) -> None:
    """By the pulls that compared nothing. Elsewhere ε may be the chance of a greedy one."""
    held = ruling.ledger.held
    given = {value for name, value in held.items() if setting_role(name) == "epsilon"}
    if len(given) != 1 or not 0.01 <= (epsilon := min(given)) <= 0.35:
        return
    strays = Tally(sum(p.values[p.arm] < max(p.values) for p in pulls), len(pulls))
    due = (1 - epsilon) * (1 - 1 / len(pulls[0].values))
    is_inverted = abs(share(not p.backup.choice for p in pulls) - (1 - epsilon)) < 0.05
    is_meant = any(abs(value - (1 - epsilon)) < 0.05 for value in held.values() if value < 1)
    if (
        is_inverted
        and abs(strays.rate - due) < 0.1
        and strays.above(epsilon) > CONVINCING
        and not is_meant
    ):
        seen = f"With ε = {epsilon:g}, {strays.rate:.0%} of its pulls were not of its best arm."
        ruling.observe("exploration-inverted", pulls[-1].backup, seen)


def _check_estimates(ruling: Ruling, pulls: Sequence[Pull]) -> None:
    backups, last = [pull.backup for pull in pulls], pulls[-1]
    seen = f"With {shown(last.backup)}, its step size was {last.alpha:.4g}"
    seen += f" at pull {len(pulls)}, which was number {last.counts[last.arm] + 1} of that arm."

    def follows(size: Callable[[Pull], float]) -> bool:
        return all(is_near(pull.alpha, size(pull)) for pull in pulls)

    is_weighed = all(b.is_heard or any(is_near(w, 1) for w in b.reward_weights) for b in backups)
    is_of_its_arm = all(b.features.keys() == b.direction.keys() for b in backups)
    if is_of_its_arm and all(map(_keeps_only_its_step, pulls)):
        stored = f"With a step size of {last.alpha - 1:.4g}, it stored only that much of its error."
        ruling.observe("old-value-dropped", last.backup, stored)
    elif _is_no_average(pulls):
        ruling.observe(NOT_AVERAGED, last.backup, seen)
    elif not (is_weighed and is_of_its_arm) or any(b.remainder or b.is_obscure for b in backups):
        ruling.puzzle("update", f"at one pull {shown(last.backup)}, which fits no rule")
    elif all(pull.alpha < 0 for pull in pulls):
        ruling.observe("error-sign", last.backup, seen)
    elif follows(lambda pull: 1 / (pull.counts[pull.arm] + 1)):
        ruling.findings.note("sample-averages")
    elif follows(lambda pull: 1 / (pull.counts[pull.arm] + 2)):
        ruling.findings.note("sample-averages", "prior-count")
    elif follows(lambda _: 1.0):  # it may be one setting of an experiment
        ruling.miss("update", "its step size is 1, so it keeps only each arm's last reward")
    elif follows(lambda _: last.alpha) and last.alpha <= 1:
        ruling.findings.note("constant-step")
        ruling.findings.inferred["alpha"] = round(last.alpha, 6)
    elif any(follows(lambda pull, o=o: 1 / (sum(pull.counts) + o)) for o in (1, 2)):  # type: ignore[misc]
        ruling.observe("count-shared", last.backup, seen)
    elif all(_never_rises([p.alpha for p in pulls if p.arm == a]) for a in range(len(last.values))):
        ruling.findings.note("alpha-schedule")
    else:
        ruling.puzzle("update", "its step sizes are no schedule")
    if min(pulls[0].values) > max(backup.reward for backup in backups):
        ruling.findings.note("optimistic-start")


def _counts_carried_over(pulls: Sequence[Pull]) -> list[int]:
    """Those that step sizes of 1/N started from, if they differ while the estimates do not."""
    if len(pulls) < 2 * FEWEST or len(set(pulls[0].values)) > 1 or min(p.alpha for p in pulls) <= 0:
        return []
    starts = {(pull.arm, round(1 / pull.alpha - pull.counts[pull.arm] - 1, 3)) for pull in pulls}
    counts = [count for _, count in sorted(starts)]
    is_counted = len(starts) == len(dict(starts)) and all(n >= 0 == n % 1 for n in counts)
    return [*map(int, counts)] if is_counted and max(counts) > min(counts) + FEWEST else []


def _keeps_only_its_step(pull: Pull) -> bool:
    """α·(R − Q) in place of Q reads as a step of 1 + α, towards α/(1 + α) of the reward."""
    weights = pull.backup.reward_weights
    return 1 < pull.alpha <= 2 and any(is_near(w * pull.alpha, pull.alpha - 1) for w in weights)


def is_one_of_many(backups: Sequence[Backup]) -> bool:
    """Whether one loop gives each of many bandits a pull in turn, so that none gets far."""
    is_pulled = all(b.is_heard and len(b.direction) == 1 < len(b.row) for b in backups)
    rows = {min(backup.row) for backup in backups if backup.row}
    is_chosen = any(len(backup.choice) == len(backup.row) for backup in backups)
    return (
        is_pulled
        and is_chosen
        and not any(b.ahead for b in backups)
        and (len(rows) > max(2 * FEWEST, len(backups) / (2 * FEWEST)))
    )


def _never_rises(alphas: Sequence[float]) -> bool:
    return all(0 < b <= a * (1 + TOLERANCE) for a, b in pairwise([1.0, *alphas]))


def _is_by_estimates(pull: Pull) -> bool:
    """They may be scaled for a softmax, or be sums divided by counts that have a little added."""
    tried = np.flatnonzero(pull.counts)
    values, scores = np.take(pull.values, tried), np.take(pull.backup.choice, tried)
    is_among = np.isclose(values[:, None], pull.backup.choice, 2e-3, 1e-9).any(1).all()
    if is_among or len(tried) < 2:  # they may be compared in another order
        return bool(is_among)
    if len(tried) > 2 or not scores.max():
        values, scores = values - values.max(), scores - scores.max()
    scale = float(scores @ values / (values @ values or 1.0))
    return scale > 0 and np.allclose(scores, scale * values, 1e-3, 1e-9)


def _check_choices(ruling: Ruling, pulls: Sequence[Pull]) -> None:
    chosen = [pull for pull in pulls if len(pull.backup.choice) == len(pull.values)]
    scored = [pull for pull in chosen if not _is_by_estimates(pull)]
    last = pulls[-1].backup
    is_scored = len(scored) > len(chosen) / 2
    ruling.choices = (
        [(pull.backup.choice[pull.arm], pull.backup.choice) for pull in scored]
        if is_scored
        else [(pull.values[pull.arm], pull.values) for pull in pulls]
    )
    leans = leaning(ruling.choices)
    if is_scored:  # where it is paid in costs, a hopeful bound is a low one
        _check_bounds(ruling, scored, -1 if leans == "worst" else 1)
    if ruling.is_closed:
        return
    if leans == "worst" and not is_scored:
        ruling.puzzle("exploration", "it pulls its worst arm, which is right only for costs")
    elif leans:
        ruling.findings.settle("exploration")
        if leans == "worst":
            ruling.findings.warn("minimises")
    else:  # it may be the random baseline of an experiment
        ruling.miss("exploration", f"it favours no arm: {shown(last)}")


def _check_every_arm(ruling: Ruling, backups: Sequence[Backup]) -> None:
    """By the pulls that compared nothing, and took an arm that was not the best."""
    blind = [b for b in backups if not b.choice and b.row[min(b.direction)] < max(b.row.values())]
    counts, cells = Counter(min(backup.direction) for backup in blind), list(backups[0].row)
    for cell in set(cells) - set(counts) if len(counts) >= max(2, len(cells) - 2) else ():
        chances = sum(backup.row[cell] < max(backup.row.values()) for backup in blind)
        if Tally(0, chances).below(0.9 / len(cells)) > CONVINCING:
            seen = f"It explored {len(blind)} times, and never with arm {cells.index(cell)}."
            ruling.observe("action-never-explored", backups[-1], seen)


Bonus = Callable[[Pull, int, int, float], float]  # from a pull, an arm, t and that arm's count
_WRONG_BONUSES: tuple[Bonus, ...] = (
    lambda _, arm, t, n: math.log(t) / n,
    lambda _, arm, t, n: math.sqrt(t / n),
    lambda _, arm, t, n: math.sqrt(math.log(t)) / n,
    lambda _, arm, t, n: math.sqrt(math.log(t) * n),
    lambda _, arm, t, n: math.sqrt(max(0.0, math.log(n)) / t),
    lambda _, arm, t, n: math.sqrt(max(0.0, math.log(n + 1)) / n),
    lambda _, arm, t, n: math.sqrt(max(0.0, math.log(t / n))),
    lambda _, arm, t, n: -upper_bound(0.0, n, t, 1.0),  # type: ignore[arg-type]
)


def _check_bounds(ruling: Ruling, pulls: Sequence[Pull], sign: int) -> None:
    """Only arms that were seen pulled count: the others may have any bound at all."""
    pulls = [pull for pull in pulls[len(pulls) // 8 :] if np.count_nonzero(pull.counts) > 1]
    pulls = pulls[:: 1 + len(pulls) // 40]
    if len(pulls) < FEWEST:
        return ruling.puzzle("exploration", "it compares other numbers than its estimates")
    counts = np.array([pull.counts for pull in pulls])
    bonuses = sign * np.array([np.subtract(pull.backup.choice, pull.values) for pull in pulls])
    tried = bonuses[counts > 0]

    def scale(bonus: Bonus) -> float | None:
        arms = counts.shape[1]  # each may have had a pull before the first that was seen
        for later, more in (*product((0, 1, 2), (0, 1)), (arms, 1), (arms + 1, 1)):
            shape = np.array(
                [
                    bonus(pull, arm, sum(pull.counts) + later, n + more)
                    for pull in pulls
                    for arm, n in enumerate(pull.counts)
                    if n
                ]
            )
            c = float(tried @ shape / (shape @ shape or 1.0))
            if c > 0 and np.allclose(tried, c * shape, rtol=2e-3 if not more else TOLERANCE):
                return c
        return None

    def stale(pull: Pull, arm: int, t: int, n: float) -> float:
        return upper_bound(0.0, int(n), t - sum(pull.counts) + pull.times[arm], 1.0)

    last = pulls[-1]
    seen = f"With counts {last.counts}, it added {np.round(sign * bonuses[-1], 3)}."
    ruling.target = "bound"
    if c := scale(lambda _, arm, t, n: upper_bound(0.0, int(n), t, 1.0)):
        ruling.findings.inferred["c"] = round(c, 3)
    elif any(_is_a_confidence_bound(bonuses, counts, more) for more in (0, 1)):
        ruling.findings.note("other-confidence")
    elif scale(stale):
        ruling.observe("stale-bounds", last.backup, seen)
    elif any(map(scale, _WRONG_BONUSES)):
        ruling.observe("bonus-wrong", last.backup, seen)
    else:
        ruling.puzzle("exploration", "it compares neither its estimates nor UCB's bounds on them")
    return None


def _is_a_confidence_bound(bonuses: Vector, counts: Vector, more: int) -> bool:
    """Whether each bonus is √(g/N), for a g that all arms share, and grows at most as ln t."""
    levels = np.where(counts > 0, bonuses * np.sqrt(counts + more), np.nan)
    low, high = np.nanmin(levels, 1), np.nanmax(levels, 1)
    first, last = np.log(counts[[0, -1]].sum(1))
    is_shared = (low > 0).all() and np.allclose(low, high, 2e-3)
    rises = (high[1:] > 0.998 * high[:-1]).all()
    return bool(is_shared and rises and (high[-1] / high[0]) ** 2 < 1.004 * (last / first) ** 1.4)


def is_gradient_bandit(backups: Sequence[Backup]) -> bool:
    rows = {tuple(backup.row) for backup in backups}
    return len(rows) == 1 and all(b.row.keys() >= b.remainder.keys() for b in backups)


def check_preferences(ruling: Ruling) -> None:
    """The arm pulled and R − R̄ are free: what is left to check is each change's shape."""
    ruling.target = "preference"
    pairs = takewhile(lambda pair: not _is_reset(*pair), pairwise(ruling.ledger.backups))
    # Where one arm is all but certain, rounding swamps the change.
    turns = [(b, after) for b, after in pairs if b.remainder and _policy(b).max() < 1 - 1e-6]
    moved, policies = [backup for backup, _ in turns], [_policy(backup) for backup, _ in turns]
    if len(moved) < FEWEST or len(moved[0].row) < 3:
        return ruling.miss("update", "too few of its preferences moved")
    read = np.array([[b.remainder.get(cell, 0.0) for cell in b.row] for b in moved])
    # The pulled arm's α·(R − R̄) may be added by a statement that reads no preference.
    whole = np.array([[after.row[cell] - b.row[cell] for cell in b.row] for b, after in turns])

    def fitted(changes: Vector, others: float = 1.0) -> list[tuple[int, float]]:
        found = [_advantage(*step, others) for step in zip(policies, changes, strict=True)]
        return [each for each in found if each] if all(found) else []

    if found := fitted(read) or fitted(whole):
        _check_ascent(ruling, moved, np.array(found))
        return _check_draws(ruling, moved[-1], policies, [arm for arm, _ in found])
    # The gradient of any softmax sums to 0. Exponential weights follow none.
    is_lopsided = share(np.abs(read.sum(1)) > 0.02 * np.abs(read).sum(1)) > 0.5
    is_lopsided &= np.allclose(read, whole, atol=1e-6) and np.count_nonzero(read, 1).min() > 1
    is_lopsided &= share(map(_is_softmax_of_its_row, moved)) > 0.9
    is_other = any(
        _EXPONENTIAL_WEIGHTS.search(f"{p.function} {p.file}") for p in ruling.ledger.places
    )
    if not is_other and (is_lopsided or fitted(read, 0.0) or fitted(read, -1.0)):
        return ruling.observe("other-preferences-wrong", moved[-1], f"They moved by {read[-1]}.")
    return ruling.puzzle("update", "its preferences do not move along the gradient of a softmax")


def _is_softmax_of_its_row(backup: Backup) -> bool:
    """Not so the weights of a linear policy."""
    row = [*backup.row.values()]
    return len(backup.choice) == len(row) and bool(np.ptp(np.subtract(backup.choice, row)) < 1e-6)


def _is_reset(before: Backup, after: Backup) -> bool:
    return len({*after.row.values()}) == 1 < len({*before.row.values()})


def _policy(backup: Backup) -> Vector:
    return softmax(np.array([*backup.row.values()]))


def _check_draws(
    ruling: Ruling, last: Backup, policies: Sequence[Vector], arms: Sequence[int]
) -> None:
    due = sum(policy[policy < policy.max()].sum() for policy in policies)
    is_greedy = all(p[arm] == p.max() for p, arm in zip(policies, arms, strict=True))
    if is_greedy and due > 2 * FEWEST:
        seen = f"It always pulled its favourite, where its softmax gives {due:.0f} other pulls."
        ruling.observe("softmax-ignored", last, seen)
    sure = [p[arm] == p.max() for p, arm in zip(policies, arms, strict=True) if p.max() > 0.7]
    if Tally(sum(sure), len(sure)).below(0.55) > CONVINCING:
        seen = f"Of {len(sure)} pulls at which one arm had a chance over 0.7, it got {sum(sure)}."
        ruling.observe("softmax-ignored", last, seen)


def _advantage(policy: Vector, change: Vector, others: float) -> tuple[int, float] | None:
    """The arm pulled and α·(R − R̄), if the others move by this multiple of what they should."""
    for arm in np.argsort(-np.abs(change))[:2].tolist():
        along = preference_step(policy, arm, 1.0, 1.0)
        along[np.arange(len(along)) != arm] *= others
        size = float(change @ along / (along @ along or 1.0))
        if np.abs(change - size * along).max() <= 10 * TOLERANCE * np.abs(change).max():
            return arm, size
    return None


def _check_ascent(ruling: Ruling, moved: Sequence[Backup], found: Vector) -> None:
    """The number taken for the reward may be the noise in it, so each arm is taken by itself."""
    arms, pairs = found[:, 0], np.c_[[backup.reward for backup in moved], found[:, 1]]
    for arm in set(arms):
        pairs[arms == arm] -= pairs[arms == arm].mean(0)
    if (agreement := float(np.corrcoef(pairs.T)[0, 1])) < -0.95:
        ruling.observe("error-sign", moved[-1], "The higher a reward, the less it liked the arm.")
    elif not agreement > 0.6:
        ruling.miss("update", "its preferences do not move with any reward that was seen")
