"""The ways to read a Monte Carlo run: a listing, its rewards and a discount."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from tdcheck.algorithms import monte_carlo
from tdcheck.interpret.account import Account
from tdcheck.interpret.credits import (
    VISITS,
    EpisodeFit,
    Form,
    explains,
)
from tdcheck.interpret.listing import Listing
from tdcheck.interpret.moves import Move, share
from tdcheck.interpret.payments import Rewards, rewards_of
from tdcheck.model.own_run import OwnRun, Track


def fits_of(
    track: Track, found: Sequence[Listing], run: OwnRun, targets: Mapping[Move, float]
) -> list[EpisodeFit]:
    return [
        EpisodeFit(listing, rewards, gamma, targets)
        for listing in found
        for rewards in _rewards(listing, run, targets)
        for gamma in _discounts(track, listing, rewards, targets)
    ]


def best_fit(fits: Sequence[EpisodeFit], form: Form) -> EpisodeFit | None:
    def rank(fit: EpisodeFit) -> tuple[bool, bool, bool, float]:
        rewards = fit.rewards
        return rewards.is_outcome, not rewards.stream, not rewards.is_confirmed, -fit.gamma

    ranked = sorted(fits, key=rank)
    return next(
        (f for f in ranked if any(explains(f, {**v, **form}) for v in VISITS.values())), None
    )


def _rewards(listing: Listing, run: OwnRun, targets: Mapping[Move, float]) -> Iterator[Rewards]:
    """Where nothing tells of rewards, a game's result is seen only in the writes."""
    told = sorted(rewards_of(listing, run.streams), key=lambda each: not each.is_confirmed)
    distinct: dict[object, Rewards] = {}
    for each in told:
        is_own = each.stream is listing.stream and not each.is_confirmed
        distinct.setdefault((*map(tuple, each.by_episode), each.is_outcome, is_own), each)
    yield from distinct.values()
    if any(each.is_confirmed for each in told):
        return
    paid = []
    for episode in listing.episodes:
        taken = [targets[move] for move in episode.moves if move.is_complete]
        if not (episode.moves and episode.steps):
            return
        outcome = max(taken, key=math.fabs, default=0.0)
        paid.append([0.0] * (len(episode.steps) - 1) + [round(outcome, 6)])
    is_long = share(len(rewards) > 1 for rewards in paid) > 0.1
    if is_long and len({rewards[-1] for rewards in paid}) <= min(4, len(paid) / 4):
        yield Rewards(None, paid, is_outcome=True)


def _discounts(
    track: Track, listing: Listing, rewards: Rewards, targets: Mapping[Move, float]
) -> list[float]:
    """Those within reach of the write, and the one that an episode's last two steps imply."""
    implied: Counter[float] = Counter()
    for episode, paid in zip(listing.episodes[:200], rewards.by_episode, strict=False):
        keys = [listing.keys[step] for step in episode.steps]
        if len(keys) > 1 and paid[-1]:
            for move in (move for move in episode.moves if move.entry.key == keys[-2]):
                implied[round((targets[move] - paid[-2]) / paid[-1], 6)] += 1
        # Between steps that pay nothing, returns differ by γ, whichever way they are summed.
        for pair in itertools.pairwise(abs(targets[move]) for move in episode.moves):
            if min(pair) > 0:
                implied[round(min(pair) / max(pair), 6)] += 1
    held = sorted({value for value in track.held.values() if 0 < value < 1}, reverse=True)
    solved = [gamma for gamma, _ in implied.most_common() if 0.05 <= gamma < 1][:3]
    return list(dict.fromkeys([1.0, *held[:12], *solved]))


def identify(account: Account, fit: EpisodeFit) -> None:
    per_action = fit.listing.per_action
    if per_action is None:
        is_looking = any(write.looked for write in account.track.writes)
        per_action = is_looking or account.claim == monte_carlo.MC_CONTROL.name
    account.algorithm = (monte_carlo.MC_CONTROL if per_action else monte_carlo.MC_PREDICTION).name
    account.findings.inferred["gamma"] = fit.gamma
