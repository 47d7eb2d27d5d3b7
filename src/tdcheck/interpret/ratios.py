"""Off-policy Monte Carlo: a pass backwards over each episode, weighted by importance ratios."""

from __future__ import annotations

import math
import statistics
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tdcheck.algorithms import monte_carlo
from tdcheck.algorithms.off_policy import OFF_POLICY_MC
from tdcheck.interpret.account import Account
from tdcheck.interpret.credits import EpisodeFit
from tdcheck.interpret.listing import Key
from tdcheck.interpret.moves import Move, is_close, share
from tdcheck.model.own_run import OwnRun, Track

_FAULTS = {fault.id: fault for fault in OFF_POLICY_MC.faults}
_WHOLE_RATIOS = range(2, 10)  # as under a uniform behaviour
_FEWEST = 10  # steps of a kind


class Link(NamedTuple):
    """A step, and what its action did to the weight of the step before it."""

    move: Move
    ratio: float  # 0 where the pass stopped

    @property
    def others(self) -> float:
        row = self.move.row
        rivals = [v for c, v in row.items() if c != self.move.entry.column and not math.isnan(v)]
        return max(rivals, default=0.0)

    @property
    def may_be_greedy(self) -> bool:
        """Before the write, or after it."""
        return max(self.move.write.new, self.move.write.old) >= self.others

    @property
    def is_greedy(self) -> bool:
        return min(self.move.write.new, self.move.write.old) > self.others


def interpret(account: Account, fits: Sequence[EpisodeFit], run: OwnRun) -> EpisodeFit | None:
    """The reading by which it is off-policy, if there is one."""
    fit = next((fit for fit in fits if fit.listing.per_action and _goes_backwards(fit)), None)
    if fit is None:
        return None
    moves = [move for episode in fit.listing.episodes for move in episode.moves]
    others = (track for track in run.tracks if track is not account.track)
    weights = next(filter(None, (_weights(moves, track) for track in others)), None)
    weights = weights or next(filter(None, (_powers(fit, ratio) for ratio in _WHOLE_RATIOS)), None)
    links = _links(fit, weights or dict.fromkeys(moves, 1.0))
    stops = [link for link in links if not link.ratio]
    ratios = [link.ratio for link in links if link.ratio]
    is_unweighted = all(is_close(ratio, 1) for ratio in ratios)
    is_stopped_by_greed = len(stops) >= _FEWEST and all(
        link.may_be_greedy if link.ratio else not link.is_greedy for link in links
    )
    if is_unweighted and not (is_stopped_by_greed and (weights or _are_means(moves))):
        return None
    account.algorithm, account.vouches = OFF_POLICY_MC.name, False
    account.findings.inferred["gamma"] = fit.gamma
    account.findings.note("weighted")
    if len(ratios) < _FEWEST:
        account.miss("update", "it weighted too few steps", "longer")
    elif is_stopped_by_greed:
        account.findings.note("greedy-target")
        _check_greedy_ratios(account, links, is_unweighted)
    elif not stops and min(ratios) > 1 and sum(not e.may_be_greedy for e in links) >= _FEWEST:
        link = next(link for link in links if not link.may_be_greedy)
        _observe(account, "non-greedy-steps-kept", link, "though another action is better")
    elif not _are_ratios(fit, links):
        account.puzzle("update", "its weights are no ratios of two policies' probabilities")
    return fit


def _goes_backwards(fit: EpisodeFit) -> bool:
    seen = set()
    for episode, paid in zip(fit.listing.episodes, fit.rewards.by_episode, strict=True):
        returns = monte_carlo.returns(paid, fit.gamma)[::-1]
        if not 0 < len(episode.moves) <= len(returns):
            return False
        for move, step, due in zip(episode.moves, episode.steps[::-1], returns, strict=False):
            is_paid = not move.is_telling or is_close(fit.targets[move], due, 1e-4)
            is_mixed = move.olds or not move.is_complete
            if not (is_mixed and is_paid and move.entry.key == fit.listing.keys[step]):
                return False
            seen.add(due if move.is_telling else returns[0])
    return len(seen) > 1 and any(move.alpha for move in fit.targets)


def _weights(moves: Sequence[Move], totals: Track) -> dict[Move, float] | None:
    """What each write added to the totals, if its step size was that share of the total."""
    times = [write.time for write in totals.writes]
    weights = {}
    for move in moves:
        index = bisect_left(times, move.write.time) - 1
        if index < 0:  # whole numbers are not recorded at first
            weights[move] = 1.0
            continue
        total = totals.writes[index]
        added = sum(term.weight * term.value for term in total.terms if not term.cells)
        is_share = total.new and math.isclose(added / total.new, move.alpha, abs_tol=1e-6)
        if not (is_share and totals.entries[total.cell].key == move.entry.key):
            return None
        weights[move] = added
    return weights if times and times[0] < moves[len(moves) // 2].write.time else None


def _powers(fit: EpisodeFit, ratio: int) -> dict[Move, float] | None:
    """Totals of whole weights are not recorded, but the step sizes tell of them."""
    totals: defaultdict[int, float] = defaultdict(float)
    weights = {}
    for episode in fit.listing.episodes:
        for back, move in enumerate(episode.moves):
            weights[move] = float(ratio) ** back
            totals[move.write.cell] += weights[move]
            if move.is_telling and not is_close(
                move.alpha * totals[move.write.cell], weights[move]
            ):
                return None
    return weights


def _are_means(moves: Sequence[Move]) -> bool:
    counts: defaultdict[int, int] = defaultdict(int)
    for move in moves:
        counts[move.write.cell] += 1
        if not is_close(move.alpha * counts[move.write.cell], 1):
            return False
    return True


def _links(fit: EpisodeFit, weights: Mapping[Move, float]) -> list[Link]:
    links = []
    for episode in fit.listing.episodes:
        own = [weights[move] for move in episode.moves]
        own += [0.0] * (len(own) < len(episode.steps))
        pairs = zip(episode.moves, own, own[1:], strict=False)
        links += [Link(move, after / weight) for move, weight, after in pairs if weight]
    return links


def _check_greedy_ratios(account: Account, links: Sequence[Link], is_unweighted: bool) -> None:
    """The target takes its action for sure, so a ratio is 1 over a probability."""
    kept = [link for link in links if link.ratio]
    why = "though the target always takes that action, and the behaviour does not"
    if is_unweighted:
        _observe(account, "ratio-missing", kept[-1], why)
    elif all(link.ratio < 1 for link in kept):
        _observe(account, "ratio-wrong", kept[-1], why)
    elif any(link.ratio < 1 - 1e-9 for link in kept):
        account.puzzle("update", "some of its weights shrink, though its target is greedy")


def _observe(account: Account, fault: str, link: Link, why: str) -> None:
    step = f"the step at {account.label(link.move.write.cell)}"
    seen = f"In its own run, {step} multiplied the weight by {link.ratio:.4g}, {why}."
    account.observe(_FAULTS[fault], link.move.write, [seen])


def _are_ratios(fit: EpisodeFit, links: Sequence[Link]) -> bool:
    """Between fixed policies each entry has one ratio, and those of the steps taken average 1."""
    ratios: dict[Key, float] = {}
    if not all(is_close(ratios.setdefault(e.move.entry.key, e.ratio), e.ratio) for e in links):
        return False
    listing = fit.listing
    steps = [step for episode in listing.episodes for step in episode.steps]
    unknown = {listing.states[step] for step in steps if listing.keys[step] not in ratios}
    met = [ratios[listing.keys[step]] for step in steps if listing.states[step] not in unknown]
    if len(met) < 5 * _FEWEST or share(ratio <= 1 for ratio in met) in (0, 1):
        return False
    return abs(statistics.fmean(met) - 1) < 0.05 + 4 * statistics.pstdev(met) / math.sqrt(len(met))
