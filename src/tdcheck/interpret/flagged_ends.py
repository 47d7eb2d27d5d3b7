"""The ends of episodes, where a call of the world returns flags for them."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise

from tdcheck.algorithms.common_faults import ENDING_FAULTS
from tdcheck.algorithms.one_step import MAX_FROM_ZERO
from tdcheck.interpret.account import Account, Wish
from tdcheck.interpret.chain import StepChain, uncapped
from tdcheck.interpret.laps import Laps
from tdcheck.interpret.moves import Move, share
from tdcheck.interpret.steps import WorldSteps
from tdcheck.interpret.successors import reads_unreached
from tdcheck.model.own_run import Errand, FlagChange, OwnRun

FAULTS = {fault.id: fault for fault in ENDING_FAULTS}
_REPEATS = 3  # before something that happens at an episode's end counts as a habit
_FORCED_LENGTH = 13


def by_flags(
    account: Account,
    chain: StepChain,
    steps: WorldSteps,
    laps: Laps | None,
    run: OwnRun,
    errand: Errand,
) -> list[Move]:
    """Gives the moves that ended in a terminal state."""
    moves, findings = chain.moves, account.findings
    kinds = [steps.endings.get(answer) for answer in steps.answers]
    terminal = [move for move, kind in zip(moves, kinds, strict=True) if kind == "terminal"]
    # Episodes that test the policy may go through the update with a step size of 0.
    has_tests = any(not (move.alpha or after.alpha) for move, after in pairwise(moves))
    tests = {move for move in moves if has_tests and not move.alpha}
    terminal, is_tested = [m for m in terminal if m not in tests], not tests.isdisjoint(terminal)
    skipped = [
        answer
        for answer, kind in steps.endings.items()
        if steps.writes[answer - 1] and not steps.writes[answer] and answer < max(steps.answers)
    ]
    # Any break that no flag explains must be at one length, as a limit on steps is.
    unflagged = [
        i
        for i, (link, kind) in enumerate(zip(chain.links, kinds, strict=True))
        if link is False and not kind and steps.answers[i] + 1 not in steps.endings
    ]
    looped = set(laps.last if laps else ())  # its loop may end episodes for reasons of its own
    odd = uncapped(chain, unflagged, [i for i, kind in enumerate(kinds) if kind])
    odd = [i for i in odd if i not in looped]
    if len(odd) > max(_REPEATS, 0.01 * len(moves)):
        # The program may end episodes of its own accord, and then it goes back to a start.
        starts = {chain.state(m.entry) for m, kind in zip(moves[1:], kinds, strict=False) if kind}
        goes_on = share(chain.state(moves[i + 1].entry) not in starts for i in odd) > 0.5
        is_within = len(steps.endings) > 10 * len(starts) > 0 and goes_on
        if is_within and reads_unreached(account, chain, odd):
            return []
        shown = account.sum_of(moves[odd[-1]].write)
        how = account.where(moves, [moves[i] for i in odd])
        seen = f"{shown}, but the next step did not start from the state read"
        account.puzzle("update", seen, how and f"goes on from another state than it read {how}")
        return []
    lost = [answer for answer in skipped if steps.endings[answer] == "terminal"]
    # A made-up ending can show that the code handles one, but it may tell real ones another way.
    if len(lost) >= _REPEATS and not (terminal or run.lacking or errand.change):
        evidence = f"none of the {len(lost)} steps that ended an episode was learned from."
        account.observe(
            FAULTS["terminal-update-skipped"], moves[-1].write, [_where(errand) + evidence]
        )
    elif len(skipped) > len(lost):
        findings.warn("last-steps-unlearned")
    # Where no terminal state is known to exist, a limit on steps is the end that there is.
    is_limited = (set(kinds) > {None} or skipped) and not (run.can_terminate or is_tested)
    if terminal or is_limited or (unflagged and account.track.is_whole):
        findings.settle("terminal")
        # One or two ends may be taken for a limit on steps, and not be.
        ended = [move for move, kind in zip(moves, kinds, strict=True) if kind]
        if len(ended) < _REPEATS and any(move.next_value for move in ended):
            account.suspect("longer")
    else:
        wishes: list[Wish] = ["longer", _forcing(steps, steps.flags[0]), "roaming"]
        account.miss("terminal", "no episode reached a terminal state", *wishes)
    _check_masks(
        account,
        chain,
        [k or ("cap" if i in unflagged or i in looped else None) for i, k in enumerate(kinds)],
    )
    if steps.tells_endings_apart:
        cut = [i for i, kind in enumerate(kinds) if kind == "truncation"]
        _check_time_limits(account, chain, steps, cut, run, errand)
    return [
        move
        for move, kind, link in zip(moves, kinds, chain.links, strict=True)
        if kind == "terminal" and not link
    ]


def _where(errand: Errand) -> str:
    if errand.change:
        return f"In its own run, with episodes ended after {errand.change.every} steps, "
    return "In its own run, " + "with episodes started near their ends, " * errand.scatters


def _forcing(steps: WorldSteps, column: int) -> FlagChange:
    return FlagChange(steps.stream.place.file, steps.stream.place.line, column, _FORCED_LENGTH)


def _check_masks(account: Account, chain: StepChain, kinds: Sequence[str | None]) -> None:
    """Within an episode, the next value may be left out only while it is 0."""
    moves = chain.moves
    masked = [
        (move, after)
        for move, after, kind in zip(moves, moves[1:], kinds, strict=False)
        if not (kind or move.next_value) and move.is_telling and move.entry.row != after.entry.row
        if (not move.looks_ahead or move.pick) and all(after.row.values()) and chain.per_action
        if not math.isnan(sum(after.row.values())) and after.entry.table == move.entry.table
    ]
    if len(masked) <= max(_REPEATS, 0.02 * len(moves)):
        _check_own_endings(account, moves, kinds)
        return
    move, after = masked[-1]
    is_floored = all(max(after.row.values()) < 0 for _, after in masked)
    if is_floored and all(move.next_value >= 0 for move in moves) and len(after.row) > 1:
        gamma = max(move.gamma for move in moves if move.is_complete)
        tail = max(after.row.values())
        account.observe(
            MAX_FROM_ZERO, move.write, account.contrast(move, move.alpha, move.reward, gamma, tail)
        )
    elif all(m.looks_ahead == bool(kind) for m, kind in zip(moves, kinds, strict=True)):
        shown = f"In its own run, {account.sum_of(move.write)}, though the episode went on."
        account.observe("terminal-mask-inverted", move.write, [shown])
    else:
        account.puzzle(
            "terminal",
            f"{account.sum_of(move.write)}, with no next value, though the episode went on",
            "leaves out the next value within episodes, "
            + (account.where(moves, [move for move, _ in masked]) or "at most steps"),
        )


def _check_own_endings(
    account: Account, moves: Sequence[Move], kinds: Sequence[str | None]
) -> None:
    going_on = [
        move
        for move, after, kind in zip(moves, moves[1:], kinds, strict=False)
        if not kind and move.olds and move.is_telling and move.write.lap == after.write.lap
    ]
    unmasked = {round(move.reward, 6) for move in going_on if move.looks_ahead}
    own = [move for move in going_on if round(move.reward, 6) not in unmasked]
    if len(own) >= _REPEATS and len({move.reward for move in own}) < len(own) / 2:
        shown = f"In its own run, {account.sum_of(own[-1].write)}, and the episode went on."
        account.findings.warn("own-endings", evidence=[shown])


def _check_time_limits(
    account: Account,
    chain: StepChain,
    steps: WorldSteps,
    cut: Sequence[int],
    run: OwnRun,
    errand: Errand,
) -> None:
    moves, findings = chain.moves, account.findings
    known = share(
        not m.looks_ahead for m, link in zip(moves, chain.links, strict=True) if link is not False
    )
    masked = [moves[i] for i in cut if not moves[i].looks_ahead and moves[i].is_complete]
    if _knows_the_time(chain, steps):  # then a limit on steps is part of its task
        return findings.settle("truncation")
    if not cut:
        if run.has_time_limit and not errand.change and any(not m.looks_ahead for m in moves):
            account.suspect(_forcing(steps, steps.flags[1]))
        return None
    findings.settle("truncation")
    if share(bool(chain.links[i]) for i in cut) > 0.9 and len(cut) >= _REPEATS:
        findings.warn("truncated-ignored")
    elif len(masked) == len(cut) and (all(m.ahead for m in masked) or known ** len(cut) < 1e-3):
        evidence = f"{_where(errand)}at a time limit {account.sum_of(masked[-1].write)},"
        account.observe(
            FAULTS["truncation-as-termination"],
            masked[-1].write,
            [evidence, "with nothing for the state that it had reached."],
        )
    elif masked and not errand.change:
        account.suspect(_forcing(steps, steps.flags[1]))
    return None


def _knows_the_time(chain: StepChain, steps: WorldSteps) -> bool:
    """Whether each state is met again and again, and always at the same step of an episode."""
    starts = [0, *(answer + 1 for answer in sorted(steps.endings))]
    ages = {
        (chain.state(move.entry), answer - starts[bisect_right(starts, answer) - 1])
        for move, answer in zip(chain.moves, steps.answers, strict=True)
    }
    return len(ages) == len(chain.live) < len(chain.moves) / _REPEATS
