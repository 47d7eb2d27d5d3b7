"""Monte Carlo: the writes after an episode, beside the returns of the episode that it kept."""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from tdcheck.algorithms import monte_carlo
from tdcheck.algorithms.common_faults import MOVE_FAULTS
from tdcheck.checks.catalogue import Fault
from tdcheck.interpret import ratios
from tdcheck.interpret.account import Account
from tdcheck.interpret.credits import (
    FOLLOWED,
    VISITS,
    Credit,
    EpisodeFit,
    Form,
    credits_by,
    explains,
    explains_some_visits,
    is_paid,
    is_reproduced,
    targets_of,
)
from tdcheck.interpret.episodes import listings
from tdcheck.interpret.listing import Listing, is_prompt
from tdcheck.interpret.moves import Move, is_close, share
from tdcheck.interpret.naming import DISCOUNTS, idle_discount
from tdcheck.interpret.payments import Rewards, is_chancy, lists_states_reached, rewards_of
from tdcheck.model.own_run import OwnRun, Track

FAULTS = {fault.id: fault for fault in (*monte_carlo.FAULTS, monte_carlo.REWARDS_SHIFTED)}
# Right code cannot make these of any column of its own list, whatever that column means.
_SELF_EVIDENT = ("last-visit", "return-forwards", "returns-reversed", "repeated-visits-unrewarded")
_MOST_LISTINGS = 12
_LONGEST_WAIT = 300  # steps


def is_averaging(moves: Sequence[Move]) -> bool:
    return not any(move.ahead for move in moves) and len({move.write.cell for move in moves}) > 1


def interpret(account: Account, all_moves: Sequence[Move], run: OwnRun) -> bool:
    """False if the writes are not those of an episode's entries."""
    moves = _without_resets(all_moves)
    is_summing = all(move.olds and move.keep == 1 for move in moves if move.is_complete)
    first_count = _first_count(account.track, run) if is_summing and moves else 1
    if not (moves and first_count):
        return False
    found = listings(moves, run.streams, account.track.is_whole)[:_MOST_LISTINGS]
    fits = _fits(account.track, found, run, targets_of(moves))
    if weighted := ratios.interpret(account, fits, run):
        _check_discount(account, weighted)
        return True
    best = _best(fits, {})
    fits = [fit for fit in fits if is_prompt(fit.listing.episodes)]  # the rest take long to try
    if not best and (best := _best(fits, {"prior_count": 1})):
        first_count = 2
    if _name_fault(account, fits, best):
        return True
    if not best and (_name_move(account, found, moves, run) or _keeps_latest(account, fits, moves)):
        return True
    if best:
        _acquit(account, best, run)
        if first_count > 1:
            account.findings.warn("counts-start-at-one")
            account.vouches = False
    elif any(is_reproduced(fit, form) for fit in fits for form in VISITS.values()):
        account.miss("update", "all its returns were alike", "scattered", "longer")
    elif found and any(move.olds and move.alpha > 0 for move in moves):
        cause = "its targets are not the plain returns of the episodes that it keeps"
        account.miss("update", cause, *["longer"] * (len(found[0].episodes) == 1))
    return bool(best or account.doubts)


def _fits(
    track: Track, found: Sequence[Listing], run: OwnRun, targets: Mapping[Move, float]
) -> list[EpisodeFit]:
    return [
        EpisodeFit(listing, rewards, gamma, targets)
        for listing in found
        for rewards in _rewards(listing, run, targets)
        for gamma in _discounts(track, listing, rewards, targets)
    ]


def _best(fits: Sequence[EpisodeFit], form: Form) -> EpisodeFit | None:
    def rank(fit: EpisodeFit) -> tuple[bool, bool, bool, float]:
        rewards = fit.rewards
        return rewards.is_outcome, not rewards.stream, not rewards.is_confirmed, -fit.gamma

    ranked = sorted(fits, key=rank)
    return next(
        (f for f in ranked if any(explains(f, {**v, **form}) for v in VISITS.values())), None
    )


def _without_resets(moves: Sequence[Move]) -> list[Move]:
    """A line that always stores the same number sets the table up, unless no line does more."""
    values: defaultdict[int, set[float]] = defaultdict(set)
    for move in moves:
        values[move.write.place].add(move.write.new)
    kept = [move for move in moves if move.olds or len(values[move.write.place]) > 1]
    is_revisiting = len({move.write.cell for move in moves}) < len(moves) / 2
    return kept or [move for move in moves if is_revisiting and not move.write.place]


def _first_count(sums: Track, run: OwnRun) -> float:
    """0 unless it counts each addend, and no table of means is there to be judged instead."""
    keys = [sums.entries[write.cell].key for write in sums.writes]
    first = 0.0
    for other in (track for track in run.tracks if track is not sums):
        written = [other.entries[write.cell].key for write in other.writes]
        if all(write.new == 1 or write.new == write.old + 1 for write in other.writes):
            is_counted = written[: len(keys)] == keys and other.writes[0].new in (1, 2)
            first = other.writes[0].new if is_counted else first
        elif _is_derived(other, sums) and share(key in set(written) for key in keys[:20]) > 0.5:
            return 0
    return first


def _is_derived(means: Track, sums: Track) -> bool:
    is_summing = all(write.terms[0].cells == (write.cell,) for write in means.writes)
    is_summing &= all(len(write.terms) == 2 for write in means.writes)
    return means.sweeps == sums.sweeps and not is_summing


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


def _identify(account: Account, fit: EpisodeFit) -> None:
    per_action = fit.listing.per_action
    if per_action is None:
        is_looking = any(write.looked for write in account.track.writes)
        per_action = is_looking or account.claim == monte_carlo.MC_CONTROL.name
    account.algorithm = (monte_carlo.MC_CONTROL if per_action else monte_carlo.MC_PREDICTION).name
    account.findings.inferred["gamma"] = fit.gamma


def _acquit(account: Account, fit: EpisodeFit, run: OwnRun) -> None:
    _identify(account, fit)
    source = fit.rewards.stream
    styles = [style for style, form in VISITS.items() if explains(fit, form)]
    account.findings.note(*styles * (len(styles) == 1))
    account.vouches = bool(source and not source.is_appended and fit.listing.states)
    _check_discount(account, fit)
    if not account.is_closed and lists_states_reached(fit.listing, run.streams):
        account.puzzle(
            "update", "it credits a step's reward to the state reached, not the one left"
        )


def _check_discount(account: Account, fit: EpisodeFit) -> None:
    track = account.track
    idle = idle_discount(track.held, ()) if fit.gamma == 1 and not account.is_closed else None
    if idle and any(any(paid[1:]) for paid in fit.rewards.by_episode):
        seen = f"`{idle[0]}` is {idle[1]:g}, and its returns are plain sums of the rewards"
        if idle[0] in track.unused:
            account.observe(FAULTS["gamma-missing"], track.writes[-1], [f"In its own run, {seen}."])
        else:
            account.puzzle("update", seen)


def _faulty_forms(track: Track) -> Iterator[tuple[Fault, Form]]:
    """Each fault alone, and then wrong returns together with whatever visits."""
    # Where every state gets to start, it is sound to credit the first alone.
    faults = [fault for fault in FAULTS.values() if fault.id != "first-state-only"]
    # Where only last steps pay, sums that go forwards are the steps' own rewards too.
    if not any(name.lower().replace("_", "") in DISCOUNTS for name in track.held):
        faults.sort(key=lambda fault: fault.id != "immediate-reward-only")
    forms = [(f, form) for f in faults for form in f.forms if form.keys() <= FOLLOWED]
    for (fault, form), visits in itertools.product(forms, VISITS.values()):
        yield fault, {**visits, **form}
    yield from ((fault, form) for fault, form in forms if form.keys() == {"returns"})


def _is_warranted(fault: Fault, rewards: Rewards, listing: Listing) -> bool:
    """The numbers that it was paid may be returns already, or lie one step off."""
    if rewards.is_outcome or not listing.states:
        return False
    is_plain = fault.id == "immediate-reward-only" and rewards.come_last
    is_listed = bool(rewards.stream and rewards.stream.is_appended)
    is_own = is_listed and (rewards.stream is listing.stream or rewards.come_last)
    return rewards.is_confirmed or (is_own and (is_plain or fault.id in _SELF_EVIDENT))


def _name_fault(account: Account, fits: Sequence[EpisodeFit], best: EpisodeFit | None) -> bool:
    """A right reading stands, unless it took other numbers for rewards than a call paid."""
    if best and (best.rewards.is_confirmed or best.listing.per_action is None):
        return False
    fits = [fit for fit in fits if fit.rewards.is_confirmed or not best]
    for (fault, form), fit in itertools.product(_faulty_forms(account.track), fits):
        if best and not (best.rewards.is_outcome or fault.id == "rewards-shifted"):
            continue
        if _is_warranted(fault, fit.rewards, fit.listing) and _is_made_by(fit, form):
            _convict(account, fit, fault)
            return True
    return False


def _is_made_by(fit: EpisodeFit, form: Form) -> bool:
    if "forgets" in form and (fit.listing.stream.positions.count(0) > 1 or fit.listing.is_batched):
        return False
    if "credited" in form:
        return explains(fit, form)
    return explains_some_visits(fit, form) and not explains_some_visits(fit, {})


def _name_move(
    account: Account, found: Sequence[Listing], moves: Sequence[Move], run: OwnRun
) -> bool:
    """Its returns are right, and its steps toward them are not."""
    mixing = [move for move in moves if move.olds and move.rest and move.is_complete]
    wrong = [move for move in mixing if not (move.has_right_form or move.keep == 1)]
    if len(wrong) <= 0.3 * len(mixing) or not (fault := _move_fault(mixing)):
        return False
    plain = {move: sum(term.value for term in move.rest) for move in moves}
    if fit := _best(_fits(account.track, found, run, plain), {}):
        _identify(account, fit)
        write = max(wrong, key=lambda move: bool(move.write.old)).write
        account.observe(fault, write, [f"In its own run, {account.sum_of(write)}."])
    return bool(fit)


def _move_fault(moves: Sequence[Move]) -> Fault | None:
    weights = {(move.keep, move.rest[0].weight) for move in moves}
    for fault in MOVE_FAULTS:
        for moved in (form["move"] for form in fault.forms if "move" in form):
            made = ((moved(1, 0, abs(w)), keep, moved(0, 1, abs(w)), w) for keep, w in weights)
            if all(is_close(a, b) and is_close(c, d) for a, b, c, d in made):
                return fault
    return None


def _keeps_latest(account: Account, fits: Sequence[EpisodeFit], moves: Sequence[Move]) -> bool:
    """One return is exact in a world without chance, and a scratch table is not acted on."""
    is_acted_on = share(bool(move.write.looked) for move in moves) > 0.02
    if any(m.olds for m in moves) or not is_acted_on or len({m.entry.table for m in moves}) > 1:
        return False
    fit = _best([f for f in fits if f.rewards.is_confirmed and f.listing.states], {"afresh": True})
    if fit and is_chancy(fit.listing, fit.rewards):
        _convict(account, fit, FAULTS["returns-not-averaged"])
    return account.is_closed


def _convict(account: Account, fit: EpisodeFit, fault: Fault) -> None:
    _identify(account, fit)
    earned = credits_by(fit, VISITS["first-visit"])
    unpaid = [credit for credit in earned if not is_paid(credit, fit.targets)]
    said = f"In its own run, this fault gives every write of {len(fit.listing.episodes)} episodes."
    wrong = next((credit for credit in unpaid if credit.moves and credit.due), None)
    write = wrong.moves[-1].write if wrong else account.track.writes[-1]
    account.observe(fault, write, [f"{said} {_shown(account, fit, wrong)}" if wrong else said])


def _shown(account: Account, fit: EpisodeFit, credit: Credit) -> str:
    move, (total, count) = credit.moves[-1], credit.earlier
    entry = account.label(move.write.cell)
    if move.olds:
        got, due = f"moved toward {fit.targets[move]:.4g}", f"return was {credit.due[-1]:.4g}"
    else:
        mean = (total + sum(credit.due)) / (count + len(credit.due))
        got, due = f"became {move.write.new:.4g}", f"mean return was {mean:.4g}"
    return f"Entry {entry} {got}, where its first visit's {due}."
