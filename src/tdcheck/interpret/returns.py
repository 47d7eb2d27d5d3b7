"""Monte Carlo: the writes after an episode, beside the returns of the episode that it kept."""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tdcheck.algorithms import monte_carlo
from tdcheck.checks.catalogue import Fault
from tdcheck.interpret.account import Account
from tdcheck.interpret.episodes import (
    FEWEST_EPISODES,
    Key,
    Listing,
    Rewards,
    listings,
    lists_states_reached,
    rewards_of,
)
from tdcheck.interpret.moves import Move, is_close, share
from tdcheck.interpret.naming import idle_discount
from tdcheck.model.own_run import OwnRun, Track

Form = Mapping[str, Any]  # as the catalogue's faults have them
FAULTS = {fault.id: fault for fault in monte_carlo.FAULTS}
_VISITS: dict[str, Form] = {
    "first-visit": {"credited": monte_carlo.first_visits},
    "every-visit": {"credited": monte_carlo.every_visit},
}
_FOLLOWED = {"returns", "returns_at", "credited", "skipped"}
# Right code cannot make these of any column of its own list, whatever that column means.
_SELF_EVIDENT = ("last-visit", "return-forwards")
_MOST_LISTINGS = 12
_LONGEST_WAIT = 300  # steps


class EpisodeFit(NamedTuple):
    """One way to read the run."""

    listing: Listing
    rewards: Rewards
    gamma: float


class Credit(NamedTuple):
    moves: list[Move]  # to one entry, with no episode between them
    due: list[float]  # the returns that it has earned since it was last written
    earlier: Sequence[float]  # the sum and the number of those before


def is_averaging(moves: Sequence[Move]) -> bool:
    return not any(move.ahead for move in moves) and len({move.write.cell for move in moves}) > 1


def interpret(account: Account, all_moves: Sequence[Move], run: OwnRun) -> bool:
    """False if the writes are not those of an episode's entries."""
    moves = _without_resets(all_moves)
    is_summing = all(move.olds and move.keep == 1 for move in moves if move.is_complete)
    if is_summing and not _is_divided_unseen(account.track, run):
        return False
    found = list(
        itertools.islice(listings(moves, run.streams, account.track.is_whole), _MOST_LISTINGS)
    )
    fits = [
        EpisodeFit(listing, rewards, gamma)
        for listing in found
        for rewards in _rewards(listing, run)
        for gamma in _discounts(account.track, listing, rewards)
    ]
    right = (fit for fit in fits if any(_explains(fit, form) for form in _VISITS.values()))
    best = min(right, key=lambda fit: (fit.rewards.is_outcome, -fit.gamma), default=None)
    # An episode's total is no outcome where a call paid it step by step.
    if (not best or best.rewards.is_outcome) and _name_fault(account, fits):
        return True
    if best:
        _acquit(account, best, run)
    elif found and any(move.olds and move.alpha > 0 for move in moves):
        account.miss(
            "update", "its targets are not the plain returns of the episodes that it keeps"
        )
    return bool(best or account.doubts)


def _without_resets(moves: Sequence[Move]) -> list[Move]:
    """A line that always stores the same number sets the table up."""
    values: defaultdict[int, set[float]] = defaultdict(set)
    for move in moves:
        values[move.write.place].add(move.write.new)
    return [move for move in moves if move.olds or len(values[move.write.place]) > 1]


def _is_divided_unseen(sums: Track, run: OwnRun) -> bool:
    """Whether it counts each addend, and no table of means is there to be judged instead."""
    keys = [sums.entries[write.cell].key for write in sums.writes]
    counted = False
    for other in (track for track in run.tracks if track is not sums):
        written = [other.entries[write.cell].key for write in other.writes]
        if all(write.new == 1 or write.new == write.old + 1 for write in other.writes):
            counted |= written[: len(keys)] == keys and other.writes[0].new == 1
        elif share(key in set(written) for key in keys[:20]) > 0.5 and sums.sweeps == other.sweeps:
            return False
    return counted


def _rewards(listing: Listing, run: OwnRun) -> Iterator[Rewards]:
    """Where nothing tells of rewards, a game's result is seen only in the writes."""
    yield from (told := list(rewards_of(listing, run.streams)))
    is_answered = any(each.stream and not each.stream.is_appended for each in told)
    if is_answered or len(listing.stream.symbols) > 2 or any(s.flags for s in run.streams):
        return
    paid = []
    for episode in listing.episodes:
        targets = [_target(move) for move in episode.moves if move.olds]
        if not (targets and episode.steps):
            return
        outcome = max(targets, key=math.fabs)
        paid.append([0.0] * (len(episode.steps) - 1) + [round(outcome, 6)])
    if len({rewards[-1] for rewards in paid}) <= 3:
        yield Rewards(None, paid, is_outcome=True)


def _target(move: Move) -> float:
    if move.keep == 1:  # a running sum
        return sum(term.weight * term.value for term in move.rest)
    return move.reward if move.has_right_form else math.nan


def _discounts(track: Track, listing: Listing, rewards: Rewards) -> list[float]:
    """Those within reach of the write, and the one that an episode's last two steps imply."""
    implied: Counter[float] = Counter()
    seen: set[Key] = set()
    for episode, paid in zip(listing.episodes[:200], rewards.by_episode, strict=False):
        keys = [listing.keys[step] for step in episode.steps]
        if len(keys) > 1 and paid[-1] and keys.count(keys[-2]) == 1:
            for move in (move for move in episode.moves if move.entry.key == keys[-2]):
                if move.olds or keys[-2] not in seen:
                    total = _target(move) if move.olds else move.write.new
                    implied[round((total - paid[-2]) / paid[-1], 6)] += 1
        seen.update(keys)
    held = sorted({value for value in track.held.values() if 0 < value < 1}, reverse=True)
    solved = [gamma for gamma, _ in implied.most_common(1) if 0.5 <= gamma < 1]
    return list(dict.fromkeys([1.0, *held[:12], *solved]))


def _credits(fit: EpisodeFit, form: Form, *, forgets: bool = False) -> Iterator[Credit]:
    totals: defaultdict[tuple[int, Key], list[float]] = defaultdict(lambda: [0.0, 0])
    due: defaultdict[Key, list[float]] = defaultdict(list)
    for episode, paid in zip(fit.listing.episodes, fit.rewards.by_episode, strict=True):
        keys = [fit.listing.keys[step] for step in episode.steps]
        cells = [(key[:-1] if fit.listing.per_action else key, key) for key in keys]
        if "returns_at" in form:
            returns = form["returns_at"](cells, paid, fit.gamma)
        else:
            returns = form.get("returns", monte_carlo.returns)(paid, fit.gamma)
        for index in form["credited"](cells):
            if "skipped" not in form or index != form["skipped"] % len(keys):
                due[keys[index]].append(returns[index])
        written: defaultdict[Key, list[Move]] = defaultdict(list)
        for move in episode.moves:
            written[move.entry.key].append(move)
        for key in written | due if written else ():
            total, earned = totals[episode.moves[0].entry.table, key], due.pop(key, [])
            yield Credit(written[key], earned, (0.0, 0) if forgets else tuple(total))
            total[:] = total[0] + sum(earned), total[1] + len(earned)


def _is_paid(credit: Credit) -> bool:
    moves, due, (total, count) = credit
    if not all(move.is_complete for move in moves):
        return len(moves) == len(due)
    if moves and all(move.olds for move in moves):
        pairs = itertools.zip_longest(sorted(map(_target, moves)), sorted(due), fillvalue=math.nan)
        return all(is_close(got, earned, 1e-4) for got, earned in pairs)
    if not (moves and count + len(due)):
        return not due and not moves[-1].write.new
    mean = (total + sum(due)) / (count + len(due))
    return math.isclose(moves[-1].write.new, mean, rel_tol=1e-4, abs_tol=1e-7)


def _explains(fit: EpisodeFit, form: Form) -> bool:
    episodes = fit.listing.episodes
    # Means may start afresh for each batch of episodes, as they do for each new policy.
    is_batched = len(episodes) >= FEWEST_EPISODES * sum(bool(each.moves) for each in episodes)
    if not any(
        all(map(_is_paid, _credits(fit, form, forgets=forgets))) for forgets in {False, is_batched}
    ):
        return False
    if fit.listing.per_action is None and any(
        len(set(monte_carlo.returns(paid, fit.gamma))) > 1 for paid in fit.rewards.by_episode
    ):
        return False  # it matters which write is for which step, and that is not known
    return len({total for credit in _credits(fit, form) for total in credit.due}) > 1


def _identify(account: Account, fit: EpisodeFit) -> None:
    per_action = fit.listing.per_action
    if per_action is None:
        is_looking = any(write.looked for write in account.track.writes)
        per_action = is_looking or account.claim == monte_carlo.MC_CONTROL.name
    account.algorithm = (monte_carlo.MC_CONTROL if per_action else monte_carlo.MC_PREDICTION).name
    account.findings.inferred["gamma"] = fit.gamma


def _acquit(account: Account, fit: EpisodeFit, run: OwnRun) -> None:
    _identify(account, fit)
    track, source = account.track, fit.rewards.stream
    styles = [style for style, form in _VISITS.items() if _explains(fit, form)]
    account.findings.note(*styles * (len(styles) == 1))
    account.vouches = bool(source and not source.is_appended and fit.listing.states)
    idle = idle_discount(track.held, ()) if fit.gamma == 1 else None
    if idle and not any(_explains(fit._replace(gamma=idle[1]), _VISITS[s]) for s in styles):
        seen = f"`{idle[0]}` is {idle[1]:g}, and its returns are plain sums of the rewards"
        if idle[0] in track.unused:
            account.observe(FAULTS["gamma-missing"], track.writes[-1], [f"In its own run, {seen}."])
        else:
            account.puzzle("update", seen)
    elif lists_states_reached(fit.listing, run.streams):
        account.puzzle(
            "update", "it credits a step's reward to the state reached, not the one left"
        )


def _faulty_forms() -> Iterator[tuple[Fault, Form]]:
    """Each fault alone, and then wrong returns together with the commonest wrong visits."""
    # Where every state gets to start, it is sound to credit the first alone.
    faults = [fault for fault in FAULTS.values() if fault.id != "first-state-only"]
    forms = [(f, form) for f in faults for form in f.forms if form.keys() <= _FOLLOWED]
    for (fault, form), visits in itertools.product(forms, _VISITS.values()):
        yield fault, {**visits, **form}
    for fault in monte_carlo.RETURN_FAULTS:
        last = FAULTS["last-visit"].forms[0]
        yield from ((fault, {**last, **form}) for form in fault.forms if "returns" in form)


def _name_fault(account: Account, fits: Sequence[EpisodeFit]) -> bool:
    for (fault, form), fit in itertools.product(_faulty_forms(), fits):
        is_listed = fit.rewards.stream is fit.listing.stream and not fit.rewards.is_outcome
        is_warranted = fit.rewards.is_confirmed or (is_listed and fault.id in _SELF_EVIDENT)
        if is_warranted and fit.listing.states and _explains(fit, form):
            _identify(account, fit)
            wrong = next(c for c in _credits(fit, _VISITS["first-visit"]) if not _is_paid(c))
            write = (wrong.moves or fit.listing.episodes[-1].moves)[-1].write
            account.observe(fault, write, [_shown(account, wrong, len(fit.listing.episodes))])
            return True
    return False


def _shown(account: Account, credit: Credit, episodes: int) -> str:
    said = f"In its own run, this fault gives every write of {episodes} episodes."
    if not (credit.moves and credit.due):
        return said
    move, (total, count) = credit.moves[-1], credit.earlier
    entry = account.label(move.write.cell)
    if move.olds:
        got, due = f"moved toward {_target(move):.4g}", f"return was {credit.due[-1]:.4g}"
    else:
        mean = (total + sum(credit.due)) / (count + len(credit.due))
        got, due = f"became {move.write.new:.4g}", f"mean return was {mean:.4g}"
    return f"{said} Entry {entry} {got}, where its first visit's {due}."
