"""What each entry has earned by a rule for returns and visits, beside what was written to it."""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tdcheck.algorithms import monte_carlo
from tdcheck.interpret.listing import Key, Listing
from tdcheck.interpret.moves import Move, is_close
from tdcheck.interpret.payments import Rewards

Form = Mapping[str, Any]  # as the catalogue's faults have them
FOLLOWED = {"returns", "returns_at", "credited", "skipped", "forgets", "carries"}
VISITS: dict[str, Form] = {
    "first-visit": {"credited": monte_carlo.first_visits},
    "every-visit": {"credited": monte_carlo.every_visit},
}


class EpisodeFit(NamedTuple):
    """One way to read the run."""

    listing: Listing
    rewards: Rewards
    gamma: float
    targets: Mapping[Move, float]


class Credit(NamedTuple):
    moves: list[Move]  # to one entry, with no episode between them
    due: list[float]  # the returns that it has earned since it was last written
    earlier: Sequence[float]  # the sum and the number of those before


def targets_of(moves: Sequence[Move]) -> dict[Move, float]:
    """The return that each write took in. A mean is taken to gain one return at a time."""
    counts: Counter[int] = Counter()
    means: dict[int, float] = {}
    targets = {}
    for move in moves:
        cell, new = move.write.cell, move.write.new
        if not move.olds:
            targets[move] = new + counts[cell] * (new - means.get(cell, 0.0))
        elif move.keep == 1:  # a running sum
            targets[move] = sum(term.weight * term.value for term in move.rest)
        else:
            overshoots = move.alpha > 1 and all(is_close(t.weight, move.alpha) for t in move.rest)
            targets[move] = move.reward if move.has_right_form or overshoots else math.nan
        counts[cell] += 1
        means[cell] = new
    return targets


def credits_by(fit: EpisodeFit, form: Form) -> Iterator[Credit]:
    totals: defaultdict[tuple[int, Key], list[float]] = defaultdict(lambda: [0.0, 0])
    due: defaultdict[Key, list[float]] = defaultdict(list)
    keys: list[Key] = []
    paid: list[float] = []
    returns = [0.0]
    for episode, rewards in zip(fit.listing.episodes, fit.rewards.by_episode, strict=True):
        if form.get("forgets", True):
            keys, paid = [], []
        keys += [fit.listing.keys[step] for step in episode.steps]
        paid += rewards
        if "carries" in form and paid and returns:
            paid[-1] += fit.gamma * returns[0]
        cells = [(key[:-1] if fit.listing.per_action else key, key) for key in keys]
        if "returns_at" in form:
            returns = form["returns_at"](cells, paid, fit.gamma)
        else:
            returns = form.get("returns", monte_carlo.returns)(paid, fit.gamma)
        for index in form["credited"](cells):
            if keys[index] and ("skipped" not in form or index != form["skipped"] % len(keys)):
                due[keys[index]].append(returns[index])
        written: defaultdict[Key, list[Move]] = defaultdict(list)
        for move in episode.moves:
            written[move.entry.key].append(move)
        for key in written | due if written else ():
            total, earned = totals[episode.moves[0].entry.table, key], due.pop(key, [])
            earlier = (0.0, 0) if form.get("afresh") else tuple(total)
            yield Credit(
                written[key], earned, (earlier[0], earlier[1] + form.get("prior_count", 0))
            )
            total[:] = total[0] + sum(earned), total[1] + len(earned)


def is_paid(credit: Credit, targets: Mapping[Move, float]) -> bool:
    moves, due, (total, count) = credit
    if not all(move.is_complete for move in moves):
        return len(moves) == len(due)
    if moves and all(move.olds for move in moves):
        got = sorted(targets[move] for move in moves)
        pairs = itertools.zip_longest(got, sorted(due), fillvalue=math.nan)
        return all(is_close(target, earned, 1e-4) for target, earned in pairs)
    if not (moves and count + len(due)):
        return not due and not moves[-1].write.new
    mean = (total + sum(due)) / (count + len(due))
    return math.isclose(moves[-1].write.new, mean, rel_tol=1e-4, abs_tol=1e-7)


def is_reproduced(fit: EpisodeFit, form: Form) -> bool:
    if fit.listing.per_action is None and any(
        len(set(monte_carlo.returns(paid, fit.gamma))) > 1 for paid in fit.rewards.by_episode
    ):
        return False  # it matters which write is for which step, and that is not known
    # Means may start afresh for each batch of episodes, as they do for each new policy.
    return any(
        all(is_paid(credit, fit.targets) for credit in credits_by(fit, each))
        for each in [form, *[{**form, "afresh": True}] * fit.listing.is_batched]
    )


def explains(fit: EpisodeFit, form: Form) -> bool:
    """Returns that are all alike are those of any rule."""
    if not is_reproduced(fit, form):
        return False
    return len({total for credit in credits_by(fit, form) for total in credit.due}) > 1


def explains_some_visits(fit: EpisodeFit, form: Form) -> bool:
    """Whether each write took in the return of a visit to its entry, whichever visits count."""
    taken = set()
    for credit in credits_by(fit, {**form, **VISITS["every-visit"]}):
        for target in (fit.targets[move] for move in credit.moves if move.is_complete):
            if not any(math.isclose(target, due, rel_tol=1e-4, abs_tol=1e-6) for due in credit.due):
                return False
            taken.add(round(target, 4))
    return len(taken) > 1
