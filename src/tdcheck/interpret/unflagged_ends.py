"""The ends of episodes, as the chain of states and the program's loop show them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from tdcheck.algorithms.common_faults import ENDING_FAULTS
from tdcheck.interpret.account import Account
from tdcheck.interpret.chain import StepChain, uncapped
from tdcheck.interpret.laps import Laps
from tdcheck.interpret.moves import Move, is_close, share
from tdcheck.interpret.steps import WorldSteps
from tdcheck.interpret.successors import reads_unreached

FAULTS = {fault.id: fault for fault in ENDING_FAULTS}
_REPEATS = 3  # before something that happens at an episode's end counts as a habit


def by_chain(
    account: Account, chain: StepChain, steps: WorldSteps | None, laps: Laps | None
) -> list[Move]:
    moves, findings = chain.moves, account.findings
    dead = [i for i, move in enumerate(moves[:-1]) if chain.is_dead_end(move)]
    masked = [i for i, move in enumerate(moves) if not move.looks_ahead and move.is_complete]
    if _goes_through_rows(chain):
        _check_unordered(account, chain, steps, [moves[i] for i in dead])
        return []
    stayed = [i for i in dead if chain.state(moves[i].entry) == chain.state(moves[i + 1].entry)]
    # As where a wall stops it: no episode starts, time after time, just where the last was.
    if (
        len({chain.state(moves[i].entry) for i in stayed}) > _REPEATS
        and len(stayed) > len(dead) / 2
        and chain.lag == 1
        and reads_unreached(account, chain, stayed)
    ):
        return []
    ends = {*dead, *masked}
    breaks = [i for i, link in enumerate(chain.links) if link is False and i not in ends]
    if chain.lag == -1:
        breaks, ends = [i - 1 for i in breaks if i], {i - 1 for i in ends}
    signalled = _signalled(chain, uncapped(chain, sorted({*breaks, *dead}), masked))
    is_rewarded = any(moves[i].reward != moves[i - 1].reward for i in signalled)
    if laps and not is_rewarded and _skips_last_steps(account, chain, laps):
        return []
    ends |= {*signalled, *(laps.last if laps else ())}
    odd = uncapped(chain, [i for i in breaks if i not in ends], sorted(ends))
    if chain.strength < 0.5 and len(odd) > len(moves) / 3:
        _check_unordered(account, chain, steps, [moves[i] for i in dead])
        return []
    if len(odd) > max(1, 0.1 * len(ends)):
        shown = account.sum_of(moves[odd[-1]].write)
        account.miss(
            "terminal",
            f"{shown}, and then it started elsewhere; nothing says whether an episode had ended",
        )
    elif ends or breaks:
        findings.settle("terminal")
    elif account.track.is_whole or _is_continuing(account, chain):
        findings.settle("terminal", "inapplicable")
    else:
        account.miss("terminal", "no episode ended", "longer", "roaming")
    is_floored = len(masked) > len(moves) / 2 and all(move.next_value >= 0 for move in moves)
    if is_floored and share(max(move.row.values()) < 0 for move in moves) > 0.25:
        account.puzzle("update", "it never bootstrapped from a negative value, though most were")
    # A state that is met again and again, and never left, is terminal.
    met = Counter(chain.state(moves[i].reached[0]) for i in dead)
    never_left = {i for i in dead if met[chain.state(moves[i].reached[0])] >= _REPEATS}
    return [moves[i] for i in sorted({*never_left, *signalled})]


def _goes_through_rows(chain: StepChain) -> bool:
    """Whether the loop around the write is over one state's entries, and so takes no steps."""
    laps = [[m.entry for m in lap] for _, lap in groupby(chain.moves, lambda m: m.write.lap)]
    each_once = (
        len({e.row for e in lap}) == 1 < len(lap) == len({e.column for e in lap}) for lap in laps
    )
    return chain.per_action and share(each_once) > 0.9


def _is_continuing(account: Account, chain: StepChain) -> bool:
    """Whether its loops cannot be left, or it has tried everything often and met no end."""
    tries = Counter((move.entry.table, move.entry.row, move.entry.column) for move in chain.moves)
    seen = {(e.table, e.row, e.column) for move in chain.moves for e in move.reached}
    is_explored = chain.per_action and min(tries[cell] for cell in seen) >= _REPEATS
    return is_explored or not any(lap.can_end_early for lap in account.track.laps)


def _signalled(chain: StepChain, breaks: Sequence[int]) -> list[int]:
    """The breaks that come with a reward, or on reaching a state, after which it never goes on."""
    if (
        chain.lag != 1
        or chain.strength < 0.7
        or any(is_close(m.alpha, 1) for m in chain.moves[-9:])
    ):
        return []
    moves, found = chain.moves, set()
    seen = [i for i, link in enumerate(chain.links) if link is not None and moves[i].is_telling]
    for signs in (
        {i: round(moves[i].reward, 6) for i in seen},
        {i: chain.state(moves[i].reached[0]) for i in seen},
    ):
        met, ended = Counter(signs.values()), Counter(signs[i] for i in breaks if i in signs)
        final = {sign for sign, count in ended.items() if count >= max(_REPEATS, 0.9 * met[sign])}
        for sign in final:
            ends = [i for i in breaks if signs.get(i) == sign]
            # What always comes at the same turn of its loop belongs to a time limit.
            if len({moves[i].write.turn for i in ends}) > 1:
                found.update(ends)
    return sorted(found)


def _skips_last_steps(account: Account, chain: StepChain, laps: Laps) -> bool:
    """Whether its loop is left in mid-turn, from a few states that it otherwise goes on from."""
    moves = [chain.moves[index] for index in laps.unfinished]
    if len(moves) < len(laps.left_early) or not all(move.looks_ahead for move in moves):
        return False
    left_from = {chain.state(move.reached[0]) for move in moves}
    passed = {chain.state(after.entry) for _, after in chain.pairs}
    is_few = len(left_from) <= min(len(moves) / _REPEATS, len(chain.live) / 2)
    if not (is_few and share(chain.state(m.reached[0]) in passed for m in moves) > 0.9):
        return False
    shown = f"In its own run, {len(moves)} episodes were left in a step that wrote nothing."
    last = f"In one, the last write was that {account.sum_of(moves[-1].write)}."
    account.observe(FAULTS["terminal-update-skipped"], moves[-1].write, [shown, last])
    return True


def _check_unordered(
    account: Account, chain: StepChain, steps: WorldSteps | None, dead: Sequence[Move]
) -> None:
    """Steps that are drawn one by one, as from a model, have no episodes."""
    places = {move.write.place for move in chain.moves if move.looks_ahead}
    replayed = share(not move.write.looked for move in chain.moves) > 0.5 and any(
        m.write.looked for m in chain.moves
    )
    if len(dead) > len(chain.moves) / 2 or any(move.next_value for move in dead):
        account.puzzle("update", "it reads states that it never learns about")
    elif len(places) > 1 or (replayed and not steps and any(m.olds for m in chain.moves)):
        account.miss("update", "its updates do not follow its steps, as in replay or planning")
    else:
        account.findings.settle("terminal", "inapplicable")
