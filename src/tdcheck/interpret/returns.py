"""Monte Carlo: the writes after an episode, beside the returns of the episode that it kept."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, groupby

from tdcheck.interpret import playing, ratios, step_sizes
from tdcheck.interpret.account import Account
from tdcheck.interpret.credits import (
    VISITS,
    EpisodeFit,
    explains,
    is_reproduced,
    targets_of,
)
from tdcheck.interpret.episode_fits import best_fit, fits_of, identify
from tdcheck.interpret.episodes import listings
from tdcheck.interpret.listing import is_prompt
from tdcheck.interpret.moves import Move, share
from tdcheck.interpret.naming import idle_discount
from tdcheck.interpret.payments import lists_states_reached
from tdcheck.interpret.return_faults import (
    FAULTS,
    keeps_latest,
    name_addends,
    name_move,
    name_returns,
    name_state_reached,
    pools_returns,
    takes_own_rewards,
    tell_of_returns,
)
from tdcheck.model.own_run import OwnRun, Track

_MOST_LISTINGS = 12
_MOST_STEPS = 8000


def is_averaging(moves: Sequence[Move]) -> bool:
    return not any(move.ahead for move in moves) and len({move.write.cell for move in moves}) > 1


def interpret(account: Account, all_moves: Sequence[Move], run: OwnRun) -> bool:
    """False if the writes are not those of an episode's entries."""
    moves = _without_resets(all_moves)
    is_read = _interpret(account, moves, run)
    runs = [[*each] for _, each in groupby(moves, key=lambda move: move.entry.table)]
    are_in_turn = 1 < len(runs) == len({each[0].entry.table for each in runs})
    if are_in_turn and not (account.is_closed or (is_read and account.is_decided)):
        # Each table is a run of its own, which may have another discount.
        doubts, account.doubts = account.doubts, {}
        if _interpret(account, max(runs, key=len), run):
            return True
        account.doubts = doubts
    return is_read


def _interpret(account: Account, moves: Sequence[Move], run: OwnRun) -> bool:
    is_summing = all(move.olds and move.keep == 1 for move in moves if move.is_complete)
    first_count = _first_count(account.track, run) if is_summing and moves else 1
    if not moves or first_count is None:
        return False
    found = listings(moves, run.streams, account.track.is_whole)[:_MOST_LISTINGS]
    if not first_count and name_addends(account, found, moves, run):
        return True
    fits = fits_of(account.track, found if first_count else found[:2], run, targets_of(moves))
    if not first_count:  # its counts may be whole numbers, which are not followed
        return not best_fit(fits, {}) and tell_of_returns(account, _quick_to_try(fits))
    if weighted := ratios.interpret(account, fits, run):
        _check_discount(account, weighted)
        return True
    best = best_fit(fits, {})
    fits = _quick_to_try(fits)
    if not best and (best := best_fit(fits, {"prior_count": 1})):
        first_count = 2
    if name_returns(account, fits, best):
        return True
    if not best and pools_returns(account, fits):
        return True
    if is_summing and not best:
        return name_addends(account, found, moves, run) or tell_of_returns(account, fits)
    if not best and (name_move(account, found, moves, run) or keeps_latest(account, fits, moves)):
        return True
    if best:
        _acquit(account, best, run)
        if first_count > 1:
            account.findings.warn("counts-start-at-one")
            account.vouches = False
    elif takes_own_rewards(account, moves, run):
        return True
    elif any(is_reproduced(fit, form) for fit in fits for form in VISITS.values()):
        account.miss("update", "all its returns were alike", "scattered", "longer")
    elif found and any(move.olds and move.alpha > 0 for move in moves):
        tell_of_returns(account, fits)
        cause = "its targets are not the plain returns of the episodes that it keeps"
        account.miss("update", cause)
        if len(found[0].episodes) == 1:
            account.miss("update", cause, "longer")
    return bool(best or account.doubts)


def _quick_to_try(fits: Sequence[EpisodeFit]) -> list[EpisodeFit]:
    """Every fault is tried on at least the whole first episode of each."""
    prompt = [fit for fit in fits if is_prompt(fit.listing.episodes)]
    steps = accumulate(len(fit.listing.episodes[0].steps) for fit in prompt)
    return [fit for fit, so_far in zip(prompt, steps, strict=True) if so_far < _MOST_STEPS]


def _without_resets(moves: Sequence[Move]) -> list[Move]:
    """A line that always stores the same number sets the table up, unless no line does more."""
    values: defaultdict[int, set[float]] = defaultdict(set)
    for move in moves:
        values[move.write.place].add(move.write.new)
    kept = [move for move in moves if move.olds or len(values[move.write.place]) > 1]
    is_revisiting = len({move.write.cell for move in moves}) < len(moves) / 2
    return kept or [move for move in moves if is_revisiting and not move.write.place]


def _first_count(sums: Track, run: OwnRun) -> float | None:
    """0 unless it counts each addend. None if a table of means is there to be judged instead."""
    keys = [sums.entries[write.cell].key for write in sums.writes]
    is_collected = any(each.is_appended and each.place == sums.places[0] for each in run.streams)
    if is_collected and not sums.is_whole:  # its lists count themselves
        return 1
    first = float(is_collected)
    for other in (track for track in run.tracks if track is not sums):
        written = [other.entries[write.cell].key for write in other.writes]
        if all(write.new == 1 or write.new == write.old + 1 for write in other.writes):
            is_counted = written[: len(keys)] == keys and other.writes[0].new in (1, 2)
            first = other.writes[0].new if is_counted else first
        elif _is_derived(other, sums) and share(key in set(written) for key in keys[:20]) > 0.5:
            return None
    return first


def _is_derived(means: Track, sums: Track) -> bool:
    is_summing = all(write.terms[0].cells == (write.cell,) for write in means.writes)
    is_summing &= all(len(write.terms) == 2 for write in means.writes)
    return means.sweeps == sums.sweeps and not is_summing


def _acquit(account: Account, fit: EpisodeFit, run: OwnRun) -> None:
    identify(account, fit)
    source = fit.rewards.stream
    styles = [style for style, form in VISITS.items() if explains(fit, form)]
    account.findings.note(*styles * (len(styles) == 1))
    account.vouches = bool(source and not source.is_appended and fit.listing.states)
    _check_discount(account, fit)
    if not account.is_closed:
        step_sizes.check(account, fit)
    playing.check(account, fit.listing)
    playing.check_against_run(account, fit.listing, run)
    if not account.is_closed and lists_states_reached(fit.listing, run.streams):
        name_state_reached(account, fit)


def _check_discount(account: Account, fit: EpisodeFit) -> None:
    track = account.track
    idle = idle_discount(track.held, ()) if fit.gamma == 1 and not account.is_closed else None
    if idle and any(any(paid[1:]) for paid in fit.rewards.by_episode):
        seen = f"`{idle[0]}` is {idle[1]:g}, and its returns are plain sums of the rewards"
        if idle[0] in track.unused:
            account.observe(FAULTS["gamma-missing"], track.writes[-1], [f"In its own run, {seen}."])
        else:
            account.puzzle("update", seen)
