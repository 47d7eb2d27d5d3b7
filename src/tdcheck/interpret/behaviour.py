"""Judges the actions of an own run by the rows that they were chosen from."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from tdcheck.algorithms.one_step import SARSA
from tdcheck.checks import schedules
from tdcheck.checks.statistics import CONVINCING, SUSPICIOUS, Tally
from tdcheck.interpret.account import Account
from tdcheck.interpret.chain import StepChain
from tdcheck.interpret.choices import Branches, Choice, choices, find_branches, greedy_tally, tally
from tdcheck.interpret.moves import share
from tdcheck.model.own_run import Coin, Toss

_CLEAR_STEPS = 300
_MANY = 30
_SETTLED = 2  # visits to a state for each of its actions


def check(account: Account, chain: StepChain, coins: Sequence[Coin], *, is_dyed: bool) -> None:
    picks = {move.pick for move in chain.moves} - {""}
    if "min" in picks or _acts_for_the_state_before(account, chain) or is_dyed:
        return
    if branches := find_branches(chain, coins):
        account.findings.settle("exploration")
        account.coin = branches.coin.place.line, branches.explores_under
        # Each run starts its schedule again, and a test of the policy has its own ε.
        times = [m.write.time for m in chain.moves if m.entry.table == chain.moves[0].entry.table]
        tosses = [toss for toss in branches.coin.tosses if times[0] < toss.time < times[-1]]
        _check_coin(account, branches, tosses if len(tosses) > _MANY else branches.coin.tosses)
        _check_schedule(account, chain, branches, tosses)
        _check_openings(account, chain)
        if _exploits(account, branches.exploiting, maximises=bool(picks)):
            _check_every_action(account, branches.exploring)
    else:
        _check_without_coin(account, chain, maximises=bool(picks))
        if _is_optimistic(chain) and account.track.places[0].file not in (
            coin.place.file for coin in coins
        ):
            account.findings.settle("exploration")


def _is_optimistic(chain: StepChain) -> bool:
    """Whether its values start so high that it tries every action where it often is."""
    plays = Counter((move.entry.row, move.entry.column) for move in chain.moves)
    firsts = {move.write.cell: move.write for move in reversed(chain.moves)}
    often = [m for m in chain.moves if chain.live[chain.state(m.entry)] > _SETTLED * len(m.row)]
    is_thorough = share(all(plays[m.entry.row, c] for c in m.row) for m in often) > 0.9
    return is_thorough and share(write.new < write.old for write in firsts.values()) > 0.9


def _check_without_coin(account: Account, chain: StepChain, *, maximises: bool) -> None:
    best, worst = greedy_tally(chain, max), greedy_tally(chain, min)
    telling = sum(len(set(move.row.values())) > 1 for move in chain.moves)
    if maximises and worst.above(0.65) > CONVINCING:
        seen = f"played its worst action at {worst} of its choices"
        account.puzzle("exploration", f"it {seen}", seen)
    elif worst.rate > max(0.65, best.rate):
        return
    elif maximises and telling > _CLEAR_STEPS and not any(m.write.looked for m, _ in chain.pairs):
        account.findings.warn("never-exploits", "never looked at its values to choose an action")
    # Now and then a row changes between a choice and its update.
    elif best.trials - best.hits > max(2, 0.01 * best.trials):
        account.findings.settle("exploration")
        _check_every_action(account, [each for each in choices(chain) if not each.takes(max)])
    elif best.hits == best.trials and telling > _CLEAR_STEPS:
        message = "never played anything but its best action in its own run"
        account.findings.warn("other-exploration", message)


def _acts_for_the_state_before(account: Account, chain: StepChain) -> bool:
    """Whether it only ever looks at the row that it has left, and plays what is best there."""
    moves = chain.moves
    steps = [c for c in choices(chain) if chain.links[c.index - 1] and c.move.looks_ahead]
    looks = [{*moves[c.index - 1].write.looked, *c.move.write.looked} for c in steps]
    stale = [
        (c, before)
        for c, rows in zip(steps, looks, strict=True)
        if (before := moves[c.index - 1]).entry.row in rows
        if c.move.entry.row not in before.write.looked
    ]
    followed = []
    for each, before in stale:
        old_best = max(before.row, key=before.row.__getitem__)
        is_clear = list(before.row.values()).count(before.row[old_best]) == 1
        is_repeat = old_best == before.entry.column  # an action may rightly be held for a while
        if (
            is_clear
            and not is_repeat
            and each.move.row.get(old_best, 0.0) < max(each.move.row.values())
        ):
            followed.append((each.move.entry.column == old_best, each.takes(max)))
    old, own = sum(a for a, _ in followed), sum(b for _, b in followed)
    is_habit = len(stale) > max(_MANY, sum(map(bool, looks)) / 5)  # exploring looks at no row
    if not is_habit or Tally(old, old + own).above(0.5) <= CONVINCING:
        never_ahead = not any(
            m.reached[0].row in m.write.looked for m, b in chain.pairs if m.entry.row != b.entry.row
        )
        if is_habit and never_ahead and own <= old and account.algorithm == SARSA.name:
            account.suspect("dyed")
        return False
    shown = f"In its own run, it played the best action of the state before {old} times,"
    own_best = f"and the best of the state that it was in {own} times, where the two differed."
    account.observe("stale-state", stale[-1][0].move.write, [shown, own_best])
    return True


def _check_coin(account: Account, branches: Branches, tosses: Sequence[Toss]) -> None:
    here = branches.coin.place
    bounds, draws = [toss.bound for toss in tosses], [toss.draw for toss in tosses]
    first, last = bounds[0], bounds[-1]
    if all(toss.is_whole for toss in tosses):
        if {*draws} <= {0, 1} and all(0 < b < 1 != 2 * b for b in bounds):
            shown = f"In its own run, it compared {first:g} with a draw that was only ever 0 or 1."
            account.observe_at("whole-number-coin", here, [shown])
    elif min(draws) < -1 and max(draws) > 1 and 0 < first <= 1 and branches.explores_under:
        shown = f"In its own run, it compared {first:g} with draws from {min(draws):.2g} up."
        account.observe_at("normal-coin", here, [shown])
    elif not branches.explores_under:
        shown = f"explores when its draw is over a bound, which was {first:.3g} and then {last:.3g}"
        if len(set(bounds)) > 2 and bounds == sorted(bounds, reverse=True):
            account.observe_at("exploration-inverted", here, [f"In its own run, it {shown}."])
        elif max(bounds) < 0.5:  # a chance of exploiting may start low, and rise later
            message = f"explores most of the time: with probability 1 − {last:.3g}, not {last:.3g}"
            account.findings.warn("other-exploration", message)


def _check_schedule(
    account: Account, chain: StepChain, sides: Branches, tosses: list[Toss]
) -> None:
    ends = [chain.moves[index].write.time for index in sorted(chain.ends)]
    values = [t.bound if sides.explores_under else 1 - t.bound for t in tosses]
    rises = sum(later > value for value, later in pairwise(values))
    # Many rises are those of a schedule for each state, or of episodes that only test.
    if ends and values and rises < 3 and all(0 <= value <= 1 for value in values):
        course = schedules.Course(values, [bisect_left(ends, toss.time) for toss in tosses])
        if message := schedules.flaw(course, "ε"):
            account.findings.warn("odd-schedule", message)


def _check_openings(account: Account, chain: StepChain) -> None:
    moves = chain.moves
    firsts = [moves[index + 1] for index, link in enumerate(chain.links[:-1]) if not link]
    firsts = [move for move in firsts if all(e.row != move.entry.row for e in move.reached)]
    is_looking = share(bool(move.write.looked) for move in moves) > 0.5
    is_blind = not any(move.entry.row in move.write.looked for move in firsts)
    if len(firsts) > _MANY and is_looking and is_blind:
        message = "never looks at its values to choose an episode's first action"
        account.findings.warn("random-openings", message)


def _exploits(account: Account, exploiting: Sequence[Choice], *, maximises: bool) -> bool:
    """Masks and bonuses are rightly obeyed too, so misses convict only by where they all fall."""
    telling = [each for each in exploiting if each.is_telling]
    misses = [each for each in telling if not each.takes(max)]
    if len(misses) <= max(5, 0.02 * len(telling)):
        return True
    missed, worst = Tally(len(misses), len(telling)), tally(exploiting, min)
    is_fixed = len({each.move.entry.column for each in misses}) == 1
    is_negative = all(max(each.row.values()) <= 0 for each in misses)
    shown = f"passed over its best action at {missed} of the steps where it did not explore"
    write = misses[-1].move.write
    if is_fixed and is_negative and missed.above(0.2) > CONVINCING:
        always = "It was always for one action, and no value was above 0."
        account.observe("negative-rows", write, [f"In its own run, it {shown}.", always])
    elif worst.rate > 0.98 and not maximises:
        account.findings.warn("minimises")
    elif worst.rate > 0.98 and worst.above(0.6) > CONVINCING:
        played = f"It played its worst action at {worst} of those with a clear one."
        account.observe("worst-action", write, [f"In its own run, it {shown}.", played])
    elif all(0 in each.move.row.values() for each in misses):
        zeros = ", all in states with a value of 0, as `row.all() == 0` would make it"
        account.findings.warn("other-exploration", shown + zeros)
    else:
        account.findings.warn("other-exploration", shown)
    return False


def _check_every_action(account: Account, explored: Sequence[Choice]) -> None:
    """However it explores, an action that is not the best is as worth trying as any no better."""
    columns = {column for each in explored for column in each.row}
    is_blind = tally(explored, max).hits > 0.1 * len(explored)  # it does not shun the best
    for column in columns - {each.move.entry.column for each in explored}:
        chances = sum(
            is_blind
            or each.row[each.move.entry.column] <= each.row[column] < max(each.row.values())
            for each in explored
            if column in each.row
        )
        evidence = Tally(0, chances).below(0.5 / len(columns))
        if evidence > CONVINCING:
            entry = next(e for e in account.track.entries if e.column == column)
            shown = f"In its own run it explored {len(explored)} times, and never with the action"
            write = explored[-1].move.write
            account.observe("action-never-explored", write, [f"{shown} of entry [{entry.label}]."])
        elif evidence > SUSPICIOUS:
            account.suspect("longer")
