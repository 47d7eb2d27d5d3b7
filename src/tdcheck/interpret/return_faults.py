"""Names the fault of a Monte Carlo learner, where one reproduces every write."""

from __future__ import annotations

import ast
import itertools
import linecache
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from tdcheck.algorithms import monte_carlo
from tdcheck.algorithms.common_faults import MOVE_FAULTS
from tdcheck.checks.catalogue import Fault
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
    targets_of,
)
from tdcheck.interpret.episode_fits import best_fit, fits_of, identify
from tdcheck.interpret.listing import Listing
from tdcheck.interpret.moves import Move, is_close, share
from tdcheck.interpret.payments import Rewards, is_chancy, surprises
from tdcheck.load.text import parse
from tdcheck.model.names import DISCOUNTS, is_discount
from tdcheck.model.own_run import OwnRun, Place, Track
from tdcheck.observe.leads import name_of

FAULTS = {fault.id: fault for fault in (*monte_carlo.FAULTS, monte_carlo.REWARDS_SHIFTED)}
# Right code cannot make these of any column of its own list, whatever that column means.
_SELF_EVIDENT: tuple[str, ...] = (
    "last-visit",
    "return-forwards",
    "returns-reversed",
    "repeated-visits-unrewarded",
)
_SELF_EVIDENT += ("visits-keyed-by-state", "return-not-reset")
# Right code makes these of a list that has each reward beside the state that it led to.
_OFF_BY_ONE = ("rewards-shifted", "step-skipped", "gamma-misplaced", "first-state-twice")
_FEWEST_LOOKS = 5
_FEWEST_LONG = 20  # episodes of several steps


def name_returns(account: Account, fits: Sequence[EpisodeFit], best: EpisodeFit | None) -> bool:
    """A right reading stands, unless it took other numbers for rewards than a call paid."""
    is_myopic = 0 in _discounts_held(account.track)
    if is_myopic or (best and (best.rewards.is_confirmed or best.listing.per_action is None)):
        return False
    fits = [fit for fit in fits if fit.rewards.is_confirmed or not best]
    for (fault, form), fit in itertools.product(_faulty_forms(account.track), fits):
        if best and not (best.rewards.is_outcome or fault.id == "rewards-shifted"):
            continue
        if fault.id == "gamma-misplaced" and fit.gamma <= 0.5:  # it may be a scale for rewards
            continue
        if _is_warranted(fault, fit.rewards, fit.listing) and _is_made_by(fit, form):
            _convict(account, fit, fault)
            return True
    if wrapping := None if best else next(filter(_wraps_round, fits), None):
        _convict(account, wrapping, FAULTS["step-skipped"])
    return bool(wrapping)


def tell_of_returns(account: Account, fits: Sequence[EpisodeFit]) -> bool:
    """A fault gives every write, but only if its list means what such lists mostly do."""
    own = [fit for fit in fits if fit.rewards.stream is fit.listing.stream and fit.listing.states]
    for (fault, form), fit in itertools.product(_faulty_forms(account.track), own):
        if "credited" in form and _is_made_by(fit, form):
            seen = f"{fault.message}, if each step is listed with the reward that followed it"
            account.findings.warn("departs-from-rule", seen)
            account.miss("update", f"it {seen}")
            return True
    return False


def _wraps_round(fit: EpisodeFit) -> bool:
    """`not in episode[:t - 1]` finds the first step in its own past, unless it is the only one.

    A list whose first item is no step would leave that item out of the shortest episodes too.
    """
    is_lone_credited = any(len(e.steps) == 1 and e.moves for e in fit.listing.episodes)
    forms = {"credited": _unseen}, {"credited": lambda cells: _unseen([s for s, _ in cells])}
    is_sure = fit.rewards.is_confirmed or (is_lone_credited and _is_paid_as_told(fit))
    return is_sure and any(explains(fit, form) for form in forms)


def _unseen(visits: Sequence[object]) -> list[int]:
    return [t for t, visit in enumerate(visits) if visit not in visits[: t - 1]]


def _faulty_forms(track: Track) -> Iterator[tuple[Fault, Form]]:
    """Each fault alone, and then wrong returns together with whatever visits."""
    # Where every state gets to start, it is sound to credit the first alone.
    faults = [fault for fault in FAULTS.values() if fault.id != "first-state-only"]
    # Where only last steps pay, sums that go forwards are the steps' own rewards too.
    is_discounting = not set(_discounts_held(track)) <= {1, *map(track.held.get, track.unused)}
    if not (is_discounting or _keeps_a_total(track.places[0])):
        faults.sort(key=lambda fault: fault.id != "immediate-reward-only")
    forms = [(f, form) for f in faults for form in f.forms if form.keys() <= FOLLOWED]
    for (fault, form), visits in itertools.product(forms, VISITS.values()):
        yield fault, {**visits, **form}
    yield from ((fault, form) for fault, form in forms if form.keys() == {"returns"})


def _keeps_a_total(update: Place) -> bool:
    """Whether a variable that the update reads is a running total."""
    tree = parse("".join(linecache.getlines(update.file)))
    kinds = ast.Assign, ast.AugAssign
    statements = [n for n in (ast.walk(tree) if tree else ()) if isinstance(n, kinds)]
    own = [n for n in statements if n.lineno <= update.line <= (n.end_lineno or 0)]
    read = {n.id for each in own for n in ast.walk(each.value) if isinstance(n, ast.Name)}
    for each in statements:
        name = name_of(each.target if isinstance(each, ast.AugAssign) else each.targets[0])
        is_fed = isinstance(each, ast.AugAssign) or name in map(name_of, ast.walk(each.value))
        if name in read and is_fed:
            return True
    return not own


def _discounts_held(track: Track) -> list[float]:
    return [v for name, v in track.held.items() if name.lower().replace("_", "") in DISCOUNTS]


def _is_warranted(fault: Fault, rewards: Rewards, listing: Listing) -> bool:
    """The numbers that it was paid may be returns already, or lie one step off."""
    if rewards.is_outcome or not listing.states:
        return False
    is_plain = fault.id not in _OFF_BY_ONE and rewards.come_last
    is_listed = bool(rewards.stream and rewards.stream.is_appended)
    is_own = is_listed and (rewards.stream is listing.stream or rewards.come_last)
    return rewards.is_confirmed or (is_own and (is_plain or fault.id in _SELF_EVIDENT))


def _is_made_by(fit: EpisodeFit, form: Form) -> bool:
    if "forgets" in form and (fit.listing.stream.positions.count(0) > 1 or fit.listing.is_batched):
        return False
    if "credited" in form:
        return explains(fit, form)
    goes_on = share(len(episode.moves) > 1 for episode in fit.listing.episodes) > 0.1
    return goes_on and explains_some_visits(fit, form) and not explains_some_visits(fit, {})


def name_state_reached(account: Account, fit: EpisodeFit) -> None:
    """It is sound where rewards belong to states, or for afterstates, which are acted on."""
    listing = fit.listing
    keys, states = listing.keys, listing.states
    steps = [step for episode in listing.episodes for step in episode.steps]
    paid = [reward for rewards in fit.rewards.by_episode for reward in rewards]
    if listing.per_action:
        later = [step for episode in listing.episodes for step in episode.steps[1:]]
        by_own, by_earlier = (
            surprises(((states[s - 1], keys[s - lag][-1]), states[s]) for s in later)
            for lag in (0, 1)
        )
        is_wrong = by_own + 0.1 < by_earlier
    else:
        is_of_state = surprises(zip((states[s] for s in steps), paid, strict=True)) < 0.05
        is_wrong = not (is_of_state or _is_acted_on([*fit.targets]))
    seen = "it credits a step's reward to the state reached, not the one left"
    if is_wrong:
        evidence = [f"In its own run, {seen}, in all {len(listing.episodes)} episodes."]
        account.observe_at(FAULTS["credits-state-reached"], listing.stream.place, evidence)
    else:
        account.puzzle("update", seen)


def name_move(
    account: Account, found: Sequence[Listing], moves: Sequence[Move], run: OwnRun
) -> bool:
    """Its returns are right, and its steps toward them are not."""
    mixing = [move for move in moves if move.olds and move.rest and move.is_complete]
    wrong = [move for move in mixing if not (move.has_right_form or move.keep == 1)]
    if len(wrong) <= 0.3 * len(mixing) or not (fault := _move_fault(mixing)):
        return False
    plain = {move: sum(term.value for term in move.rest) for move in moves}
    if fit := best_fit(fits_of(account.track, found, run, plain), {}):
        identify(account, fit)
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


def name_addends(
    account: Account, found: Sequence[Listing], moves: Sequence[Move], run: OwnRun
) -> bool:
    """A table that it acts on gains each return times a step size, and never gives any back."""
    if not (_is_acted_on(moves) and found):
        return False
    added, counts = targets_of(moves), Counter[int]()
    visits: dict[Move, float] = {}
    for move in moves:
        counts[move.write.cell] += 1
        visits[move] = counts[move.write.cell]
    held = account.track.held.values()
    rates = [each for each in held if 0 < each < 1 and round(1 / each, 6) not in held][:4]
    for sizes in (visits, *(dict.fromkeys(moves, 1 / rate) for rate in rates)):
        returns = {move: added[move] * sizes[move] for move in moves}
        fits = fits_of(account.track, found[:2], run, returns)
        if fit := best_fit([fit for fit in fits if _is_paid_as_told(fit)], {}):
            identify(account, fit)
            write = max(moves, key=lambda move: bool(move.write.old and added[move])).write
            seen = f"In its own run, {account.sum_of(write)}, which adds a share of the return."
            account.observe(FAULTS["old-value-not-subtracted"], write, [seen])
            return True
    return False


def keeps_latest(account: Account, fits: Sequence[EpisodeFit], moves: Sequence[Move]) -> bool:
    """One return is exact in a world without chance, and a scratch table is not acted on."""
    if any(move.olds for move in moves) or not _is_acted_on(moves):
        return False
    fit = best_fit([*filter(_is_paid_as_told, fits)], {"afresh": True})
    if fit and is_chancy(fit.listing, fit.rewards):
        _convict(account, fit, FAULTS["returns-not-averaged"])
    return account.is_closed


def pools_returns(account: Account, fits: Sequence[EpisodeFit]) -> bool:
    """Each episode's last write is the mean of all entries' returns so far."""
    for fit, form in itertools.product(filter(_is_paid_as_told, fits), VISITS.values()):
        total, count, are_pooled = 0.0, 0, []
        for episode, paid in zip(fit.listing.episodes, fit.rewards.by_episode, strict=True):
            keys = [fit.listing.keys[step] for step in episode.steps]
            returns = monte_carlo.returns(paid, fit.gamma)
            due = [returns[index] for index in form["credited"]([(key, key) for key in keys])]
            total, count = total + sum(due), count + len(due)
            if episode.moves and count:
                are_pooled.append(is_close(episode.moves[-1].write.new, total / count))
        written = {move.write.new for move in fit.targets}
        if all(are_pooled) and min(len(are_pooled), len(written)) >= _FEWEST_LONG:
            identify(account, fit)
            seen = "In its own run, each entry became the mean of the returns of all entries."
            account.observe("shared-rows", account.track.writes[-1], [seen])
            return True
    return False


def takes_own_rewards(account: Account, moves: Sequence[Move], run: OwnRun) -> bool:
    """With no list: a loop makes one write a step, and only its last has a target other than 0."""
    episodes = [[*each] for _, each in itertools.groupby(moves, lambda move: move.write.lap)][:-1]
    long = [episode for episode in episodes if len(episode) > 1 and episode[-1].reward]
    # A model of the rewards is learned in the same way, for something else to plan with.
    is_alone = not any(
        term.options or (len(write.terms) > 1 and set(term.cells) - {write.cell})
        for track in run.tracks
        for write in track.writes
        for term in write.terms
    )
    if not (is_alone and _is_acted_on(moves) and len({len(episode) for episode in long}) > 1):
        return False
    is_stepwise = all(
        move.has_right_form and move.write.turn == turn and (move is episode[-1] or not move.reward)
        for episode in episodes
        for turn, move in enumerate(episode, 1)
    )
    # A next value may have been a literal 0 so far, as where a maximum starts at 0.
    lines = (place.source for place in (account.track.places[0], *account.track.helpers))
    if any(is_discount(word) for line in lines for word in re.findall(r"\w+", line)):
        return False
    if not is_stepwise or len(long) < _FEWEST_LONG or 0 in _discounts_held(account.track):
        return False
    account.algorithm = monte_carlo.MC_CONTROL.name
    early, final = long[-1][-2].write, long[-1][-1]
    seen = f"In its own run, {account.sum_of(early)}, though the next step paid {final.reward:.4g}."
    account.observe(FAULTS["immediate-reward-only"], early, [seen])
    return True


def _is_paid_as_told(fit: EpisodeFit) -> bool:
    is_told = fit.rewards.is_confirmed or (fit.rewards.come_last and not fit.rewards.is_outcome)
    return is_told and bool(fit.listing.states) and not fit.listing.is_batched


def _is_acted_on(moves: Sequence[Move]) -> bool:
    is_one = len({move.entry.table for move in moves}) == 1
    return is_one and sum(bool(move.write.looked) for move in moves) >= _FEWEST_LOOKS


def _convict(account: Account, fit: EpisodeFit, fault: Fault) -> None:
    identify(account, fit)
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
